#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace anygpu::data {

// One example, in channel, row, column order. It holds either `bytes` or `floats`.
struct Record {
  int channels = 0;
  int height = 0;
  int width = 0;
  std::string bytes;
  std::vector<float> floats;
  int label = 0;

  int64_t size() const { return int64_t{channels} * height * width; }
};

// Numbers on the host, in row-major order.
struct Array {
  std::vector<int64_t> shape;
  std::vector<float> values;
};

}  // namespace anygpu::data
