#include "caffe/solver/optimizer.h"

#include "autodiff/gradients.h"
#include "graph/operators.h"
#include "ops/arrays.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

// Scales all gradients alike, so that their joint Euclidean norm is at most `limit`.
void clip(std::vector<Value>& gradients, double limit) {
  Value squares = full({}, 0);
  for (const Value& gradient : gradients) squares = squares + total(gradient * gradient);
  const Value norm = sqrt(squares);
  const Value factor = where(less(limit, norm), limit / norm, 1);
  for (Value& gradient : gradients) gradient = gradient * factor;
}

}  // namespace

LossScaler::LossScaler(Arena& arena)
    : factor_(arena.allocate("loss scale", {})),
      good_steps_(arena.allocate("good steps", {{}, DType::int32})) {
  restore(LossScale::kFirst, 0);
}

void LossScaler::guard(Work& update, const Unscaled& step) const {
  for (auto& [tensor, value] : update.assignments) {
    value = where(step.are_finite, value, tensor.value());
  }
  update.assignments.push_back({factor_, step.next.factor});
  update.assignments.push_back({good_steps_, step.next.good_steps});
}

void LossScaler::restore(float factor, int32_t good_steps) const {
  const bool is_valid = factor >= LossScale::kLeast && factor <= LossScale::kGreatest &&
                        good_steps >= 0 && good_steps < LossScale::kStepsToGrow;
  if (!is_valid) fail("its loss scale, {:g} for {} steps, is out of range", factor, good_steps);
  factor_.write(std::vector{factor});
  good_steps_.write(std::vector{good_steps});
}

Optimizer::Optimizer(const proto::SolverParameter& options, const Net& net, Workspace& workspace)
    : options_(options), rule_(find_update_rule(options.type())), rate_(input("rate", {})) {
  for (const auto& parameter : net.parameters) {
    if (parameter->is_learned()) learned_.push_back(parameter.get());
  }
  for (int i = 0; i < rule_.history_size; ++i) {
    history_.push_back(allocate_like_learned(workspace.arena, "history"));
  }
  if (options.snapshot_diff()) last_steps_ = allocate_like_learned(workspace.arena, "step");
  if (workspace.precision == Precision::fp16) loss_scaler_.emplace(workspace.arena);
}

std::vector<Value> Optimizer::gradients_of(const Value& loss) const {
  std::vector<Value> weights;
  weights.reserve(learned_.size());
  for (const Parameter* parameter : learned_) weights.push_back(parameter->tensor.value());
  return loss_scaler_ ? scaled_gradients(loss, weights, loss_scaler_->scale())
                      : gradients(loss, weights);
}

Work Optimizer::update(std::vector<Value> gradients, std::vector<Value>* steps) const {
  const OriginScope origin("update");
  if (!loss_scaler_) return descend(std::move(gradients), steps);
  const Unscaled step = unscale(std::move(gradients), loss_scaler_->scale());
  Work work = descend(step.gradients, steps);
  loss_scaler_->guard(work, step);
  return work;
}

Work Optimizer::descend(std::vector<Value> gradients, std::vector<Value>* steps) const {
  if (options_.clip_gradients() >= 0) clip(gradients, options_.clip_gradients());

  Work work = {{}, {rate_}};
  for (size_t i = 0; i < learned_.size(); ++i) {
    const Parameter* parameter = learned_[i];
    std::vector<Value> remembered;
    remembered.reserve(history_.size());
    for (const ParameterTensors& slot : history_) remembered.push_back(slot.at(parameter).value());
    const Update update = rule_.apply(options_, regularized(*parameter, gradients[i]),
                                      rate_ * parameter->lr_mult, remembered);

    work.assignments.push_back({parameter->tensor, parameter->tensor.value() - update.step});
    for (size_t slot = 0; slot < history_.size(); ++slot) {
      work.assignments.push_back({history_[slot].at(parameter), update.history[slot]});
    }
    if (!last_steps_.empty()) work.assignments.push_back({last_steps_.at(parameter), update.step});
    if (steps != nullptr) steps->push_back(update.step);
  }
  return work;
}

void Optimizer::stage_rate(BoundGraph& graph, double rate, int iteration) const {
  if (rule_.rate_correction != nullptr) rate *= rule_.rate_correction(options_, iteration);
  graph.set(rate_, static_cast<float>(rate));
}

ParameterTensors Optimizer::allocate_like_learned(Arena& arena, const std::string& name) const {
  ParameterTensors tensors;
  for (const Parameter* parameter : learned_) {
    tensors[parameter] = arena.allocate(name, parameter->tensor.type());
  }
  return tensors;
}

Value Optimizer::regularized(const Parameter& parameter, const Value& gradient) const {
  const int batches = options_.iter_size();
  Value mean = batches == 1 ? gradient : gradient * (1.0 / batches);
  const float decay = options_.weight_decay() * parameter.decay_mult;
  if (decay == 0) return mean;
  const Value& weights = parameter.tensor.value();
  return mean + (options_.regularization_type() == "L1" ? sign(weights) : weights) * decay;
}

}  // namespace anygpu::caffe
