#include "caffe/solver/update_rules.h"

#include <array>
#include <cmath>

#include "graph/operators.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu::caffe {
namespace {

int stepsize_of(const proto::SolverParameter& options) {
  if (options.stepsize() < 1) {
    fail("lr_policy \"{}\" needs a stepsize of at least 1", options.lr_policy());
  }
  return options.stepsize();
}

double decay(const proto::SolverParameter& options, Progress& progress) {
  const std::string& policy = options.lr_policy();
  const double gamma = options.gamma();
  const double power = options.power();
  const double iteration = progress.iteration;
  int& steps = progress.rate_steps;
  if (policy == "fixed") return 1;
  if (policy == "exp") return std::pow(gamma, iteration);
  if (policy == "inv") return std::pow(1 + gamma * iteration, -power);
  if (policy == "poly") return std::pow(1 - iteration / options.max_iter(), power);
  if (policy == "sigmoid") return 1 / (1 + std::exp(-gamma * (iteration - options.stepsize())));
  if (policy == "step") {
    steps = progress.iteration / stepsize_of(options);
    return std::pow(gamma, steps);
  }
  if (policy == "multistep") {
    if (steps < options.stepvalue_size() && iteration >= options.stepvalue(steps)) ++steps;
    return std::pow(gamma, steps);
  }
  fail("lr_policy must be fixed, step, multistep, exp, inv, poly or sigmoid, not \"{}\"", policy);
}

using Options = proto::SolverParameter;
using History = std::vector<Value>;

Value moving_average(const Value& average, const Value& sample, double kept) {
  return average * kept + sample * (1 - kept);
}

Update sgd(const Options& o, const Value& gradient, const Value& rate, const History& history) {
  const Value velocity = history[0] * o.momentum() + gradient * rate;
  return {velocity, {velocity}};
}

Update nesterov(const Options& o, const Value& gradient, const Value& rate,
                const History& history) {
  const Value velocity = sgd(o, gradient, rate, history).step;
  return {velocity * (1 + o.momentum()) - history[0] * o.momentum(), {velocity}};
}

Update adagrad(const Options& o, const Value& gradient, const Value& rate, const History& history) {
  const Value squares = history[0] + gradient * gradient;
  return {rate * gradient / (sqrt(squares) + o.delta()), {squares}};
}

Update rmsprop(const Options& o, const Value& gradient, const Value& rate, const History& history) {
  const Value squares = moving_average(history[0], gradient * gradient, o.rms_decay());
  return {rate * gradient / (sqrt(squares) + o.delta()), {squares}};
}

Update adadelta(const Options& o, const Value& gradient, const Value& rate,
                const History& history) {
  const Value squares = moving_average(history[0], gradient * gradient, o.momentum());
  const Value change = gradient * sqrt((history[1] + o.delta()) / (squares + o.delta()));
  return {rate * change, {squares, moving_average(history[1], change * change, o.momentum())}};
}

Update adam(const Options& o, const Value& gradient, const Value& rate, const History& history) {
  const Value mean = moving_average(history[0], gradient, o.momentum());
  const Value squares = moving_average(history[1], gradient * gradient, o.momentum2());
  return {rate * mean / (sqrt(squares) + o.delta()), {mean, squares}};
}

// Makes up for averages that start at zero.
double adam_correction(const Options& o, int iteration) {
  const double steps = iteration + 1.0;
  return std::sqrt(1 - std::pow(o.momentum2(), steps)) / (1 - std::pow(o.momentum(), steps));
}

constexpr auto kRules = std::to_array<UpdateRule>({
    {"SGD", 1, true, sgd},
    {"Nesterov", 1, true, nesterov},
    {"AdaGrad", 1, false, adagrad},
    {"RMSProp", 1, false, rmsprop},
    {"AdaDelta", 2, true, adadelta},
    {"Adam", 2, true, adam, adam_correction},
});

}  // namespace

double learning_rate(const proto::SolverParameter& options, Progress& progress) {
  return options.base_lr() * decay(options, progress);
}

const UpdateRule& find_update_rule(std::string_view type) {
  std::vector<std::string> names;
  for (const UpdateRule& rule : kRules) {
    // The older `solver_type` field has the same names in capitals.
    if (lowercase(rule.name) == lowercase(type)) return rule;
    names.emplace_back(rule.name);
  }
  fail("unknown solver type \"{}\"; use one of {}", type, join(names, ", "));
}

}  // namespace anygpu::caffe
