#pragma once

#include "caffe/schema/solver.pb.h"

namespace anygpu::caffe {

// How far training has come. A solver state holds both numbers.
struct Progress {
  int iteration = 0;
  int rate_steps = 0;  // how often the step or multistep policy has lowered the rate
};

// Returns the rate for `progress.iteration`, and advances `rate_steps` if a step is due.
double learning_rate(const proto::SolverParameter& options, Progress& progress);

}  // namespace anygpu::caffe
