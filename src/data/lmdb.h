#pragma once

#include <cstdint>

#include "data/database.h"

namespace anygpu::data {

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

class LmdbWriter final : public DatabaseWriter {
 public:
  explicit LmdbWriter(const std::filesystem::path& folder);
  ~LmdbWriter() override;

  void put(std::string_view key, std::string_view value) override;
  void commit() override;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace anygpu::data
