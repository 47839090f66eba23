// Caffe's learning-rate policies, and its six solvers as the steps that they take from a gradient.
#pragma once

#include <string_view>
#include <vector>

#include "caffe/schema/solver.pb.h"
#include "graph/value.h"

namespace anygpu::caffe {

// How far training has come. A solver state holds both numbers.
struct Progress {
  int iteration = 0;
  int rate_steps = 0;  // how often the step or multistep policy has lowered the rate
};

// Returns the rate for `progress.iteration`, and advances `rate_steps` if a step is due.
double learning_rate(const proto::SolverParameter& options, Progress& progress);

struct Update {
  Value step;  // is subtracted from the weights
  std::vector<Value> history;
};

struct UpdateRule {
  std::string_view name;
  int history_size;  // tensors per parameter
  bool has_momentum;
  Update (*apply)(const proto::SolverParameter& options, const Value& gradient, const Value& rate,
                  const std::vector<Value>& history);

  // A factor of the learning rate that depends on the iteration.
  double (*rate_correction)(const proto::SolverParameter& options, int iteration) = nullptr;
};

const UpdateRule& find_update_rule(std::string_view type);

}  // namespace anygpu::caffe
