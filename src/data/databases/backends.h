// The two kinds of database, and the helpers that both use.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "data/databases/database.h"
#include "os/files.h"

namespace anygpu::data {

// Reads the formats of LMDB 0.9 and 1.0.
std::unique_ptr<DatabaseReader> read_lmdb(const std::filesystem::path& folder);

// Writes the format of LMDB 0.9, which Caffe reads. Keys may come in any order.
std::unique_ptr<DatabaseWriter> create_lmdb(const std::filesystem::path& folder);

// In a build without LevelDB, the other two say how to get it.
bool has_leveldb();
std::unique_ptr<DatabaseReader> read_leveldb(const std::filesystem::path& folder);
std::unique_ptr<DatabaseWriter> create_leveldb(const std::filesystem::path& folder);

// Raises errors that name the database and what was being done to it.
class DatabaseErrors {
 public:
  DatabaseErrors(std::string_view verb, const std::filesystem::path& folder);

  [[noreturn]] void refuse(std::string_view reason) const;

 private:
  std::string text_;
};

// The folder in which a new database is written. It is removed unless publish() is called.
class TemporaryFolder {
 public:
  // Fails if `folder` exists.
  explicit TemporaryFolder(const std::filesystem::path& folder);

  const std::filesystem::path& path() const { return temporary_.path(); }

  // Renames it to the database's final name.
  void publish() const;

 private:
  std::filesystem::path folder_;
  os::ScopedRemoval temporary_;
};

}  // namespace anygpu::data
