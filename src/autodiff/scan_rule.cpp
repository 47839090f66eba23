// Backpropagation through time. The gradient of a scan is a scan in the other direction, whose
// carries are the gradients of the forward carries. It reads the forward scan's saved values as
// sequences.
#include <algorithm>
#include <stdexcept>

#include "autodiff/backward.h"
#include "graph/scan.h"
#include "ops/arrays.h"
#include "support/error.h"

namespace anygpu {
namespace {

// Cheap element-wise work is rematerialized in the backward step, and not saved.
bool is_worth_keeping(const Value& node) {
  const auto* map = node.as<op::Map>();
  return node.is<op::Product, op::Attention, op::Reduce>() ||
         (map != nullptr && row_of(map->op).costly);
}

// Looks through reshapes for a sum, and returns an empty Value if there is none.
Value sum_behind(Value term) {
  while (term.is<op::Reshape>()) term = Value(term.input(0));
  const auto* reduce = term.as<op::Reduce>();
  return reduce != nullptr && reduce->reduction == Reduction::sum ? term : Value();
}

// Concatenates the matrices of all steps along their rows.
Value all_rows(const Value& stack) {
  return reshape(stack, {stack.extent(0) * stack.extent(1), stack.extent(2)});
}

// The gradient of a captured value is a sum over the steps. Its matrix products (of weights) move
// out of the loop and become one long product. Its sums (of biases) move out too, if their terms
// are stacked anyway. All other terms accumulate in a carry.
struct CapturedSum {
  size_t parameter;
  Values products = {};
  Values sums = {};
  std::optional<size_t> carry = {};
};

class BackwardScan {
 public:
  explicit BackwardScan(const Value& result)
      : forward_{result.as<op::Scan>()->loop, result.inputs()}, loop_(*forward_.loop) {
    for (size_t i = 0; i < loop_.parameters.size(); ++i) {
      if (loop_.is_captured(i) && loop_.parameters[i] != forward_.inputs[i]) {
        throw std::logic_error("a rewritten scan has no gradients");
      }
    }
  }

  void add_gradient(const op::Scan& result, const Value& gradient) {
    if (loop_.guarded) fail("gradient: a compiled while_loop has none; use scan, or leave jit out");
    const Value& source = loop_.source_of(result);
    sources_.push_back(source);
    if (!result.stacked) return last_.add(source, gradient);
    slices_.push_back({input("gradient", source.type()), gradient});
    step_.add(source, slices_.back().parameter);
  }

  Values gradients() && {
    if (sources_.empty()) return {};
    std::set<size_t> needed = loop_.parameters_for(sources_);
    std::erase_if(needed, [&](size_t i) { return !is_inexact(loop_.parameters[i].dtype()); });
    differentiate_step(needed);
    const LoopCall backward = call();

    Values parts(loop_.parameters.size());
    size_t carry = 0;
    for (const size_t i : needed) {
      const Value gradient = step_.of(loop_.parameters[i]);
      if (loop_.is_carry(i)) parts[i] = backward.last(carry++);
      if (loop_.is_slice(i) && gradient) parts[i] = backward.stacked(gradient);
    }
    for (const CapturedSum& sum : captured_) parts[sum.parameter] = total_of(sum, backward);
    return parts;
  }

 private:
  struct Binding {
    Value parameter;
    Value input;
  };

  void differentiate_step(const std::set<size_t>& needed) {
    Values targets;
    for (const size_t i : needed) {
      const Value& parameter = targets.emplace_back(loop_.parameters[i]);
      if (!loop_.is_carry(i)) continue;
      const Value last = last_.of(parameter);
      carries_.push_back(
          {input("gradient", parameter.type()), last ? last : zeros_like(parameter)});
      step_.add(loop_.next[i], carries_.back().parameter);
      sources_.push_back(loop_.next[i]);
    }
    step_.propagate(loop_.nodes_for(sources_), targets);

    for (const size_t i : needed) {
      const Value gradient = step_.of(loop_.parameters[i]);
      if (loop_.is_carry(i)) {
        next_.push_back(gradient ? gradient : zeros_like(loop_.parameters[i]));
      } else if (gradient && loop_.is_slice(i)) {
        results_.push_back(gradient);
      } else if (gradient) {
        add_term(captured_.emplace_back(CapturedSum{i}), gradient);
      }
    }
  }

  void add_term(CapturedSum& sum, const Value& term) {
    if (term.op() == Op(op::Map{ScalarOp::add})) {
      for (const Value& part : term.inputs()) add_term(sum, part);
    } else if (is_matrix_product(term.is<op::Transpose>() ? term.input(0) : term)) {
      sum.products.push_back(term);
      results_.push_back(term);
    } else if (const Value inner = sum_behind(term);
               inner && std::ranges::count(results_, inner.input(0)) > 0) {
      sum.sums.push_back(inner);
    } else {
      if (!sum.carry) {
        sum.carry = carries_.size();
        carries_.push_back({input("sum", term.type()), zeros_like(term)});
        next_.push_back(carries_.back().parameter);
      }
      next_[*sum.carry] = next_[*sum.carry] + term;
    }
  }

  // Saves every forward value that a rule might use. Dead code elimination drops the unused ones.
  LoopCall call() {
    const auto keep = [&](const Value& node) { slices_.push_back({node, forward_.stacked(node)}); };
    for (size_t i = 0; !loop_.is_captured(i); ++i) keep(loop_.parameters[i]);
    for (const Value& node : loop_.nodes_for(sources_)) {
      if (is_worth_keeping(node)) keep(node);
    }
    Loop backward{loop_.steps, !loop_.reverse, {}, next_, slices_.size()};
    Values inputs;
    for (const auto* bindings : {&carries_, &slices_}) {
      for (const Binding& binding : *bindings) {
        backward.parameters.push_back(binding.parameter);
        inputs.push_back(binding.input);
      }
    }
    return call_loop(std::move(backward), std::move(inputs), results_);
  }

  // Whether the backward step computes `node`, so that its inputs can be stacked.
  bool is_computed(const Value& node, const LoopCall& backward) const {
    return std::ranges::count(backward.loop->parameters, node) == 0;
  }

  Value summed_product(const Value& term, const LoopCall& backward) const {
    if (!is_computed(term, backward)) {
      return reshape(sum(backward.stacked(term), {0}), term.shape());
    }
    if (term.is<op::Transpose>()) return matrix_transpose(summed_product(term.input(0), backward));
    const Value& left = term.input(0);
    const Value columns = left.is<op::Transpose>() && is_computed(left, backward)
                              ? backward.stacked(left.input(0))
                              : matrix_transpose(backward.stacked(left));
    return matmul(matrix_transpose(all_rows(columns)), all_rows(backward.stacked(term.input(1))));
  }

  Value total_of(const CapturedSum& sum, const LoopCall& backward) const {
    Value all = sum.carry ? backward.last(*sum.carry) : Value();
    const auto add = [&](const Value& part) { all = all ? all + part : part; };
    for (const Value& product : sum.products) add(summed_product(product, backward));
    for (const Value& inner : sum.sums) {
      Axes axes = {0};
      for (const int axis : inner.as<op::Reduce>()->axes) axes.push_back(axis + 1);
      add(reshape(reduce(Reduction::sum, backward.stacked(inner.input(0)), axes),
                  loop_.parameters[sum.parameter].shape()));
    }
    return all;
  }

  LoopCall forward_;
  const Loop& loop_;
  Values sources_;     // the nodes of the forward step at which gradients enter
  GradientSums last_;  // of the last carries, by their parameters
  GradientSums step_;

  // The parts of the backward loop.
  std::vector<Binding> carries_;
  std::vector<Binding> slices_;
  Values next_;
  Values results_;
  std::vector<CapturedSum> captured_;
};

}  // namespace

Values scan_gradients(const Values& results, const GradientSums& sums) {
  BackwardScan backward(results.front());
  for (const Value& result : results) {
    if (const Value gradient = sums.of(result))
      backward.add_gradient(*result.as<op::Scan>(), gradient);
  }
  return std::move(backward).gradients();
}

}  // namespace anygpu
