#include "data/gzip.h"

#include <algorithm>
#include <array>
#include <new>

#define ZLIB_CONST
#include <zlib.h>

#include "data/user_files.h"
#include "support/error.h"
#include "support/printable.h"

namespace anygpu::data {
namespace {

namespace fs = std::filesystem;

// Data sets shrink to a fifth or so. A damaged or hostile stream can grow a thousandfold.
constexpr size_t kMostGrowth = 100;
constexpr size_t kBytesOfAnyGrowth = size_t{64} << 20;

// The third byte, the method, keeps a raw file from passing for gzip by chance.
bool is_gzip(std::string_view bytes) {
  return bytes.starts_with("\x1f\x8b\x08");
}

class Inflater {
 public:
  Inflater() {
    constexpr int kExpectGzipHeader = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kExpectGzipHeader) != Z_OK) throw std::bad_alloc();
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  // Moves a block from `input` to `output`. Returns whether the stream goes on.
  bool advance(std::string_view& input, std::string& output) {
    const auto offered = static_cast<uInt>(std::min(input.size(), block_.size()));
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = offered;
    stream_.next_out = reinterpret_cast<Bytef*>(block_.data());
    stream_.avail_out = static_cast<uInt>(block_.size());
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status == Z_BUF_ERROR) fail("the gzip data is cut short");
    if (status != Z_OK && status != Z_STREAM_END) fail("the gzip data is damaged");
    input.remove_prefix(offered - stream_.avail_in);
    output.append(block_.data(), block_.size() - stream_.avail_out);
    return status == Z_OK;
  }

 private:
  z_stream stream_{};
  std::array<char, 1 << 16> block_{};
};

}  // namespace

std::string unpacked(std::string bytes) {
  if (!is_gzip(bytes)) return bytes;
  std::string output;
  // A file may hold several streams, one after another.
  for (std::string_view input = bytes; is_gzip(input);) {
    Inflater inflater;
    for (bool goes_on = true; goes_on;) {
      goes_on = inflater.advance(input, output);
      if (output.size() > kBytesOfAnyGrowth + kMostGrowth * (bytes.size() - input.size())) {
        fail("the gzip data grows more than {} times; if that is right, unpack it with gunzip",
             kMostGrowth);
      }
    }
  }
  return output;
}

std::string read_unpacked(const fs::path& path) {
  std::string bytes = read_user_file(path, INT64_MAX);
  return with_context(printable(path.string()), [&] { return unpacked(std::move(bytes)); });
}

std::optional<fs::path> find_plain_or_gzipped(const fs::path& path) {
  std::error_code ignored;
  for (const fs::path& candidate : {path, fs::path(path.string() + ".gz")}) {
    if (fs::is_regular_file(candidate, ignored)) return candidate;
  }
  return std::nullopt;
}

uint32_t checksum(std::string_view bytes, uint32_t before) {
  if (bytes.empty()) return before;  // a null pointer would restart it
  return crc32_z(before, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

}  // namespace anygpu::data
