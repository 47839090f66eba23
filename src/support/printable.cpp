#include "support/printable.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include <fmt/core.h>

namespace anygpu {
namespace {

// The UTF-8 character that `text` starts with, or else its first byte.
Unprintable first_character(std::string_view text) {
  constexpr std::array<char32_t, 5> kLeastCodeOfLength = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<uint8_t>(text[0]);
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length == 0) return {text.substr(0, 1), lead};
  const Unprintable stray = {text.substr(0, 1), std::nullopt};
  if (length == 1 || length > 4 || length > text.size()) return stray;
  char32_t code = lead & (0x7f >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return stray;
    code = code << 6 | (byte & 0x3f);
  }
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  if (code < kLeastCodeOfLength[length] || code > 0x10ffff || is_surrogate) return stray;
  return {text.substr(0, length), code};
}

// Those from U+2028 on end a line, or reverse the text after them.
bool is_control(char32_t code) {
  return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::string c_escape(const Unprintable& character) {
  if (character.bytes == "\n") return "\\n";
  if (character.bytes == "\r") return "\\r";
  if (character.bytes == "\t") return "\\t";
  std::string escape;
  for (const char byte : character.bytes) {
    escape += fmt::format("\\x{:02x}", static_cast<uint8_t>(byte));
  }
  return escape;
}

}  // namespace

std::string replace_unprintable(std::string_view text,
                                const std::function<std::string(const Unprintable&)>& replacement) {
  std::string result;
  while (!text.empty()) {
    const Unprintable character = first_character(text);
    if (character.code && !is_control(*character.code)) {
      result += character.bytes;
    } else {
      result += replacement(character);
    }
    text.remove_prefix(character.bytes.size());
  }
  return result;
}

std::string printable(std::string_view text) {
  return replace_unprintable(text, c_escape);
}

std::string printable_lines(std::string_view text) {
  return replace_unprintable(text, [](const Unprintable& character) {
    return character.bytes == "\n" ? "\n" : c_escape(character);
  });
}

std::string printable_message(std::string_view text) {
  std::string result;
  std::ptrdiff_t quotes = 0;
  for (size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    const std::string_view line = text.substr(0, end);
    text.remove_prefix(end + 1);
    quotes += std::ranges::count(line, '"');
    const bool is_in_quotes = quotes % 2 == 1;
    result += printable(line) + (is_in_quotes ? "\\n" : "\n");
    // A name may hold a quote itself. What could be the rest of one must not look like a new entry.
    const bool may_be_in_name = quotes > 0 && text.find('"') != std::string_view::npos;
    if (!is_in_quotes && may_be_in_name && !text.starts_with(' ')) result += "  ";
  }
  return result + printable(text);
}

}  // namespace anygpu
