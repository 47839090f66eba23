#include "graph/call.h"

#include <algorithm>

#include "graph/primitives.h"

namespace anygpu {

Values call(Callee callee, Values arguments) {
  // The compiler gives an empty tensor no memory to point at.
  for (Value& argument : arguments) {
    if (argument.size() == 0) argument = full({1}, 0, argument.dtype());
  }
  return call_results(std::make_shared<const Callee>(std::move(callee)), arguments);
}

Values call_results(const std::shared_ptr<const Callee>& callee, const Values& arguments) {
  Values results;
  for (size_t i = 0; i < callee->parameters.size(); ++i) {
    const Callee::Parameter& parameter = callee->parameters[i];
    if (parameter.is_result()) results.emplace_back(op::Call{callee, i}, arguments, parameter.type);
  }
  return results;
}

const Value& argument_for(const Value& result, size_t parameter) {
  const auto earlier = std::span(result.as<op::Call>()->callee->parameters).first(parameter);
  return result.input(parameter -
                      std::ranges::count(earlier, Callee::Role::write, &Callee::Parameter::role));
}

}  // namespace anygpu
