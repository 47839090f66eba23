#include "arrays/functions/tracing.h"

#include <algorithm>

#include "arrays/core/trace.h"

namespace ag {

// Plain floats keep their digits beside float64, and so do large ones,
// which may meet wide integers.
std::vector<DType> argument_dtypes(const Arrays& arguments) {
  const bool has_float64 = std::ranges::any_of(
      arguments, [](const Array& x) { return real_type(x.dtype()) == DType::float64; });
  const auto needs_digits = [&](const Array& x) {
    const auto number = number_of(x);
    return has_float64 || (number && std::abs(to_double(*number)) >= kLargestFloat32Integer / 2 &&
                           runner_of(arguments).info().has_float64);
  };
  std::vector<DType> dtypes;
  for (const Array& x : arguments) {
    const bool widens = Internals::of(x).is_weak && is_inexact(x.dtype()) && needs_digits(x);
    dtypes.push_back(widens ? promote_types(x.dtype(), DType::float64) : x.dtype());
  }
  return dtypes;
}

TracedCall::TracedCall(const Function& function, const Arrays& arguments, Captures& captures) {
  const Trace trace(Trace::Kind::compiled);
  const Captures::Scope scope(captures);
  const Where device = device_among(arguments);
  const std::vector<DType> dtypes = argument_dtypes(arguments);
  Arrays tracers;
  for (size_t i = 0; i < arguments.size(); ++i) {
    inputs.push_back(
        anygpu::input(fmt::format("argument {}", i), {arguments[i].shape(), dtypes[i]}));
    Internals::State state = Internals::of(Operation({}, device).result(inputs[i]));
    state.type = Internals::of(arguments[i]).type;
    state.is_weak = Internals::of(arguments[i]).is_weak;
    tracers.push_back(Internals::array(std::move(state)));
  }
  const Arrays results = function(tracers);

  Operation operation(results, arguments.empty() ? device : tracers[0].device());
  runner = &operation.runner();
  std::map<const Cell*, size_t> changed;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Cell* cell = Internals::of(tracers[i]).cell.get();
    if (cell->value() != inputs[i]) changed[cell] = assigned.emplace_back(i);
  }
  for (const Array& result : results) {
    const auto argument = changed.find(Internals::of(result).cell.get());
    const bool is_argument = argument != changed.end() && !Internals::of(result).view;
    returned.push_back(is_argument ? std::optional(argument->second) : std::nullopt);
    if (!is_argument) outputs.push_back(operation.value(result));
  }
  for (const size_t i : assigned) outputs.push_back(Internals::of(tracers[i]).cell->value());

  const std::set<Value> given(inputs.begin(), inputs.end());
  captured = topological_order(outputs);
  std::erase_if(captured, [&](const Value& node) {
    return !node.is<anygpu::op::Input>() || given.contains(node);
  });
}

ArrayGraph TracedCall::graph() const {
  Values all = inputs;
  all.insert(all.end(), captured.begin(), captured.end());
  ArrayGraph graph(all, outputs);
  for (size_t i = 0; i < assigned.size(); ++i) {
    graph.in_place[outputs.size() - assigned.size() + i] = assigned[i];
  }
  return graph;
}

}  // namespace ag
