#pragma once

#include "caffe/net/pass.h"
#include "caffe/run/evaluation.h"

namespace anygpu::caffe {

// Runs a net forward, and averages its loss and outputs on the device.
class NetEvaluator {
 public:
  NetEvaluator(Net& net, Workspace& workspace);

  // Averages over the net's next batches.
  Evaluation run(int batches, const std::function<void()>& after_batch = {});

 private:
  const Net& net_;
  Recorder sums_;
  Pass pass_;
};

}  // namespace anygpu::caffe
