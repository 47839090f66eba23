// For a front end that runs the forward and the backward pass as separate graphs.
#pragma once

#include "graph/value.h"

namespace anygpu {

// The part of a graph that computes gradients from cotangents. It leaves out nodes older than
// `first`, which are the function's arguments and what lies behind them.
struct BackwardGraph {
  Value first;
  Values cotangents;
  Values gradients;

  // The costly nodes that the gradients read, and that the forward pass can compute, oldest first.
  Values residuals() const;

  // The gradients, with `saved` in place of the residuals.
  Values gradients_from(const Values& saved) const;
};

}  // namespace anygpu
