// Converts the values of flags. Each function throws a UsageError that says what the flag takes.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace anygpu::cli {

int parse_number(std::string_view flag, const std::string& text, int min_value);
float parse_real(std::string_view flag, const std::string& text);

// Parses positive numbers, as in "64,1,28,28" or "256x256".
std::vector<int64_t> parse_dimensions(std::string_view flag, std::string text);

// Parses the values of --shape, each of which is BLOB=N,C,H,W.
std::map<std::string, std::vector<int64_t>> parse_shapes(const std::vector<std::string>& values);

// Whether the text is "1", "true", "yes" or the like. This one never throws.
bool is_true(const std::string& text);

}  // namespace anygpu::cli
