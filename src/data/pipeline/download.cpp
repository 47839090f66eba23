#include <array>
#include <fstream>
#include <memory>

#include <curl/curl.h>

#include "data/formats/archives.h"
#include "data/formats/checksums.h"
#include "data/pipeline/datasets.h"
#include "os/files.h"
#include "os/process.h"
#include "support/error.h"

namespace anygpu::data {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kCertificateAdvice =
    "\nSet CURL_CA_BUNDLE to this system's file of trusted certificates, such as "
    "/etc/pki/tls/certs/ca-bundle.crt or /etc/ssl/ca-bundle.pem.";

size_t write_block(char* bytes, size_t /*item_size*/, size_t count, void* file) {
  return static_cast<std::ofstream*>(file)
                 ->write(bytes, static_cast<std::streamsize>(count))
                 .flush()
             ? count
             : 0;
}

void save_url(const std::string& url, const fs::path& path) {
  constexpr long kTimeoutSeconds = 60;
  std::ofstream file(path, std::ios::binary);
  std::array<char, CURL_ERROR_SIZE> error{};
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(curl_easy_init(),
                                                                 curl_easy_cleanup);
  if (!curl) fail("libcurl cannot start");
  const auto set = [&](CURLoption option, auto value) {
    curl_easy_setopt(curl.get(), option, value);
  };
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_USERAGENT, "anygpu");
  set(CURLOPT_FAILONERROR, 1L);
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_CONNECTTIMEOUT, kTimeoutSeconds);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, kTimeoutSeconds);
  set(CURLOPT_NOPROGRESS, os::standard_error_is_terminal() ? 0L : 1L);
  set(CURLOPT_ERRORBUFFER, error.data());
  set(CURLOPT_WRITEFUNCTION, write_block);
  set(CURLOPT_WRITEDATA, &file);
  // The library reads the proxy variables itself, but only curl's program reads these.
  for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE"}) {
    if (const auto bundle = os::environment(variable)) set(CURLOPT_CAINFO, bundle->c_str());
  }
  const CURLcode status = curl_easy_perform(curl.get());
  if (status == CURLE_OK) return;
  // A bundled libcurl looks for certificates where the system that built it keeps them.
  const bool is_distrusted =
      status == CURLE_SSL_CACERT_BADFILE || status == CURLE_PEER_FAILED_VERIFICATION;
  fail("{}{}", error[0] != '\0' ? error.data() : curl_easy_strerror(status),
       is_distrusted ? kCertificateAdvice : "");
}

// Returns the decompressed content at `url`, by way of a temporary file in `folder`.
std::string fetch(const std::string& url, const fs::path& folder) {
  const os::ScopedRemoval file(os::temporary_sibling(folder / "download"));
  save_url(url, file.path());
  return read_decompressed(file.path());
}

void store_checked(const DatasetFile& file, std::string_view content, const fs::path& folder) {
  if (const std::string hash = sha1_checksum(content); hash != file.sha1) {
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
