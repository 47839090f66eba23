#include "device/disk_cache.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <vector>

#include "os/files.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/text.h"
#include "support/warning.h"

namespace anygpu {
namespace {

namespace fs = std::filesystem;

// Eviction frees this fraction of the limit, so that the folder is seldom listed.
constexpr int64_t kRoomDivisor = 8;

int64_t bytes_on_disk(uintmax_t size) {
  constexpr int64_t kBlock = 4096;
  return (static_cast<int64_t>(size) / kBlock + 1) * kBlock;
}

// Other processes may add and remove files meanwhile.
void remove_oldest(const fs::path& folder, int64_t most_bytes) {
  struct File {
    fs::file_time_type used;
    int64_t bytes;
    fs::path path;
  };
  std::vector<File> files;
  int64_t total = 0;
  std::error_code error;
  for (fs::path& path : os::paths_starting_with(folder / "")) {
    const uintmax_t size = fs::file_size(path, error);
    if (error) continue;
    files.push_back({fs::last_write_time(path, error), bytes_on_disk(size), std::move(path)});
    total += files.back().bytes;
  }
  std::ranges::sort(files, {}, &File::used);
  for (auto file = files.begin(); file != files.end() && total > most_bytes; ++file) {
    fs::remove(file->path, error);
    total -= file->bytes;
  }
}

void make_room(const fs::path& folder, int64_t bytes, int64_t most_bytes) {
  static std::mutex mutex;
  static std::map<fs::path, int64_t> rooms;  // what this process may add before it looks again
  const std::lock_guard lock(mutex);
  int64_t& room = rooms[folder];
  if (room < bytes) {
    room = std::max(most_bytes / kRoomDivisor, bytes);
    remove_oldest(folder, most_bytes - room);
  }
  room -= bytes;
}

}  // namespace

DiskCache::DiskCache(fs::path folder, std::string_view scope, int64_t most_bytes)
    : folder_(std::move(folder)), scope_(content_hash(scope)), most_bytes_(most_bytes) {}

std::filesystem::path DiskCache::path_of(std::string_view key) const {
  return folder_ / content_hash(scope_ + std::string(key));
}

// An entry is a line with the content's checksum, and then the content.
std::optional<std::string> DiskCache::find(std::string_view key) const {
  if (folder_.empty() || !is_private()) return std::nullopt;
  try {
    const fs::path path = path_of(key);
    const std::string entry = os::read_file(path, most_bytes_);
    const size_t line_end = entry.find('\n');
    if (line_end == std::string::npos) return std::nullopt;
    std::string content = entry.substr(line_end + 1);
    if (entry.substr(0, line_end) != content_hash(content)) return std::nullopt;
    std::error_code ignored;
    fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
    return content;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void DiskCache::store(std::string_view key, std::string_view content) const {
  if (!can_store()) return;
  const std::string entry = content_hash(content) + '\n' + std::string(content);
  make_room(folder_, bytes_on_disk(entry.size()), most_bytes_);
  try {
    os::write_file_atomically(path_of(key), entry, os::Durability::crash);
  } catch (const Error&) {
    return;  // a read-only or full disk only costs the next run some time
  }
}

bool DiskCache::can_store() const {
  if (folder_.empty()) return false;
  try {
    os::create_private_directory(folder_);
    return is_private();
  } catch (const Error&) {
    return false;
  }
}

// A kernel's binary is code that this process will run.
bool DiskCache::is_private() const {
  if (!os::others_can_write(folder_)) return true;
  static std::once_flag said;
  std::call_once(said, [&] {
    warn(fmt::format(
        R"(other users can write to "{}", so it is not used as a cache. Remove that folder, or )"
        "set ANYGPU_CACHE_DIR to one of your own",
        folder_.string()));
  });
  return false;
}

std::filesystem::path cache_folder(std::string_view name) {
  const std::filesystem::path root = os::cache_directory();
  return root.empty() ? root : root / name;
}

std::string device_and_driver(const DeviceInfo& device) {
  return join({device.name, device.vendor, device.platform, device.version, device.driver}, "\n");
}

}  // namespace anygpu
