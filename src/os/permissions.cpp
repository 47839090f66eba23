#include "os/permissions.h"

#include <cerrno>
#include <vector>

#ifndef _WIN32
#include <sys/stat.h>
#include <unistd.h>
#endif
#ifdef __linux__
#include <linux/limits.h>
#include <sys/xattr.h>
#elif defined(__APPLE__)
#include <copyfile.h>
#endif

#include "os/win32.h"

namespace anygpu::os {

namespace fs = std::filesystem;

#ifdef _WIN32

void copy_permissions(const fs::path& from, const fs::path& to) {
  DWORD size = 0;
  GetFileSecurityW(from.c_str(), DACL_SECURITY_INFORMATION, nullptr, 0, &size);
  std::vector<std::byte> list(size);
  if (GetFileSecurityW(from.c_str(), DACL_SECURITY_INFORMATION, list.data(), size, &size) != 0) {
    SetFileSecurityW(to.c_str(), DACL_SECURITY_INFORMATION, list.data());
  }
}

bool is_write_protected(const fs::path& path) {
  const DWORD attributes = GetFileAttributesW(path.c_str());
  return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_READONLY) != 0;
}

#else

namespace {

void copy_access_list([[maybe_unused]] const fs::path& from, [[maybe_unused]] const fs::path& to) {
#ifdef __linux__
  constexpr const char* kName = "system.posix_acl_access";
  std::vector<char> list(XATTR_SIZE_MAX);
  if (const ssize_t size = getxattr(from.c_str(), kName, list.data(), list.size()); size > 0) {
    setxattr(to.c_str(), kName, list.data(), size, 0);
  } else {
    removexattr(to.c_str(), kName);  // one that came from the folder
  }
#elif defined(__APPLE__)
  copyfile(from.c_str(), to.c_str(), nullptr, COPYFILE_ACL);
#endif
}

}  // namespace

void copy_permissions(const fs::path& from, const fs::path& to) {
  struct stat old = {};
  if (stat(from.c_str(), &old) != 0) return;
  mode_t mode = old.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO);
  if (chown(to.c_str(), old.st_uid, old.st_gid) == 0 ||
      chown(to.c_str(), static_cast<uid_t>(-1), old.st_gid) == 0) {
    copy_access_list(from, to);
  } else {
    // The group has changed, so its members get only the rights that everybody had.
    mode &= ~S_IRWXG | (mode << 3U);
  }
  chmod(to.c_str(), mode);
}

bool is_write_protected(const fs::path& path) {
  return access(path.c_str(), W_OK) != 0 && errno == EACCES && access(path.c_str(), F_OK) == 0;
}

#endif

}  // namespace anygpu::os
