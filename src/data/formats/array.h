#pragma once

#include <cstdint>
#include <vector>

namespace anygpu::data {

// Numbers on the host, in row-major order.
struct Array {
  std::vector<int64_t> shape;
  std::vector<float> values;
};

}  // namespace anygpu::data
