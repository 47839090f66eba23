#include "os/files.h"

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <memory>

#ifdef _WIN32
#include <io.h>
#else
#include <fcntl.h>
#include <unistd.h>
#endif

#include "os/process.h"
#include "os/win32.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu::os {
namespace {

namespace fs = std::filesystem;

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

[[noreturn]] void fail_with_errno(std::string_view verb, const fs::path& path) {
  const std::string reason = std::generic_category().message(errno);
  fail("cannot {} \"{}\": {}", verb, path.string(), reason);
}

#ifdef _WIN32

File open_file(const fs::path& path, const char* mode) {
  return File(_wfopen(path.c_str(), win32::to_wide(mode).c_str()));
}

bool flush_to_disk(std::FILE* file) {
  return _commit(_fileno(file)) == 0;
}

// Virus scanners and indexers hold new files for a moment, during which they cannot be replaced.
std::error_code replace_file(const fs::path& from, const fs::path& to) {
  constexpr int kAttempts = 20;
  constexpr DWORD kPauseMilliseconds = 50;
  constexpr DWORD kFlags = MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH;
  for (int attempt = 1; MoveFileExW(from.c_str(), to.c_str(), kFlags) == 0; ++attempt) {
    const DWORD error = GetLastError();
    const bool held = error == ERROR_SHARING_VIOLATION || error == ERROR_ACCESS_DENIED;
    if (!held || attempt == kAttempts) return {static_cast<int>(error), std::system_category()};
    Sleep(kPauseMilliseconds);
  }
  return {};
}

fs::path user_caches() {
  return environment("LOCALAPPDATA").value_or("");
}

#else

File open_file(const fs::path& path, const char* mode) {
  return File(std::fopen(path.c_str(), mode));
}

bool flush_to_disk(std::FILE* file) {
#ifdef __APPLE__
  // There, fsync() stops at the drive's cache. Not every file system offers more.
  if (fcntl(fileno(file), F_FULLFSYNC) == 0) return true;
#endif
  return fsync(fileno(file)) == 0;
}

std::error_code replace_file(const fs::path& from, const fs::path& to) {
  std::error_code error;
  fs::rename(from, to, error);
  return error;
}

fs::path user_caches() {
  if (const auto caches = environment("XDG_CACHE_HOME")) return *caches;
  const auto home = environment("HOME");
#ifdef __ANDROID__
  // The shell of adb has no home of its own, only a folder for temporary files.
  if (!home || *home == "/") return environment("TMPDIR").value_or("");
#endif
  if (!home) return {};
#ifdef __APPLE__
  return fs::path(*home) / "Library/Caches";
#else
  return fs::path(*home) / ".cache";
#endif
}

#endif

}  // namespace

std::string read_file(const fs::path& path) {
  const File file = open_file(path, "rb");
  if (!file) fail_with_errno("read", path);
  std::string bytes;
  std::array<char, 1 << 16> block{};
  while (const size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    bytes.append(block.data(), count);
  }
  if (std::ferror(file.get()) != 0) fail_with_errno("read", path);
  return bytes;
}

void write_file_atomically(const fs::path& path, std::string_view bytes, Survives survives) {
  const ScopedRemoval draft(temporary_sibling(path));
  {
    const File file = open_file(draft.path(), "wb");
    if (!file || std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() ||
        std::fflush(file.get()) != 0 ||
        (survives == Survives::power_cut && !flush_to_disk(file.get()))) {
      fail_with_errno("write", path);
    }
  }
  const std::error_code error = replace_file(draft.path(), path);
  if (error) fail("cannot write \"{}\": {}", path.string(), error.message());
}

fs::path temporary_sibling(const fs::path& path) {
  static std::atomic<int> serial = 0;
  return fmt::format("{}.{}-{}.partial", path.string(), process_id(), serial++);
}

fs::path cache_directory() {
  if (const auto chosen = environment("ANYGPU_CACHE_DIR")) return *chosen;
  const fs::path caches = user_caches();
  return caches.empty() ? caches : caches / "anygpu";
}

std::vector<fs::path> shared_data_directories() {
#ifdef _WIN32
  const std::vector<std::string> folders = split(environment("PROGRAMDATA").value_or(""), ';');
#else
  const std::vector<std::string> folders =
      split(environment("XDG_DATA_DIRS").value_or("/usr/local/share:/usr/share"), ':');
#endif
  return {folders.begin(), folders.end()};
}

void create_folders(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) fail("cannot create the folder \"{}\": {}", path.string(), error.message());
}

void create_private_directory(const fs::path& path) {
  std::error_code error;
  if (fs::create_directories(path, error)) fs::permissions(path, fs::perms::owner_all, error);
  if (error) fail("cannot create the folder \"{}\": {}", path.string(), error.message());
}

ScopedRemoval::~ScopedRemoval() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace anygpu::os
