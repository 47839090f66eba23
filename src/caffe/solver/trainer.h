#pragma once

#include <memory>
#include <vector>

#include "caffe/net/pass.h"
#include "caffe/solver/loss_window.h"
#include "caffe/solver/optimizer.h"

namespace anygpu::caffe {

// A training step on the device: one graph, or with iter_size above 1, one that adds up gradients
// and one that applies them.
class Trainer {
 public:
  // The net must have a loss. With replicas, step() must run inside a GradientReducer::Scope. With
  // mixed devices, which may round differently, each update ends by broadcasting the leader's
  // weights.
  Trainer(const proto::SolverParameter& options, Net& net, Workspace& workspace,
          bool has_mixed_devices = false);

  // Waits for nothing but the other replicas.
  void step(double rate, int iteration);

  // Frees the graphs and their memory. step() must not be called afterwards.
  void release_graphs();

  const Optimizer& optimizer() const { return optimizer_; }
  LossWindow& losses() { return losses_; }

  // Of the latest batch. They are computed only if the solver has a `display`.
  std::vector<Output> outputs() const;

  // The graph that runs the net.
  BoundGraph& graph() { return pass_->graph(); }

 private:
  Work update(const std::vector<Value>& gradients, const Value& loss) const;
  Work own_update(const std::vector<Value>& gradients, const Value& loss) const;
  std::vector<Assignment> learned_statistics() const;
  Work accumulate(std::vector<Value> gradients, Workspace& workspace);

  const proto::SolverParameter& options_;
  const Net& net_;
  bool has_mixed_devices_;
  Optimizer optimizer_;
  LossWindow losses_;
  Recorder outputs_;
  std::unique_ptr<Pass> pass_;
  std::unique_ptr<BoundGraph> separate_update_;
};

}  // namespace anygpu::caffe
