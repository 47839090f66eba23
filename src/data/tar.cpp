#include "data/tar.h"

#include <charconv>
#include <string>

#include "support/error.h"
#include "support/integers.h"
#include "support/text.h"

namespace anygpu::data {
namespace {

constexpr size_t kBlockBytes = 512;

struct Header {
  std::string_view name;  // without its folders
  size_t size = 0;
  bool is_file = false;
};

Header parse_header(std::string_view block) {
  Header header;
  const std::string_view path = block.substr(0, 100);
  header.name = path.substr(0, path.find('\0'));
  header.name.remove_prefix(header.name.rfind('/') + 1);

  const std::string octal = trimmed(block.substr(124, 12));
  const char* end = octal.data() + octal.size();
  const auto parsed = std::from_chars(octal.data(), end, header.size, 8);
  if (parsed.ec != std::errc() || parsed.ptr != end) fail("this is not a tar archive");

  const char type = block[156];
  header.is_file = type == '0' || type == '\0';
  return header;
}

}  // namespace

std::string_view file_in_tar(std::string_view archive, std::string_view name) {
  for (size_t at = 0; at + kBlockBytes <= archive.size() && archive[at] != '\0';) {
    const Header header = parse_header(archive.substr(at, kBlockBytes));
    at += kBlockBytes;
    if (header.size > archive.size() - at) fail("the tar archive is cut short");
    if (header.is_file && header.name == name) return archive.substr(at, header.size);
    at += round_up(static_cast<int64_t>(header.size), kBlockBytes);
  }
  fail("the tar archive has no file \"{}\"", name);
}

}  // namespace anygpu::data
