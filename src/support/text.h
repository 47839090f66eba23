#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace anygpu {

std::string join(const std::vector<std::string>& parts, std::string_view separator);

// Allocates once, which a chain of + does not, and is faster than formatting.
template <typename... Parts>
std::string concatenate(const Parts&... parts) {
  std::string text;
  text.reserve((std::string_view(parts).size() + ...));
  (text.append(parts), ...);
  return text;
}

// Splits at `separator`, trims each part and drops the empty ones.
std::vector<std::string> split(std::string_view text, char separator);

// Without white space or NUL bytes at either end.
std::string trimmed(std::string_view text);

std::string first_line_of(std::string_view text);

std::string lowercase(std::string_view text);

bool contains_ignoring_case(std::string_view text, std::string_view part);

// The value of a text that is wholly a non-negative decimal number.
std::optional<int> parse_count(std::string_view text);

// "768 MiB", "3.2 GiB".
std::string format_bytes(int64_t bytes);

}  // namespace anygpu
