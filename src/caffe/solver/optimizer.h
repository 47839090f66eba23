#pragma once

#include <optional>
#include <vector>

#include "autodiff/loss_scaling.h"
#include "caffe/net/pass.h"
#include "caffe/net/weights.h"
#include "caffe/solver/update_rules.h"

namespace anygpu::caffe {

// Keeps a loss scale on the device, and applies it to a solver's steps.
class LossScaler {
 public:
  explicit LossScaler(Arena& arena);

  LossScale scale() const { return {factor_.value(), good_steps_.value()}; }

  const Tensor& factor_tensor() const { return factor_; }

  // Makes `update` depend on finite gradients, and adapt the scale.
  void guard(Work& update, const Unscaled& step) const;

  // Both wait for the device.
  float factor() const { return factor_.read()[0]; }
  int32_t good_steps() const { return good_steps_.read<int32_t>()[0]; }

  void restore(float factor, int32_t good_steps) const;

 private:
  Tensor factor_;
  Tensor good_steps_;
};

// Turns gradients into new weights, and owns what the update rule remembers between steps.
class Optimizer {
 public:
  Optimizer(const proto::SolverParameter& options, const Net& net, Workspace& workspace);

  // One for each parameter whose lr_mult is not zero. In fp16 they are scaled.
  std::vector<Value> gradients_of(const Value& loss) const;

  // Takes the gradients summed over iter_size batches. `steps` gets what each parameter loses.
  Work update(std::vector<Value> gradients, std::vector<Value>* steps = nullptr) const;

  void stage_rate(BoundGraph& graph, double rate, int iteration) const;

  // Each slot holds one history tensor for every learned parameter.
  const std::vector<ParameterTensors>& history() const { return history_; }

  // What the last update subtracted. Kept only under snapshot_diff.
  const ParameterTensors& last_steps() const { return last_steps_; }

  // Only in fp16.
  const std::optional<LossScaler>& loss_scaler() const { return loss_scaler_; }

 private:
  Work descend(std::vector<Value> gradients, std::vector<Value>* steps) const;
  ParameterTensors allocate_like_learned(Arena& arena, const std::string& name) const;
  Value regularized(const Parameter& parameter, const Value& gradient) const;

  const proto::SolverParameter& options_;
  const UpdateRule& rule_;
  std::vector<const Parameter*> learned_;
  std::vector<ParameterTensors> history_;
  ParameterTensors last_steps_;
  std::optional<LossScaler> loss_scaler_;
  Feed rate_;
};

}  // namespace anygpu::caffe
