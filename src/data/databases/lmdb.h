#pragma once

#include <cstdint>

#include "data/databases/database.h"

namespace anygpu::data {

// Reads the formats of LMDB 0.9 and 1.0.
class LmdbReader final : public DatabaseReader {
 public:
  explicit LmdbReader(const std::filesystem::path& folder);
  ~LmdbReader() override;

  int64_t size() const;
  std::optional<Entry> next() override;
  bool skip() override;
  void rewind() override;

 private:
  class Tree;
  std::unique_ptr<Tree> tree_;
};

// Writes the format of LMDB 0.9, which Caffe reads. Keys may come in any order.
class LmdbWriter final : public DatabaseWriter {
 public:
  explicit LmdbWriter(const std::filesystem::path& folder);
  ~LmdbWriter() override;

  void put(std::string_view key, std::string_view value) override;
  void commit() override;

 private:
  class Sorter;
  std::unique_ptr<Sorter> sorter_;
};

}  // namespace anygpu::data
