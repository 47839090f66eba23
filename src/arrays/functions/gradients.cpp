#include "arrays/functions/gradients.h"

#include "anygpu/creation.h"
#include "arrays/core/operation.h"
#include "arrays/core/trace.h"
#include "autodiff/branches.h"
#include "autodiff/checkpoint.h"
#include "autodiff/gradients.h"
#include "autodiff/residuals.h"

namespace ag {
namespace {

// The traced graph of one call, which reverse-mode differentiation walks backwards.
struct Recording {
  Recording(const Function& function, const Arrays& arguments) {
    Trace trace(Trace::Kind::gradient);
    Arrays traced;
    for (const Array& argument : arguments) {
      if (!is_inexact(argument.dtype())) {
        fail<TypeError>("only floats have a gradient, and an argument is {}", argument.dtype());
      }
      Operation operation({argument}, device_among(arguments));
      targets.push_back(alias_of(operation.value(argument)));
      trace.add_target(targets.back());
      traced.push_back(operation.result(targets.back()));
    }
    const Arrays results = function(traced);
    Operation operation(anygpu::concatenated(traced, results));
    device = Internals::device(operation.runner());
    outputs = operation.values(results);
  }

  // Results that are not floats are ignored.
  Values gradients(const Arrays& weights) const {
    if (weights.size() != outputs.size())
      fail("vjp: {} results need as many weights, not {}", outputs.size(), weights.size());
    const Trace trace(Trace::Kind::gradient);
    Operation operation(weights, device);
    Values weighted;
    Values factors;
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!is_inexact(outputs[i].dtype())) continue;
      weighted.push_back(outputs[i]);
      factors.push_back(anygpu::with_context("vjp", [&] {
        return broadcast_to(operation.value(weights[i], outputs[i].dtype()), outputs[i].shape());
      }));
    }
    return anygpu::vjp(weighted, factors, targets);
  }

  // The VJP is linear in its cotangents, so its own VJP is the JVP, which thus needs no rules. What
  // is computed from the values of the cotangents is dead code.
  Values derivatives(const Arrays& tangents) const {
    const Trace trace(Trace::Kind::gradient);
    Operation operation(tangents, device);
    Values directions;
    for (size_t i = 0; i < targets.size(); ++i) {
      directions.push_back(operation.value(tangents[i], targets[i].dtype()));
    }
    Values floats;
    Values cotangents;
    for (const Value& y : outputs) {
      if (!is_inexact(y.dtype())) continue;
      floats.push_back(y);
      cotangents.push_back(alias_of(zeros_like(y)));
    }
    const Values found =
        anygpu::vjp(anygpu::vjp(floats, cotangents, targets), directions, cotangents);
    Values all;
    auto next = found.begin();
    for (const Value& y : outputs) all.push_back(is_inexact(y.dtype()) ? *next++ : zeros_like(y));
    return all;
  }

  // The results must all be floats. Each cotangent gets a node that is newer than the targets.
  anygpu::BackwardGraph backward(const Values& cotangents) const {
    if (targets.empty()) fail("gradient: the function has no arguments");
    const Trace trace(Trace::Kind::gradient);
    const Operation operation({}, device);
    const Values own = anygpu::map_to_vector(cotangents, alias_of);
    return {targets.front(), own, anygpu::vjp(outputs, own, targets)};
  }

  Arrays finish(const Values& values) const { return Operation({}, device).finished(values); }

  Where device;
  Values targets;
  Values outputs;
};

}  // namespace

std::pair<Arrays, Function> vjp(const Function& function, const Arrays& arguments) {
  const Recording call(function, arguments);
  return {call.finish(call.outputs),
          [call](const Arrays& weights) { return call.finish(call.gradients(weights)); }};
}

std::pair<Arrays, Arrays> jvp(const Function& function, const Arrays& arguments,
                              const Arrays& tangents) {
  if (tangents.size() != arguments.size())
    fail("jvp: {} arguments need as many tangents, not {}", arguments.size(), tangents.size());
  for (size_t i = 0; i < tangents.size(); ++i) {
    if (tangents[i].shape() == arguments[i].shape()) continue;
    fail("jvp: an argument of shape {} has a tangent of shape {}", arguments[i].shape(),
         tangents[i].shape());
  }
  const Recording call(function, arguments);
  const Arrays all = call.finish(anygpu::concatenated(call.outputs, call.derivatives(tangents)));
  const auto cut = all.begin() + std::ssize(call.outputs);
  return {{all.begin(), cut}, {cut, all.end()}};
}

std::pair<Arrays, Arrays> forward_pass(const Function& function, const Arrays& arguments) {
  const Recording call(function, arguments);
  Operation operation({}, call.device);
  const auto placeholder = [](const Value& y) { return anygpu::input("cotangent", y.type()); };
  const Values residuals =
      call.backward(anygpu::map_to_vector(call.outputs, placeholder)).residuals();
  return {operation.results(call.outputs), operation.results(residuals)};
}

Arrays backward_pass(const Function& function, const Arrays& arguments, const Arrays& cotangents,
                     const Arrays& residuals) {
  const Recording call(function, arguments);
  Operation operation(anygpu::concatenated(cotangents, residuals), call.device);
  return operation.results(
      call.backward(operation.values(cotangents)).gradients_from(operation.values(residuals)));
}

std::pair<Arrays, Arrays> value_and_grad(const Function& function, const Arrays& arguments) {
  Recording call(function, arguments);
  Values all = call.outputs;
  if (all.empty() || all[0].size() != 1 || !is_float(all[0].dtype())) {
    fail<TypeError>("grad: the function must give one float, not {}; sum it, or use vjp",
                    all.empty() ? "nothing" : to_string(all[0].type()));
  }
  const auto count = std::ssize(all);
  call.outputs.resize(1);
  std::ranges::copy(call.gradients({ones({}, all[0].dtype(), call.device)}),
                    std::back_inserter(all));
  const Arrays arrays = call.finish(all);
  return {{arrays.begin(), arrays.begin() + count}, {arrays.begin() + count, arrays.end()}};
}

Function grad(ScalarFunction function) {
  return [function = std::move(function)](const Arrays& arguments) {
    return value_and_grad([&](const Arrays& x) { return Arrays{function(x)}; }, arguments).second;
  };
}

Array stop_gradient(const Array& x) {
  return apply({x}, [](const Values& v) { return stop_gradient(v[0]); });
}

Arrays checkpoint(const std::function<Arrays()>& function) {
  if (!Trace::is_active()) return function();
  const Value start = anygpu::full({}, 0);
  const Arrays results = function();
  Operation operation(results);
  return operation.results(anygpu::checkpoint(operation.values(results), start));
}

Array traced_alias(const Array& x) {
  if (!Trace::is_active() || Internals::of(x).is_weak) return x;
  return apply({x}, [](const Values& v) { return alias_of(v[0]); });
}

Arrays with_custom_gradient(const Arrays& results, const Arrays& arguments, Function rule) {
  if (!Trace::is_active()) return results;
  Operation operation(anygpu::concatenated(arguments, results));
  const Device device = Internals::device(operation.runner());
  const Values inputs = operation.values(arguments);
  Values barriers;
  for (const Array& x : arguments) barriers.push_back(Internals::of(x).cell->value());
  if (Trace::is_differentiated(operation.values(results), barriers)) {
    fail<TypeError>(
        "custom_gradient: the result depends on an array that is being differentiated, but that is "
        "no positional argument, so the rule cannot give its gradient. Pass it by position, or "
        "through stop_gradient");
  }
  const auto on_values = [device, inputs, rule = std::move(rule)](const Values& gradients) {
    const Lock unlocked(nullptr);  // the rule is the user's code
    const Arrays arrays = Operation({}, device).results(gradients);
    const Arrays given = rule(arrays);
    if (given.size() != inputs.size())
      fail("a custom gradient gives {} arrays for {} arguments", given.size(), inputs.size());
    Operation conversion(given, device);
    Values parts;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (given[i].ndim() > 0 && given[i].shape() != inputs[i].shape()) {
        fail("a custom gradient gives the shape {} for an argument of shape {}", given[i].shape(),
             inputs[i].shape());
      }
      const bool has_one = is_inexact(inputs[i].dtype());
      parts.push_back(
          has_one ? broadcast_to(conversion.value(given[i], inputs[i].dtype()), inputs[i].shape())
                  : Value());
    }
    return parts;
  };
  return operation.results(with_joint_gradient(operation.values(results), inputs, on_values));
}

}  // namespace ag
