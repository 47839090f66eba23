#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "device/device_info.h"

namespace anygpu {

// Bytes that are worth keeping between runs, but can be made again. So an entry that is missing,
// damaged or impossible to write is no error. Threads and processes may share a folder.
class DiskCache {
 public:
  static constexpr int64_t kMostBytes = int64_t{1} << 30;

  // Entries that were stored under another `scope` are not seen. An empty `folder` stores nothing.
  // When the folder outgrows `most_bytes`, the least recently used entries are evicted.
  DiskCache(std::filesystem::path folder, std::string_view scope, int64_t most_bytes = kMostBytes);

  std::optional<std::string> find(std::string_view key) const;
  void store(std::string_view key, std::string_view content) const;

  // Whether the folder exists or could be made now.
  bool can_store() const;

 private:
  std::filesystem::path path_of(std::string_view key) const;

  bool is_private() const;

  std::filesystem::path folder_;
  std::string scope_;
  int64_t most_bytes_;
};

// A folder of the user's cache. Empty if there is no cache.
std::filesystem::path cache_folder(std::string_view name);

// A scope for what holds only for one model of device under one release of a driver.
std::string device_and_driver(const DeviceInfo& device);

}  // namespace anygpu
