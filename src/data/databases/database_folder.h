// Helpers that both database backends use.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "os/files.h"

namespace anygpu::data {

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
