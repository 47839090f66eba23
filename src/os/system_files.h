// Reads what Linux publishes in /sys, /dev and /etc. On other systems the results are empty.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace anygpu::os {

// An absolute path, moved under ANYGPU_SYSTEM_ROOT if that is set.
std::filesystem::path system_path(std::string_view path);

// A small file's text, trimmed. Empty if it cannot be read.
std::string read_text_or_empty(const std::filesystem::path& file);

// Sorted by name. Empty if the folder cannot be read.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder);

bool is_present(const std::filesystem::path& path);

// A text that changes when the file is replaced, or appears, or disappears.
std::string file_fingerprint(const std::filesystem::path& file);

// Whether drivers here are libraries that files name, such as those in /etc/OpenCL/vendors.
bool has_vendor_files();

// The real file behind a library's name or path. Looks where the dynamic linker does, and then in
// `more_folders`. Loads nothing.
std::optional<std::filesystem::path> find_library(
    const std::string& name, const std::vector<std::string_view>& more_folders = {});

// A function that the program or a preloaded library exports, or null.
void* preloaded_function(const char* name);

}  // namespace anygpu::os
