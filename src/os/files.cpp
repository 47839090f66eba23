#include "os/files.h"

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <memory>

#include <unistd.h>

#include "os/process.h"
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

}  // namespace

std::string read_file(const fs::path& path) {
  const File file(std::fopen(path.string().c_str(), "rb"));
  if (!file) fail_with_errno("read", path);
  std::string bytes;
  std::array<char, 1 << 16> block{};
  while (const size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    bytes.append(block.data(), count);
  }
  if (std::ferror(file.get()) != 0) fail_with_errno("read", path);
  return bytes;
}

void write_file_atomically(const fs::path& path, std::string_view bytes) {
  const ScopedRemoval draft(temporary_sibling(path));
  {
    const File file(std::fopen(draft.path().string().c_str(), "wb"));
    if (!file || std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() ||
        std::fflush(file.get()) != 0 || fsync(fileno(file.get())) != 0) {
      fail_with_errno("write", path);
    }
  }
  std::error_code error;
  fs::rename(draft.path(), path, error);
  if (error) fail("cannot write \"{}\": {}", path.string(), error.message());
}

fs::path temporary_sibling(const fs::path& path) {
  static std::atomic<int> serial = 0;
  return fmt::format("{}.{}-{}.partial", path.string(), process_id(), serial++);
}

fs::path cache_directory() {
  if (const auto chosen = environment("ANYGPU_CACHE_DIR")) return *chosen;
  if (const auto caches = environment("XDG_CACHE_HOME")) return fs::path(*caches) / "anygpu";
  const auto home = environment("HOME");
  if (!home) return {};
#ifdef __APPLE__
  return fs::path(*home) / "Library/Caches/anygpu";
#else
  return fs::path(*home) / ".cache/anygpu";
#endif
}

std::vector<fs::path> shared_data_directories() {
  const std::vector<std::string> folders =
      split(environment("XDG_DATA_DIRS").value_or("/usr/local/share:/usr/share"), ':');
  return {folders.begin(), folders.end()};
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
