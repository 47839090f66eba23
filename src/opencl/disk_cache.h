#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "device/device_info.h"

namespace anygpu::opencl {

// Bytes that are worth keeping between runs, but can be made again. So an entry that is missing,
// damaged or impossible to write is no error. Threads and processes may share a folder.
class DiskCache {
 public:
  // Entries that were stored under another `scope` are not seen. An empty `folder` stores nothing.
  DiskCache(std::filesystem::path folder, std::string_view scope);

  std::optional<std::string> find(std::string_view key) const;
  void store(std::string_view key, std::string_view content) const;

  // Whether the folder exists or could be made now.
  bool can_store() const;

 private:
  std::filesystem::path path_of(std::string_view key) const;

  std::filesystem::path folder_;
  std::string scope_;
};

// A folder of the user's cache. Empty if there is no cache.
std::filesystem::path cache_folder(std::string_view name);

// A scope for what holds only for one model of device under one release of a driver.
std::string device_and_driver(const DeviceInfo& device);

}  // namespace anygpu::opencl
