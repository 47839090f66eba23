#pragma once

#include "caffe/evaluation.h"
#include "caffe/pass.h"
#include "caffe/recorder.h"

namespace anygpu::caffe {

// Runs a net forward, and averages its loss and outputs on the device.
class Scorer {
 public:
  Scorer(Net& net, Workspace& workspace);

  // Over the net's next batches.
  Evaluation score(int batches);

  // Nothing if `goes_on`, which is asked after each batch, says no.
  std::optional<Evaluation> score(int batches, const std::function<bool()>& goes_on);

  Pass& pass() { return pass_; }

 private:
  const Net& net_;
  Recorder sums_;
  Pass pass_;
};

}  // namespace anygpu::caffe
