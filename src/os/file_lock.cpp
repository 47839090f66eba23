#include "os/file_lock.h"

#include <cerrno>
#include <optional>

#ifndef _WIN32
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#endif

#include "os/files.h"
#include "os/win32.h"
#include "support/error.h"

namespace anygpu::os {

namespace fs = std::filesystem;

#ifdef _WIN32

struct FileLock::Held {
  win32::Handle file;
};

std::unique_ptr<FileLock> FileLock::try_to_take(const fs::path& path) {
  HANDLE file = CreateFileW(path.c_str(), GENERIC_WRITE, 0, nullptr, OPEN_ALWAYS,
                            FILE_FLAG_DELETE_ON_CLOSE, nullptr);
  if (file == INVALID_HANDLE_VALUE) {
    if (GetLastError() == ERROR_SHARING_VIOLATION) return nullptr;
    fail("cannot write \"{}\": {}", path.string(), win32::last_error());
  }
  return std::unique_ptr<FileLock>(new FileLock(std::make_unique<Held>(Held{win32::Handle(file)})));
}

#else

struct FileLock::Held : NonCopyable {
  explicit Held(const fs::path& path)
      : descriptor(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
    if (descriptor >= 0) return;
    fail("cannot write \"{}\": {}", path.string(), std::generic_category().message(errno));
  }
  ~Held() {
    removal.reset();
    close(descriptor);
  }

  int descriptor;
  std::optional<ScopedRemoval> removal;
};

std::unique_ptr<FileLock> FileLock::try_to_take(const fs::path& path) {
  auto held = std::make_unique<Held>(path);
  // Unlike flock()'s, this lock does not pass to a forked child, which may outlive us.
  if (lockf(held->descriptor, F_TLOCK, 0) != 0 && (errno == EACCES || errno == EAGAIN)) {
    return nullptr;
  }
  // Its last holder may have removed the file after we opened it.
  struct stat opened = {};
  struct stat named = {};
  if (fstat(held->descriptor, &opened) != 0 || stat(path.c_str(), &named) != 0 ||
      opened.st_ino != named.st_ino) {
    return nullptr;
  }
  held->removal.emplace(path);
  return std::unique_ptr<FileLock>(new FileLock(std::move(held)));
}

#endif

FileLock::FileLock(std::unique_ptr<Held> held) : held_(std::move(held)) {}
FileLock::~FileLock() = default;

}  // namespace anygpu::os
