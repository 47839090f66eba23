#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>

namespace anygpu::data {

struct LmdbEntry {
  std::string_view key;
  std::string_view value;
};

// Reads a database folder in key order. It writes nothing, so the folder may be read-only, and
// several readers may have it open. A reader may move between threads.
class LmdbReader {
 public:
  explicit LmdbReader(const std::filesystem::path& folder);
  ~LmdbReader();

  int64_t size() const;

  // The next entry, or nothing after the last. It stays valid while the reader lives.
  std::optional<LmdbEntry> next();

  // Makes the first entry the next one.
  void rewind();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Fails if something is already there.
void require_new_database(const std::filesystem::path& folder);

// Makes a new database folder, which appears whole at commit() or not at all.
class LmdbWriter {
 public:
  // Fails if `folder` exists.
  explicit LmdbWriter(const std::filesystem::path& folder);
  ~LmdbWriter();

  void put(std::string_view key, std::string_view value);

  // The last call to make.
  void commit();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace anygpu::data
