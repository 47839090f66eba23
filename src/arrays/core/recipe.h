#pragma once

#include "arrays/core/leaves.h"
#include "runtime/loading.h"

namespace ag {

// A compiled graph that holds no memory. Each run takes its temporaries and results from a pool.
class Recipe {
 public:
  Recipe(anygpu::Device& device, const Values& inputs, const Values& outputs,
         anygpu::Precision precision);

  // Takes a buffer for each input, and gives a leaf for each output.
  Values run(Pool& pool, std::vector<anygpu::Buffer*> buffers);

 private:
  std::vector<anygpu::TensorType> output_types_;
  std::vector<int64_t> slab_bytes_;  // in the order of the executable's buffers
  anygpu::Loaded loaded_;
  bool is_to_be_timed_;
};

}  // namespace ag
