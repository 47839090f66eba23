#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace anygpu {

enum class DType : uint8_t {
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  complex64,
  complex128,
};

std::string_view name_of(DType dtype);
int64_t size_of(DType dtype);  // in bytes

using Shape = std::vector<int64_t>;

}  // namespace anygpu
