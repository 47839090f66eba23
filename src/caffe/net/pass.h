#pragma once

#include <map>
#include <vector>

#include "caffe/io/model.h"
#include "caffe/net/net.h"

namespace anygpu::caffe {

// Extra work for a pass. An assignment here overrides the net's own update of the same statistic.
struct Work {
  std::vector<Assignment> assignments;
  std::vector<Feed> feeds = {};
  std::vector<Tensor> reads = {};  // beside the net's own
};

// One graph: a net's forward pass on its next batch, and any work that follows from it.
class Pass {
 public:
  Pass(Net& net, const Workspace& workspace, const Work& work);

  void run();

  BoundGraph& graph() { return graph_; }

 private:
  Net& net_;
  BoundGraph graph_;
};

// Keeps values of a pass on the device until the host wants them.
class Recorder {
 public:
  enum class Keep : uint8_t { latest, sum };

  Recorder(Arena& arena, Keep keep) : arena_(arena), keep_(keep) {}

  void record(const Value& value);
  void record(const std::vector<Blob>& blobs);

  // Returns the assignments that the pass must include.
  std::vector<Assignment> assignments() const;

  void clear() const;

  // Both wait for the device, and divide what it holds by `count`.
  std::vector<float> read(const Value& value, int count = 1) const;
  std::vector<Output> read(const std::vector<Blob>& blobs, int count = 1) const;

 private:
  Arena& arena_;
  Keep keep_;
  std::map<Value, Tensor> tensors_;
};

// Records the outputs and the loss.
Recorder results_of(const Net& net, Arena& arena, Recorder::Keep keep);

}  // namespace anygpu::caffe
