#include "cli/flags/values.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <limits>

#include <CLI/CLI.hpp>

#include "support/error.h"
#include "support/text.h"

namespace anygpu::cli {
namespace {

using CLI::detail::lexical_cast;

void require_value(bool is_valid, std::string_view flag, std::string_view wanted,
                   std::string_view text) {
  if (!is_valid) fail<UsageError>("{} takes {}, not \"{}\"", flag, wanted, text);
}

}  // namespace

int parse_number(std::string_view flag, const std::string& text, int min_value) {
  // CLI11 would read a leading zero as octal, and Caffe does not.
  std::string decimal = text;
  const size_t first = text.starts_with('-') ? 1 : 0;
  while (decimal.size() > first + 1 && decimal[first] == '0') decimal.erase(first, 1);
  int number = 0;
  require_value(lexical_cast(decimal, number) && number >= min_value, flag,
                fmt::format("a whole number from {} to {}", min_value, INT_MAX), text);
  return number;
}

float parse_real(std::string_view flag, const std::string& text) {
  double number = 0;
  require_value(lexical_cast(text, number) && std::abs(number) <= std::numeric_limits<float>::max(),
                flag, "a number", text);
  return static_cast<float>(number);
}

std::vector<int64_t> parse_dimensions(std::string_view flag, std::string text) {
  std::ranges::replace(text, 'x', ',');
  std::vector<int64_t> sizes;
  for (const std::string& part : split(text, ',')) sizes.push_back(parse_number(flag, part, 1));
  if (sizes.empty()) throw UsageError(fmt::format("{} needs at least one dimension", flag));
  return sizes;
}

std::map<std::string, std::vector<int64_t>> parse_shapes(const std::vector<std::string>& values) {
  std::map<std::string, std::vector<int64_t>> shapes;
  for (const std::string& value : values) {
    const size_t equals = value.rfind('=');
    if (equals == std::string::npos) {
      fail<UsageError>("--shape takes a blob and its dimensions, as in data=64,1,28,28, not \"{}\"",
                       value);
    }
    shapes[value.substr(0, equals)] = parse_dimensions("--shape", value.substr(equals + 1));
  }
  return shapes;
}

bool is_true(const std::string& text) {
  bool value = false;
  return lexical_cast(lowercase(text), value) && value;
}

}  // namespace anygpu::cli
