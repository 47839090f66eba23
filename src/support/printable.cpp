#include "support/printable.h"

#include <algorithm>
#include <cstdint>

#include <fmt/core.h>
#include <rapidjson/encodings.h>
#include <rapidjson/memorystream.h>

namespace anygpu {
namespace {

// The UTF-8 character that `text` starts with, or else its first byte.
Unprintable first_character(std::string_view text) {
  rapidjson::MemoryStream bytes(text.data(), text.size());
  unsigned code = 0;
  if (!rapidjson::UTF8<>::Decode(bytes, &code)) return {text.substr(0, 1), std::nullopt};
  return {text.substr(0, bytes.Tell()), code};
}

// The code points from U+2028 on end a line or reverse the text after them.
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
    // A name may itself contain a quote. Indent any line that could be the rest of a name, so that
    // it cannot pass for a new log entry.
    const bool may_be_in_name = quotes > 0 && text.find('"') != std::string_view::npos;
    if (!is_in_quotes && may_be_in_name && !text.starts_with(' ')) result += "  ";
  }
  return result + printable(text);
}

}  // namespace anygpu
