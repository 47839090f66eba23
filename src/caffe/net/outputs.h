#pragma once

#include <string>
#include <vector>

namespace anygpu::caffe {

// The content of a blob that no layer consumes.
struct Output {
  std::string name;
  std::vector<float> values;
  float loss_weight = 0;
};

}  // namespace anygpu::caffe
