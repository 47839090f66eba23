// Collective operations as nodes of a graph. Its plan must run in a GradientReducer::Scope.
#pragma once

#include "graph/scan.h"

namespace anygpu::distributed {

enum class Collective : uint8_t;

// Builds the collectives of one graph. They run in the same order on every device.
class Exchanges {
 public:
  explicit Exchanges(int replicas) : replicas_(replicas) {}

  // All-reduces of float32 values. The oldest are sent first, while the device computes the rest.
  Values sum(const Values& values);
  Values mean(const Values& values);

  Values broadcast(const Values& values);

 private:
  Values exchange(const Values& values, Collective collective);
  void send(const Values& bucket, Collective collective);
  Values receive(const Values& like);

  int replicas_;
  Value token_;  // orders each call after the previous one
};

}  // namespace anygpu::distributed
