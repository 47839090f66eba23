// What the backends share.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "os/files.h"

namespace anygpu::data {

// Raises errors that name the database and what was being done to it.
class DatabaseTask {
 public:
  DatabaseTask(std::string_view verb, const std::filesystem::path& folder);

  [[noreturn]] void refuse(std::string_view reason) const;

 private:
  std::string text_;
};

// Where a new database grows. It is removed unless it is published.
class DraftFolder {
 public:
  // Fails if `folder` exists.
  explicit DraftFolder(const std::filesystem::path& folder);

  const std::filesystem::path& path() const { return draft_.path(); }

  // Gives it the folder's name.
  void publish() const;

 private:
  std::filesystem::path folder_;
  os::ScopedRemoval draft_;
};

}  // namespace anygpu::data
