// Values that all replicas of a graph share. Its plan needs a GradientReducer on duty.
#pragma once

#include "graph/scan.h"

namespace anygpu::distributed {

enum class Merge : uint8_t;

// Makes the exchanges of one graph. They run in this order on every device.
class Exchanges {
 public:
  explicit Exchanges(int replicas) : replicas_(replicas) {}

  // Of float32 values. The oldest travel first, while the device computes the others.
  Values sum(const Values& values);
  Values mean(const Values& values);

  Values leaders(const Values& values);

 private:
  Values exchange(const Values& values, Merge merge);
  void send(const Values& bucket, Merge merge);
  Values receive(const Values& like);

  int replicas_;
  Value token_;  // of the last call, which the next one waits for
};

}  // namespace anygpu::distributed
