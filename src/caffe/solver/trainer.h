#pragma once

#include <memory>
#include <vector>

#include "caffe/recorder.h"
#include "caffe/solver/loss_window.h"
#include "caffe/solver/optimizer.h"

namespace anygpu::caffe {

// A training step on the device: one program, or with iter_size above 1, one that adds up gradients
// and one that applies them.
class Trainer {
 public:
  // The net has a loss. If it has replicas, a step needs a GradientReducer on duty. Where their
  // devices are unlike, each update ends with a copy of the leader's weights.
  Trainer(const proto::SolverParameter& options, Net& net, Workspace& workspace,
          bool are_devices_unlike = false);

  // Waits for nothing but the other replicas.
  void step(double rate, int iteration);

  // Frees the memory that steps need. There can be no more of them.
  void retire();

  const Optimizer& optimizer() const { return optimizer_; }
  LossWindow& losses() { return losses_; }

  // Of the latest batch. They are computed only if the solver has a `display`.
  std::vector<Output> outputs() const;

  // The program that runs the net.
  Program& program() { return pass_->program(); }

 private:
  Work update(const std::vector<Value>& gradients, const Value& loss) const;
  Work own_update(const std::vector<Value>& gradients, const Value& loss) const;
  std::vector<Assignment> learned_statistics() const;
  Work accumulate(std::vector<Value> gradients, Workspace& workspace);

  const proto::SolverParameter& options_;
  const Net& net_;
  bool are_devices_unlike_;
  Optimizer optimizer_;
  LossWindow losses_;
  Recorder outputs_;
  std::unique_ptr<Pass> pass_;
  std::unique_ptr<Program> separate_update_;
};

}  // namespace anygpu::caffe
