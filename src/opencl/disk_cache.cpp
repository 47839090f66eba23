#include "opencl/disk_cache.h"

#include "os/files.h"
#include "support/error.h"
#include "support/sha1.h"
#include "support/text.h"

namespace anygpu::opencl {

DiskCache::DiskCache(std::filesystem::path folder, std::string_view scope)
    : folder_(std::move(folder)), scope_(sha1(scope)) {}

std::filesystem::path DiskCache::path_of(std::string_view key) const {
  return folder_ / sha1(scope_ + std::string(key));
}

// An entry is a line with the content's checksum, and then the content.
std::optional<std::string> DiskCache::find(std::string_view key) const {
  if (folder_.empty()) return std::nullopt;
  try {
    const std::string entry = os::read_file(path_of(key));
    const size_t line_end = entry.find('\n');
    if (line_end == std::string::npos) return std::nullopt;
    std::string content = entry.substr(line_end + 1);
    if (entry.substr(0, line_end) != sha1(content)) return std::nullopt;
    return content;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void DiskCache::store(std::string_view key, std::string_view content) const {
  if (!can_store()) return;
  try {
    os::write_file_atomically(path_of(key), sha1(content) + '\n' + std::string(content),
                              os::Survives::crash);
  } catch (const Error&) {
    return;  // a read-only or full disk only costs the next run some time
  }
}

bool DiskCache::can_store() const {
  if (folder_.empty()) return false;
  try {
    os::create_private_directory(folder_);
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::filesystem::path cache_folder(std::string_view name) {
  const std::filesystem::path root = os::cache_directory();
  return root.empty() ? root : root / name;
}

std::string device_and_driver(const DeviceInfo& device) {
  return join({device.name, device.vendor, device.platform, device.version, device.driver}, "\n");
}

}  // namespace anygpu::opencl
