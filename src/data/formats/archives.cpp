#include "data/formats/archives.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>
#include <new>

#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>

#include "data/formats/user_files.h"
#include "os/files.h"
#include "support/error.h"
#include "support/printable.h"

namespace anygpu::data {
namespace {

namespace fs = std::filesystem;

// Data sets compress to about a fifth. A damaged or hostile stream can expand a thousandfold.
constexpr int64_t kMaxGrowth = 100;
constexpr int64_t kBytesAlwaysAllowed = int64_t{64} << 20;

}  // namespace

std::string read_decompressed(const fs::path& path) {
  const std::string name = printable(path.string());
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzdopen(os::open_descriptor(path), "rb"),
                                                           gzclose);
  if (!file) throw std::bad_alloc();
  std::string bytes;
  std::array<char, 1 << 16> block{};
  for (int count = 0; (count = gzread(file.get(), block.data(), block.size())) > 0;) {
    bytes.append(block.data(), count);
    const int64_t limit = kBytesAlwaysAllowed + kMaxGrowth * gzoffset(file.get());
    if (gzdirect(file.get()) == 0 && std::ssize(bytes) > limit) {
      fail("{}: the gzip data grows more than {} times; if that is right, unpack it with gunzip",
           name, kMaxGrowth);
    }
  }
  int status = Z_OK;
  gzerror(file.get(), &status);
  if (status == Z_ERRNO)
    fail("cannot read \"{}\": {}", name, std::generic_category().message(errno));
  if (status != Z_OK)
    fail("{}: the gzip data is {}", name, status == Z_BUF_ERROR ? "cut short" : "damaged");
  refuse_placeholder(bytes, path);
  return bytes;
}

std::optional<fs::path> find_plain_or_gzipped(const fs::path& path) {
  std::error_code ignored;
  for (const fs::path& candidate : {path, fs::path(path.string() + ".gz")}) {
    if (fs::is_regular_file(candidate, ignored)) return candidate;
  }
  return std::nullopt;
}

std::string file_in_tar(std::string_view tar, std::string_view name) {
  const std::unique_ptr<archive, decltype(&archive_read_free)> reader(archive_read_new(),
                                                                      archive_read_free);
  if (!reader) throw std::bad_alloc();
  archive_read_support_format_tar(reader.get());
  if (archive_read_open_memory(reader.get(), tar.data(), tar.size()) != ARCHIVE_OK) {
    fail("this is not a tar archive");
  }
  archive_entry* entry = nullptr;
  for (int status = 0; (status = archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF;) {
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
      fail("the tar archive is damaged or cut short");
    const char* path = archive_entry_pathname(entry);
    if (path == nullptr || archive_entry_filetype(entry) != AE_IFREG) continue;
    if (!fmt::format("/{}", path).ends_with(fmt::format("/{}", name))) continue;
    // A damaged header can claim any size.
    const int64_t size = archive_entry_size(entry);
    std::string content(std::min<size_t>(size, tar.size()), '\0');
    if (archive_read_data(reader.get(), content.data(), content.size()) == size) return content;
    fail("the tar archive is cut short");
  }
  fail("the tar archive has no file \"{}\"", name);
}

}  // namespace anygpu::data
