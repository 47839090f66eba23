#include "data/download.h"

#include "data/gzip.h"
#include "data/tar.h"
#include "os/files.h"
#include "os/process.h"
#include "support/error.h"
#include "support/sha1.h"

namespace anygpu::data {
namespace {

namespace fs = std::filesystem;

// Both tools bring the system's certificates and the user's proxy settings.
std::vector<std::vector<std::string>> fetch_commands(const std::string& url,
                                                     const std::string& file) {
  const bool show_progress = os::standard_error_is_terminal();
  return {
      {"curl", "--fail", "--location", "--show-error", "--speed-time", "60", "--connect-timeout",
       "30", show_progress ? "--progress-bar" : "--silent", "--output", file, "--url", url},
      {"wget", "--tries=2", "--timeout=60", show_progress ? "--progress=bar" : "--no-verbose", "-O",
       file, "--", url},
  };
}

// The unpacked content at `url`. It passes through a temporary file in `folder`.
std::string fetch(const std::string& url, const fs::path& folder) {
  const os::ScopedRemoval file(os::temporary_sibling(folder / "download"));
  for (const std::vector<std::string>& command : fetch_commands(url, file.path().string())) {
    const std::optional<int> status = os::run_program(command);
    if (!status) continue;
    if (*status != 0) fail("{} failed with status {}", command[0], *status);
    return unpacked(os::read_file(file.path()));
  }
  fail("neither curl nor wget is installed");
}

void store_checked(const DatasetFile& file, std::string_view content, const fs::path& folder) {
  if (const std::string hash = sha1(content); hash != file.sha1) {
    fail("{} has the SHA-1 hash {} in place of {}, so it was not kept", file.name, hash, file.sha1);
  }
  os::write_file_atomically(folder / file.name, content);
}

void download_files(const Dataset& dataset, const std::string& url, const fs::path& folder) {
  for (const DatasetFile& file : dataset.files) {
    if (find_plain_or_gzipped(folder / file.name)) continue;
    const std::string file_url = fmt::format("{}/{}.gz", url, file.name);
    with_context("cannot download " + file_url,
                 [&] { store_checked(file, fetch(file_url, folder), folder); });
  }
}

void download_archive(const Dataset& dataset, const std::string& url, const fs::path& folder) {
  with_context("cannot download " + url, [&] {
    const std::string archive = fetch(url, folder);
    for (const DatasetFile& file : dataset.files) {
      store_checked(file, file_in_tar(archive, file.name), folder);
    }
  });
}

}  // namespace

std::string source_url(const Dataset& dataset) {
  const auto mirror = os::environment("ANYGPU_DATA_MIRROR");
  if (!mirror) return dataset.url;
  return *mirror + (mirror->ends_with('/') ? "" : "/") + dataset.name;
}

void download(const Dataset& dataset, const std::string& url, const fs::path& folder) {
  os::create_private_directory(folder);
  if (dataset.archive.empty()) {
    download_files(dataset, url, folder);
  } else {
    download_archive(dataset, url + "/" + dataset.archive, folder);
  }
}

}  // namespace anygpu::data
