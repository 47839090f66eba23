#pragma once

#include <vector>

#include "caffe/pass.h"
#include "caffe/solver/update_rules.h"
#include "caffe/weights.h"

namespace anygpu::caffe {

// Turns gradients into new weights, and owns what the update rule remembers between steps.
class Optimizer {
 public:
  Optimizer(const proto::SolverParameter& options, const Net& net, Arena& arena);

  // The parameters whose lr_mult is not zero.
  const std::vector<const Parameter*>& learned() const { return learned_; }

  // `gradients` has one sum over iter_size batches for each of learned().
  Work update(std::vector<Value> gradients) const;

  void stage_rate(Program& program, double rate, int iteration);

  // Each is one of the rule's tensors for all of learned().
  const std::vector<ParameterTensors>& history() const { return history_; }

  // What the last update subtracted. Kept only under snapshot_diff.
  const ParameterTensors& last_steps() const { return last_steps_; }

 private:
  ParameterTensors allocate_like_learned(Arena& arena, const std::string& name) const;
  Value regularized(const Parameter& parameter, const Value& gradient) const;

  const proto::SolverParameter& options_;
  const UpdateRule& rule_;
  std::vector<const Parameter*> learned_;
  std::vector<ParameterTensors> history_;
  ParameterTensors last_steps_;
  Feed rate_;
  std::optional<float> staged_rate_;
};

}  // namespace anygpu::caffe
