// Escapes names from untrusted files, so that they cannot control a terminal or forge a log line.
// Escaping is idempotent.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace anygpu {

// One line of valid UTF-8. Control characters and stray bytes are spelled as in C: \n, \x1b, \xe9.
std::string printable(std::string_view text);

// Likewise, but all line breaks stay.
std::string printable_lines(std::string_view text);

// For an error or a warning, which may have several lines: a line break within double quotes is
// part of a name, and is escaped. A name that stands without quotes needs printable() first.
std::string printable_message(std::string_view text);

// A control character, or without `code` a byte that is not UTF-8.
struct Unprintable {
  std::string_view bytes;
  std::optional<char32_t> code;
};

// Lets the caller choose the escapes, as JSON needs.
std::string replace_unprintable(std::string_view text,
                                const std::function<std::string(const Unprintable&)>& replacement);

}  // namespace anygpu
