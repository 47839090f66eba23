#pragma once

#include <vector>

#include "caffe/net/net.h"

namespace anygpu::caffe {

// Extra work for a pass. An assignment here overrides the net's own update of the same statistic.
struct Work {
  std::vector<Assignment> assignments;
  std::vector<Feed> feeds = {};
  std::vector<Tensor> reads = {};  // beside the net's own
};

// One program: a net's forward pass on its next batch, and any work that follows from it.
class Pass {
 public:
  Pass(Net& net, const Workspace& workspace, const Work& work);

  void run();

  BoundGraph& program() { return program_; }

 private:
  Net& net_;
  BoundGraph program_;
};

}  // namespace anygpu::caffe
