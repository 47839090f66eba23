#pragma once

#include <array>

#include "graph/types.h"

namespace anygpu {

// The precision in which products multiply. They accumulate in float32, unless their operands are
// float64.
enum class Precision : uint8_t {
  fp32,
  tf32,  // operands are stored as float32, and may be rounded to 11 bits
  fp16,
  bf16,
  fp64,  // implied by float64 operands; a program cannot choose it
};

inline constexpr std::array kPrecisions = {Precision::fp32, Precision::tf32, Precision::fp16,
                                           Precision::bf16};

constexpr std::string_view name_of(Precision precision) {
  constexpr std::array<std::string_view, 5> kNames = {"fp32", "tf32", "fp16", "bf16", "fp64"};
  return kNames[static_cast<size_t>(precision)];
}

// `setting` is the flag or variable to name in the error.
Precision parse_precision(std::string_view setting, std::string_view text);

// The type in which the operands are stored.
constexpr DType storage_of(Precision precision) {
  if (precision == Precision::fp64) return DType::float64;
  if (precision == Precision::fp16) return DType::float16;
  return precision == Precision::bf16 ? DType::bfloat16 : DType::float32;
}

constexpr DType sums_of(Precision precision) {
  return precision == Precision::fp64 ? DType::float64 : DType::float32;
}

}  // namespace anygpu
