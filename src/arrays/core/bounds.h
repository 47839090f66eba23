// What the host knows about the integers in a graph, without waiting for the device.
#pragma once

#include "graph/value.h"

namespace ag {

struct Bounds {
  double least;
  double most;
  bool are_reached = false;  // some elements have these very values
};

// For integers. Where nothing is known, they are the limits of the type.
Bounds bounds_of(const anygpu::Value& x);

}  // namespace ag
