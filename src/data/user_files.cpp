#include "data/user_files.h"

#include <algorithm>

#include "os/files.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu::data {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

void append_utf8(std::string& text, uint32_t letter) {
  if (letter < 0x80) {
    text += static_cast<char>(letter);
    return;
  }
  const int followers = 1 + (letter < 0x800 ? 0 : 1) + (letter < 0x10000 ? 0 : 1);
  text += static_cast<char>((0xff80 >> followers) | (letter >> (6 * followers)));
  for (int i = followers - 1; i >= 0; --i) {
    text += static_cast<char>(0x80 | ((letter >> (6 * i)) & 0x3f));
  }
}

std::string from_utf16(std::string_view bytes, bool is_big_endian) {
  const auto unit = [&](size_t at) -> uint32_t {
    if (at + 1 >= bytes.size()) return 0;
    const uint32_t first = static_cast<uint8_t>(bytes[at]);
    const uint32_t second = static_cast<uint8_t>(bytes[at + 1]);
    return is_big_endian ? (first << 8) | second : (second << 8) | first;
  };
  std::string text;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
    uint32_t letter = unit(at);
    if (letter >> 10 == 0xd800 >> 10 && unit(at + 2) >> 10 == 0xdc00 >> 10) {
      at += 2;
      letter = 0x10000 + ((letter & 0x3ff) << 10) + (unit(at) & 0x3ff);
    }
    append_utf8(text, letter);
  }
  return text;
}

// Without a mark, the zero byte of a first letter from ASCII gives UTF-16 away.
std::string in_utf8(std::string bytes) {
  if (bytes.size() < 2) return bytes;
  if (bytes.starts_with("\xff\xfe") || (bytes[0] != 0 && bytes[1] == 0)) {
    return from_utf16(bytes, false);
  }
  if (bytes.starts_with("\xfe\xff") || (bytes[0] == 0 && bytes[1] != 0)) {
    return from_utf16(bytes, true);
  }
  return bytes;
}

void refuse_stand_in(std::string_view bytes, const fs::path& path) {
  constexpr size_t kTellingBytes = 256;
  if (bytes.starts_with(kByteOrderMark)) bytes.remove_prefix(kByteOrderMark.size());
  const std::string start = lowercase(trimmed(bytes.substr(0, kTellingBytes)));
  if (start.starts_with("version https://git-lfs.")) {
    fail(R"("{}" is a Git LFS pointer, and not the file itself; run `git lfs pull` in its )"
         "repository",
         path.string());
  }
  if (start.starts_with("<!doctype html") || start.starts_with("<html")) {
    fail(R"("{}" is an HTML page, and not the file itself; download it again by its direct or )"
         R"("raw" link)",
         path.string());
  }
}

}  // namespace

std::string read_user_file(const fs::path& path, int64_t most_bytes) {
  std::string bytes = os::read_file(path, most_bytes);
  refuse_stand_in(bytes, path);
  return bytes;
}

std::string read_text_file(const fs::path& path, int64_t most_bytes) {
  return plain_text(read_user_file(path, most_bytes));
}

std::string plain_text(std::string bytes) {
  std::string text = in_utf8(std::move(bytes));
  size_t kept = 0;
  for (size_t at = text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0; at < text.size();
       ++at) {
    if (text[at] == '\r' && text[at + 1] == '\n') continue;
    text[kept++] = text[at] == '\r' ? '\n' : text[at];
  }
  text.resize(kept);
  return text;
}

std::string located(const std::string& named, const fs::path& namer) {
  if (named.empty()) return named;
  std::string slashed = named;
  std::ranges::replace(slashed, '\\', '/');
  std::error_code ignored;
  for (const fs::path& folder : {fs::path(), namer.parent_path()}) {
    for (const std::string& path : {named, slashed}) {
      if (fs::exists(folder / path, ignored)) return (folder / path).string();
    }
  }
  return named;
}

}  // namespace anygpu::data
