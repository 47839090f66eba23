#pragma once

#include <vector>

#include "caffe/net.h"

namespace anygpu::caffe {

// What a program does beside running a net. What it assigns to a statistic outranks the net's own.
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

  Program& program() { return program_; }

 private:
  Net& net_;
  Program program_;
};

}  // namespace anygpu::caffe
