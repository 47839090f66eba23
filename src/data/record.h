#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace anygpu::data {

// One example, in channel, row, column order. It holds either `bytes` or `floats`.
struct Record {
  int channels = 0;
  int height = 0;
  int width = 0;
  std::string bytes;
  std::vector<float> floats;
  int label = 0;

  int64_t size() const { return int64_t{channels} * height * width; }
};

// Records in a fixed order, starting again after the last.
class RecordSource {
 public:
  virtual ~RecordSource() = default;

  // The record stays valid until the next call of this.
  virtual const Record& next() = 0;

  // Acts like that many calls of next(), but decodes nothing and does not repeat whole rounds.
  virtual void skip(int64_t count) = 0;

  // From now on it skips that many after each record. It has given at most one so far, and skip()
  // is not called again.
  virtual void leave_gaps(int64_t gap) = 0;
};

// Cycles through records that are already in memory.
class MemorySource final : public RecordSource {
 public:
  explicit MemorySource(std::shared_ptr<const std::vector<Record>> records);

  const Record& next() override;
  void skip(int64_t count) override { position_ = (position_ + count) % records_->size(); }
  void leave_gaps(int64_t gap) override { gap_ = gap; }

 private:
  std::shared_ptr<const std::vector<Record>> records_;
  size_t position_ = 0;
  int64_t gap_ = 0;
};

}  // namespace anygpu::data
