// The functions and types that generated kernels use.
#pragma once

#include <string>
#include <string_view>

#include "graph/types.h"

namespace anygpu::codegen::glsl {

bool is_defined(std::string_view name);

// Defines all that `statements` call, and all that those call.
std::string definitions_for(std::string_view statements);

// Division, roots and the elementary functions for float32 or float64, with names such as exp_f32.
// Empty lines separate the definitions.
std::string math_library(DType dtype);

// Calls `action` with each name or number in the text, and with what stands between those.
template <typename Action>
void for_each_token(std::string_view text, const Action& action) {
  const auto is_in_word = [](char letter) {
    const char lower = static_cast<char>(letter | ' ');
    return (lower >= 'a' && lower <= 'z') || (letter >= '0' && letter <= '9') || letter == '_';
  };
  for (size_t start = 0, end = 0; start < text.size(); start = end) {
    while (end < text.size() && is_in_word(text[end]) == is_in_word(text[start])) ++end;
    action(text.substr(start, end - start));
  }
}

}  // namespace anygpu::codegen::glsl
