#include "caffe/solver/update_rules.h"

#include <array>
#include <cmath>

#include "graph/operators.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu::caffe {
namespace {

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
