// Key-value databases of either kind. Each is a folder.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>

namespace anygpu::data {

enum class Backend { lmdb, leveldb };

// Takes "lmdb" or "leveldb".
Backend backend_named(std::string_view name);

struct Entry {
  std::string_view key;
  std::string_view value;
};

// Reads in key order. It writes nothing, so the folder may be read-only, and several readers may
// have it open. A reader may move between threads.
class DatabaseReader {
 public:
  virtual ~DatabaseReader() = default;

  // The next entry, or nothing after the last. It stays valid until the next call.
  virtual std::optional<Entry> next() = 0;

  // Skips an entry, without reading its value if that saves time. Returns false at the end.
  virtual bool skip() { return next().has_value(); }

  // Makes the first entry the next one.
  virtual void rewind() = 0;
};

// Makes a new database, which appears whole at commit() or not at all.
class DatabaseWriter {
 public:
  virtual ~DatabaseWriter() = default;

  virtual void put(std::string_view key, std::string_view value) = 0;

  // The last call to make.
  virtual void commit() = 0;
};

// Detects the backend from the folder's content.
std::unique_ptr<DatabaseReader> read_database(const std::filesystem::path& folder);

// Both fail if something is already there.
std::unique_ptr<DatabaseWriter> create_database(const std::filesystem::path& folder,
                                                Backend backend);
void require_new_database(const std::filesystem::path& folder);

}  // namespace anygpu::data
