#include "os/system_files.h"

#include <algorithm>
#include <fstream>

#ifndef _WIN32
#include <dlfcn.h>
#endif

#include "os/files.h"
#include "os/process.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu::os {
namespace {

namespace fs = std::filesystem;

// The word size and processor in an ELF header. Folders for 32-bit libraries hold the same names.
std::string architecture_of(const fs::path& file) {
  std::string header(20, '\0');
  std::ifstream(file, std::ios::binary).read(header.data(), std::ssize(header));
  return header.substr(0, 5) + header.substr(18, 2);
}

std::vector<fs::path> library_folders() {
  std::vector<fs::path> folders;
  for (const std::string& folder : split(environment("LD_LIBRARY_PATH").value_or(""), ':')) {
    folders.emplace_back(folder);
  }
  for (const fs::path& list : entries_of(system_path("/etc/ld.so.conf.d"))) {
    for (const std::string& line : split(read_text_or_empty(list), '\n')) {
      if (line.starts_with('/')) folders.push_back(system_path(line));
    }
  }
  for (const char* folder : {"/usr/lib64", "/usr/lib", "/lib64", "/lib", "/usr/local/lib"}) {
    folders.push_back(system_path(folder));
  }
  return folders;
}

std::optional<fs::path> real_path(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::canonical(path, error);
  return error ? std::nullopt : std::optional(std::move(real));
}

}  // namespace

fs::path system_path(std::string_view path) {
  return environment("ANYGPU_SYSTEM_ROOT").value_or("") + std::string(path);
}

std::string read_text_or_empty(const fs::path& file) {
  try {
    return trimmed(read_file(file));
  } catch (const Error&) {
    return {};
  }
}

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator at(folder, error), end; !error && at != end; at.increment(error)) {
    entries.push_back(at->path());
  }
  std::sort(entries.begin(), entries.end());
  return entries;
}

bool is_present(const fs::path& path) {
  std::error_code error;
  return fs::exists(path, error);
}

std::string file_fingerprint(const fs::path& file) {
  std::error_code error;
  const auto changed = fs::last_write_time(file, error).time_since_epoch();
  return fmt::format("{} {} {}", file.string(), fs::file_size(file, error),
                     static_cast<int64_t>(changed.count()));
}

bool has_vendor_files() {
#if defined(_WIN32) || defined(__APPLE__) || defined(__ANDROID__)
  return false;
#else
  return true;
#endif
}

std::optional<fs::path> find_library(const std::string& name,
                                     const std::vector<std::string_view>& more_folders) {
  if (fs::path(name).has_parent_path()) return real_path(name);
  std::vector<fs::path> folders = library_folders();
  for (const std::string_view folder : more_folders) folders.push_back(system_path(folder));
  const std::string ours = architecture_of("/proc/self/exe");
  for (const fs::path& folder : folders) {
    auto file = real_path(folder / name);
    if (file && architecture_of(*file) == ours) return file;
  }
  return std::nullopt;
}

void* preloaded_function([[maybe_unused]] const char* name) {
#ifdef _WIN32
  return nullptr;
#else
  return dlsym(RTLD_DEFAULT, name);
#endif
}

}  // namespace anygpu::os
