#pragma once

#include <filesystem>
#include <memory>

#include "support/non_copyable.h"

namespace anygpu::os {

// A file that one process at a time holds. The system releases it however that process ends.
class FileLock : NonCopyable {
 public:
  // Null if another process holds it. On a file system without locks, every process gets it.
  static std::unique_ptr<FileLock> try_to_take(const std::filesystem::path& path);

  ~FileLock();  // removes the file

 private:
  struct Held;
  explicit FileLock(std::unique_ptr<Held> held);

  std::unique_ptr<Held> held_;
};

}  // namespace anygpu::os
