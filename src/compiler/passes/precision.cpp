// Every reader of a value that is stored in 16 bits sees the rounded value. So it is stored only
// once, and results do not depend on which kernels are fused.
#include <algorithm>

#include "compiler/fusion/lowering.h"
#include "compiler/fusion/materialization.h"
#include "compiler/passes/passes.h"
#include "graph/primitives.h"
#include "graph/scan.h"

namespace anygpu {
namespace {

// Smaller tensors cost little, and often need their precision, as probabilities do.
constexpr int64_t kWorthRounding = int64_t{1} << 17;

// Whether each element of `node` is one of its first input's, unchanged.
bool selects(const Value& node) {
  const auto* reduce = node.as<op::Reduce>();
  return is_plain_view(node) || node.is<op::Windows>() ||
         (reduce != nullptr && reduce->reduction != Reduction::sum);
}

bool is_lowered(const Value& node) {
  const auto* product = node.as<op::Product>();
  return product != nullptr && product->precision == Precision::fp32;
}

bool is_float32_attention(const Value& node) {
  return node.is<op::Attention>() && node.input(0).dtype() == DType::float32;
}

bool multiplies(const Value& node) {
  return node.is<op::Product, op::Attention>();
}

bool is_filter_gradient(const Value& node) {
  const auto* product = node.as<op::Product>();
  return product != nullptr && product->kind == op::Product::Kind::filter_gradient;
}

// Chooses the values that are rounded.
class Rounding {
 public:
  Rounding(const Values& outputs, const Target& target) {
    const Values nodes = topological_order(outputs);
    std::set<Value> stored = choose_materialized(outputs, target);
    for (const Value& output : outputs) stored.erase(output);
    const std::set<Value> activations = between_products(nodes);
    for (const Value& node : nodes) {
      if (is_lowered(node)) {
        for (const Value& operand : node.inputs()) round(operand);
      }
      for (size_t i = 0; is_float32_attention(node) && i < node.inputs().size(); ++i) {
        if (AttentionInputs::is_matrix(i)) round(node.input(i));
      }
      const bool is_large = node.is<op::Product>() || node.size() >= kWorthRounding;
      if (is_large && stored.contains(node) && activations.contains(node)) round(node);
    }
  }

  bool applies_to(const Value& node) const { return rounded_.contains(node); }

 private:
  // Finds the activations and their gradients. Statistics, losses and updates are left out, because
  // they are sums of those or lead to no other product.
  static std::set<Value> between_products(const Values& nodes) {
    std::set<Value> after;
    for (const Value& node : nodes) {
      const auto carries = [&](const Value& input) { return after.contains(input); };
      const bool is_summary = is_anchor(node) && node.size() < kWorthRounding;
      const bool goes_on = !is_summary && std::ranges::any_of(node.inputs(), carries);
      if (multiplies(node) ? !is_filter_gradient(node) : goes_on) after.insert(node);
    }
    std::set<Value> before;
    std::set<Value> between;
    for (size_t position = nodes.size(); position-- > 0;) {
      const Value& node = nodes[position];
      if (!multiplies(node) && !before.contains(node)) continue;
      before.insert(node.inputs().begin(), node.inputs().end());
      if (after.contains(node) && before.contains(node)) between.insert(node);
    }
    return between;
  }

  // A rounded maximum would equal none of its unrounded candidates, so those are rounded too. The
  // caller's tensors are rounded only where a product reads them.
  void round(Value node) {
    Values chain;
    for (; selects(node); node = Value(node.input(0))) {
      if (node.is<op::Reduce>()) chain.push_back(node);
    }
    if (node.dtype() != DType::float32 || node.is<op::Input, op::Attention>()) return;
    rounded_.insert(node);
    rounded_.insert(chain.begin(), chain.end());
  }

  std::set<Value> rounded_;
};

// Moves the cast before any views, where it may cancel the widening of a 16-bit value.
Value narrowed(const Value& x, DType dtype) {
  if (is_plain_view(x)) {
    return {x.op(), {narrowed(x.input(0), dtype)}, {x.shape(), dtype}};
  }
  const bool is_widened = is_cast(x) && x.input(0).dtype() == dtype;
  return is_widened ? x.input(0) : cast(x, dtype);
}

// Attention on 16-bit matrices rounds its own results, apart from its statistics.
Value narrowed_attention(const Value& node, Values inputs, DType dtype) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (AttentionInputs::is_matrix(i)) inputs[i] = narrowed(inputs[i], dtype);
  }
  const AttentionInputs narrow = AttentionInputs::of(node.with_inputs(std::move(inputs)));
  return cast(attention(*node.as<op::Attention>(), narrow), DType::float32);
}

// The type that x had before a cast, looking through views.
DType dtype_before_widening(Value x) {
  while (is_plain_view(x)) x = Value(x.input(0));
  return is_cast(x) ? x.input(0).dtype() : x.dtype();
}

// For each loop, the nodes of its step that something other than a product reads.
std::map<const Loop*, std::set<Value>> read_exactly(const Values& outputs) {
  std::map<const Loop*, std::set<Value>> all;
  for (const auto& [loop, results] : step_results(topological_order(outputs))) {
    std::set<Value>& exact = all[loop] = {results.begin(), results.end()};
    const Values nodes = loop->nodes_for(results);
    for (size_t position = nodes.size(); position-- > 0;) {
      const Value& node = nodes[position];
      if (is_lowered(node) || (is_plain_view(node) && !exact.contains(node))) continue;
      exact.insert(node.inputs().begin(), node.inputs().end());
    }
  }
  return all;
}

}  // namespace

Values narrow_products(const Values& outputs) {
  return revise(outputs, [](const Value& node) -> Value {
    if (!is_lowered(node)) return node;
    const DType dtype = dtype_before_widening(node.input(0));
    if (!is_16_bit_float(dtype) || dtype_before_widening(node.input(1)) != dtype) return node;
    op::Product op = *node.as<op::Product>();
    op.precision = dtype == DType::float16 ? Precision::fp16 : Precision::bf16;
    return {op, {narrowed(node.input(0), dtype), narrowed(node.input(1), dtype)}, node.type()};
  });
}

Values lower_precision(const Values& outputs, const Target& target, Precision precision) {
  const DType dtype = storage_of(precision);
  const Rounding rounding(dtype == DType::float32 ? Values{} : outputs, target);
  const auto exact = read_exactly(outputs);
  return rewrite(outputs, [&](const Value& old, Values inputs) {
    if (is_float32_attention(old)) return narrowed_attention(old, std::move(inputs), dtype);
    Op op = old.op();
    if (const auto* result = old.as<op::Scan>()) {
      // A loop's weights are narrowed once, and not in every step.
      const Loop& loop = *result->loop;
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (loop.is_captured(i) && !exact.at(&loop).contains(loop.parameters[i])) {
          inputs[i] = cast(inputs[i], dtype);
        }
      }
    }
    if (is_lowered(old)) {
      std::get<op::Product>(op).precision = precision;
      for (Value& operand : inputs) operand = narrowed(operand, dtype);
    }
    const Value node(op, std::move(inputs), old.type());
    return rounding.applies_to(old) ? cast(cast(node, dtype), DType::float32) : node;
  });
}

}  // namespace anygpu
