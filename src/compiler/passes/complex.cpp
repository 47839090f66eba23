#include "graph/complex.h"

#include <algorithm>

#include "compiler/passes/passes.h"
#include "graph/primitives.h"
#include "support/error.h"

namespace anygpu {
namespace {

bool has_complex_type(const Value& x) {
  return is_complex(x.dtype());
}

// Its complex inputs are op::Complex nodes, and so is the result if that is complex.
Value lowered(const Value& node, Values inputs) {
  if (node.is<op::Scan>() && has_complex_type(node)) {
    fail(
        "scan: a checkpoint or a custom gradient in the step reads a complex array from outside. "
        "Make that array from its real() and imag() within the step");
  }
  if (std::ranges::none_of(inputs, has_complex_type)) return node.with_inputs(std::move(inputs));
  if (node.is<op::RealPart>()) return real_part(inputs[0]);
  if (node.is<op::ImaginaryPart>()) return imaginary_part(inputs[0]);
  if (node.is<op::CustomGradient, op::Check>()) return inputs[0];
  if (node.is<op::Reshape, op::Barrier>()) {
    return by_parts(inputs[0], [&](const Value& part) {
      return Value(node.op(), {part}, {node.shape(), part.dtype()});
    });
  }
  // A loop's step is lowered when it is planned.
  if (node.is<op::Scan>()) return node.with_inputs(with_pairs(inputs));
  fail("{}: takes no complex numbers. Take real() and imag() first", name_of(node.op()));
}

}  // namespace

Values lower_complex(const Values& outputs, std::map<Value, Value>& inputs) {
  const auto pairs_for = [&](const Value& x) {
    const TensorType type{concatenated(x.shape(), {2}), real_type(x.dtype())};
    const auto [entry, is_new] = inputs.try_emplace(x);
    if (is_new) entry->second = input(x.as<op::Input>()->name, type);
    return entry->second;
  };
  const auto is_complex_input = [](const Value& x) {
    return x.is<op::Input>() && has_complex_type(x);
  };
  const Values results = rewrite(outputs, [&](const Value& node, Values operands) {
    for (Value& x : operands) {
      if (is_complex_input(x)) x = from_pairs(pairs_for(x));
    }
    return lowered(node, std::move(operands));
  });
  return map_to_vector(
      results, [&](const Value& x) { return is_complex_input(x) ? pairs_for(x) : as_pairs(x); });
}

}  // namespace anygpu
