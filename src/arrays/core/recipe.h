#pragma once

#include "arrays/core/leaves.h"
#include "runtime/loading.h"

namespace ag {

// A compiled graph that holds no memory. Each run takes its temporaries and results from a pool.
class Recipe {
 public:
  Recipe(anygpu::Device& device, Pool& pool, const Values& inputs, const Values& outputs,
         anygpu::Precision precision);

  // Takes a stored leaf for each input, and gives one for each output.
  Values run(const Values& inputs, Pool& pool, OpenRuns& open_runs);

 private:
  std::shared_ptr<CheckedRun> start_run(const Values& inputs, Pool& pool) const;

  std::shared_ptr<CheckedGraph> graph_;
  std::vector<anygpu::TensorType> output_types_;
  std::vector<int64_t> slab_bytes_;  // in the order of the executable's buffers
  anygpu::Loaded loaded_;
  bool is_to_be_timed_;
};

}  // namespace ag
