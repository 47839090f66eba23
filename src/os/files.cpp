#include "os/files.h"

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <memory>

#ifdef _WIN32
#include <io.h>
#else
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#endif

#include "os/outputs.h"
#include "os/permissions.h"
#include "os/process.h"
#include "os/win32.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu::os {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kTemporaryEnding = ".partial";

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

[[noreturn]] void fail_with_errno(std::string_view verb, const fs::path& path) {
  const std::string reason = std::generic_category().message(errno);
  fail("cannot {} \"{}\": {}", verb, path.string(), reason);
}

fs::path folder_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

#ifdef _WIN32

File open_file(const fs::path& path, const char* mode) {
  return File(_wfopen(path.c_str(), win32::to_wide(mode).c_str()));
}

File create_private_file(const fs::path& path) {
  return open_file(path, "wb");
}

bool flush_to_disk(std::FILE* file) {
  return _commit(_fileno(file)) == 0;
}

// MOVEFILE_WRITE_THROUGH has already synced the name.
void sync_directory(const fs::path& /*folder*/) {}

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

File create_private_file(const fs::path& path) {
  unlink(path.c_str());  // a killed process may have had our id
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  return File(file < 0 ? nullptr : fdopen(file, "wb"));
}

bool flush_to_disk(std::FILE* file) {
#ifdef __APPLE__
  // There, fsync() stops at the drive's cache. Not every file system offers more.
  if (fcntl(fileno(file), F_FULLFSYNC) == 0) return true;
#endif
  return fsync(fileno(file)) == 0;
}

struct CloseFolder {
  void operator()(DIR* folder) const { closedir(folder); }
};

// Some file systems cannot sync a directory. The file is complete anyway, so that is no error.
void sync_directory(const fs::path& folder) {
  const std::unique_ptr<DIR, CloseFolder> open(opendir(folder.c_str()));
  if (open) fsync(dirfd(open.get()));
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

// The file that a chain of symbolic links ends at. It need not exist.
fs::path final_target(const fs::path& path) {
  constexpr int kMaxLinks = 40;
  fs::path target = path;
  std::error_code ignored;
  for (int links = 0; fs::is_symlink(target, ignored); ++links) {
    if (links == kMaxLinks) fail("cannot write \"{}\": its links form a loop", path.string());
    target = target.parent_path() / fs::read_symlink(target, ignored);
  }
  return target;
}

// Creates a file whose permissions are never wider than those of the file that it will replace.
File create_temporary(const fs::path& temporary, const fs::path& replaced) {
  std::error_code ignored;
  if (!fs::is_regular_file(replaced, ignored)) return open_file(temporary, "wb");
  File file = create_private_file(temporary);
  if (file) copy_permissions(replaced, temporary);
  return file;
}

bool write_all(const File& file, std::string_view bytes) {
  return file && std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size() &&
         std::fflush(file.get()) == 0;
}

// Renames the path first, so that a thread still writing there cannot publish a half-removed
// folder.
void rename_and_remove(const fs::path& path) {
  const fs::path renamed = temporary_sibling(path);
  std::error_code error;
  fs::rename(path, renamed, error);
  fs::remove_all(error ? path : renamed, error);
}

}  // namespace

std::string read_file(const fs::path& path, int64_t max_bytes) {
  check_input(path);
  const File file = open_file(path, "rb");
  if (!file) fail_with_errno("read", path);
  const auto check_size = [&](uintmax_t size) {
    if (size <= static_cast<uintmax_t>(max_bytes)) return;
    fail(R"("{}" is larger than {}, the limit for its kind of file; is it the right one?)",
         path.string(), format_bytes(max_bytes));
  };
  std::string bytes;
  std::error_code has_no_size;
  if (const uintmax_t size = fs::file_size(path, has_no_size); !has_no_size) {
    check_size(size);
    bytes.reserve(size);
  }
  std::array<char, 1 << 16> block{};
  while (const size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    check_size(bytes.size() + count);
    bytes.append(block.data(), count);
  }
  if (std::ferror(file.get()) != 0) fail_with_errno("read", path);
  return bytes;
}

int open_descriptor(const fs::path& path) {
  check_input(path);
  const File file = open_file(path, "rb");
  const int descriptor = file ? dup(fileno(file.get())) : -1;
  if (descriptor < 0) fail_with_errno("read", path);
  return descriptor;
}

void write_file_atomically(const fs::path& path, std::string_view bytes, Durability durability) {
  std::error_code ignored;
  if (fs::is_other(path, ignored)) {
    const File stream = open_file(path, "wb");
    if (!write_all(stream, bytes)) fail_with_errno("write", path);
    return;
  }
  if (is_write_protected(path)) fail("cannot write \"{}\": it is write-protected", path.string());
  const fs::path target = final_target(path);
  const ScopedRemoval temporary(temporary_sibling(target));
  {
    const File file = create_temporary(temporary.path(), target);
    if (!write_all(file, bytes) ||
        (durability == Durability::power_cut && !flush_to_disk(file.get()))) {
      fail_with_errno("write", path);
    }
  }
  const std::error_code error = replace_file(temporary.path(), target);
  if (error) fail("cannot write \"{}\": {}", path.string(), error.message());
  if (durability == Durability::power_cut) sync_directory(folder_of(target));
}

void flush_to_disk(const fs::path& path) {
  const File file = open_file(path, "r+b");
  if (!file || !flush_to_disk(file.get())) fail_with_errno("write", path);
}

void move_file(const fs::path& from, const fs::path& to) {
  if (const std::error_code error = replace_file(from, to)) {
    fail(R"(cannot move "{}" to "{}": {})", from.string(), to.string(), error.message());
  }
  sync_directory(folder_of(to));
}

fs::path temporary_sibling(const fs::path& path) {
  static std::atomic<int> serial = 0;
  return fmt::format("{}.{}-{}{}", path.string(), process_id(), serial++, kTemporaryEnding);
}

bool is_temporary(const fs::path& path) {
  return path.extension() == kTemporaryEnding;
}

std::vector<fs::path> paths_starting_with(const fs::path& prefix) {
  const std::string start = prefix.filename().string();
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder_of(prefix), error), end; entry != end;
       entry.increment(error)) {
    const fs::path name = entry->path().filename();
    if (name.string().starts_with(start)) paths.push_back(prefix.parent_path() / name);
  }
  return paths;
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

bool others_can_write([[maybe_unused]] const fs::path& folder) {
#ifdef _WIN32
  return false;
#else
  struct stat status = {};
  if (stat(folder.c_str(), &status) != 0) return false;
  return (status.st_uid != geteuid() && status.st_uid != 0) ||
         (status.st_mode & (S_IWGRP | S_IWOTH)) != 0;
#endif
}

ScopedRemoval::ScopedRemoval(fs::path path)
    : path_(std::move(path)), cleanup_([this] { rename_and_remove(path_); }) {}

ScopedRemoval::~ScopedRemoval() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace anygpu::os
