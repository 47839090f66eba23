#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "data/formats/record.h"

namespace anygpu::data {

// Records in a fixed order, starting again after the last.
class RecordSource {
 public:
  virtual ~RecordSource() = default;

  // The record stays valid until the next call of this.
  virtual const Record& next() = 0;

  // Acts like that many calls of next(), but decodes nothing and jumps over whole epochs.
  virtual void skip(int64_t count) = 0;

  // Skips `gap` records after each one from now on, so that replicas read disjoint shards. At most
  // one record may have been read, and skip() must not be called afterwards.
  virtual void skip_after_each(int64_t gap) = 0;
};

// Opens the records that a data layer names, in place of a database.
using SourceOpener = std::function<std::unique_ptr<RecordSource>(const std::string& source)>;

// Cycles through records that are already in memory.
class MemorySource final : public RecordSource {
 public:
  explicit MemorySource(std::shared_ptr<const std::vector<Record>> records);

  const Record& next() override;
  void skip(int64_t count) override { position_ = (position_ + count) % records_->size(); }
  void skip_after_each(int64_t gap) override { gap_ = gap; }

 private:
  std::shared_ptr<const std::vector<Record>> records_;
  size_t position_ = 0;
  int64_t gap_ = 0;
};

// Crops a square from each record, so the records may differ in size. With a seed the crop is
// random, and otherwise it is central.
std::unique_ptr<RecordSource> cropped(std::unique_ptr<RecordSource> records, int64_t side,
                                      std::optional<uint64_t> seed);

}  // namespace anygpu::data
