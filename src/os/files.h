#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "os/cleanup.h"
#include "support/non_copyable.h"

namespace anygpu::os {

// A file of more than `most_bytes` is refused unread.
std::string read_file(const std::filesystem::path& path, int64_t max_bytes = INT64_MAX);

// Opens a file for a library that reads from a descriptor. That library must close it.
int open_descriptor(const std::filesystem::path& path);

// What a write must survive. Waiting for the disk takes milliseconds for each file.
enum class Durability : bool { crash, power_cut };

// After a crash, a power cut or a full disk, `path` holds either all of `bytes` or its old content.
// In other ways this acts like a plain write: the file keeps its permissions, a write-protected
// file is refused, a symbolic link is followed, and a pipe or a device simply receives the bytes.
void write_file_atomically(const std::filesystem::path& path, std::string_view bytes,
                           Durability durability = Durability::power_cut);

// Waits until what was written to the file would survive a power cut.
void flush_to_disk(const std::filesystem::path& path);

// Renames a file or a link, in place of what `to` was. The new name survives a power cut.
void move_file(const std::filesystem::path& from, const std::filesystem::path& to);

// A sibling of `path` that no other thread or process uses, for work that is renamed when whole.
std::filesystem::path temporary_sibling(const std::filesystem::path& path);

// Whether temporary_sibling() gives such names.
bool is_temporary(const std::filesystem::path& path);

// The files and folders whose paths start with `prefix`, in no order.
std::vector<std::filesystem::path> paths_starting_with(const std::filesystem::path& prefix);

// ANYGPU_CACHE_DIR, or this system's place for a user's caches. Empty if there is neither.
std::filesystem::path cache_directory();

// Where this system's packages put their data, in order of preference.
std::vector<std::filesystem::path> shared_data_directories();

// Creates the folder and its parents, unless they exist.
void create_folders(const std::filesystem::path& path);

// Creates the folder, readable by this user alone, unless it exists.
void create_private_directory(const std::filesystem::path& path);

// Whether a user other than this one and the administrator can change what the folder holds.
// On Windows, where a user's folders inherit their protection, the answer is always no.
bool others_can_write(const std::filesystem::path& folder);

// Removes a file or folder when it goes out of scope, or run_cleanups() is called.
class ScopedRemoval : NonCopyable {
 public:
  explicit ScopedRemoval(std::filesystem::path path);
  ~ScopedRemoval();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  Cleanup cleanup_;
};

}  // namespace anygpu::os
