#include "graph/scan.h"

#include <algorithm>

#include "graph/batching.h"
#include "graph/checks.h"
#include "graph/operators.h"
#include "support/error.h"

namespace anygpu {
namespace {

Shape with_steps(int64_t steps, const Shape& shape) {
  return concatenated({steps}, shape);
}

Value stack_of(const LoopCall& call, const Value& node) {
  return {op::Scan{call.loop, std::make_shared<const Value>(node)},
          call.inputs,
          {with_steps(call.loop->steps, node.shape()), node.dtype()}};
}

// A step starts with the carry that the previous step left, so the stack is shifted by one step.
Value stack_of_carry(const LoopCall& call, size_t carry) {
  const Loop& loop = *call.loop;
  const Shape& shape = call.inputs[carry].shape();
  const Value first = reshape(call.inputs[carry], with_steps(1, shape));
  const Value later =
      slice(stack_of(call, loop.next[carry]), with_steps(loop.reverse ? 1 : 0, Shape(shape.size())),
            Shape(shape.size() + 1, 1), with_steps(loop.steps - 1, shape));
  return loop.reverse ? concat({later, first}, 0) : concat({first, later}, 0);
}

// The parameters, and the nodes on the way to `results` that depend on them.
std::set<Value> varying_nodes(const Loop& loop, const Values& results) {
  std::set<Value> varying(loop.parameters.begin(), loop.parameters.end());
  if (varying.empty()) return varying;
  const Value oldest = *varying.begin();
  const auto varies = [&](const Value& node) { return varying.contains(node); };
  const auto is_boundary = [&](const Value& node) { return node < oldest || varies(node); };
  for (const Value& node : topological_order(results, is_boundary)) {
    // A guarded step may never run, so nothing is hoisted out of it.
    const bool waits = loop.guarded && !node.is<op::Input>();
    if (waits || std::ranges::any_of(node.inputs(), varies)) varying.insert(node);
  }
  return varying;
}

int64_t step_count(const Values& sequences, std::optional<int64_t> steps) {
  for (const Value& sequence : sequences) {
    if (sequence.rank() == 0) fail("scan: a sequence needs an axis of steps, and is a scalar");
    if (!steps) steps = sequence.extent(0);
    if (sequence.extent(0) != steps) {
      fail("scan: the sequence {} does not have {} steps", sequence.shape(), *steps);
    }
  }
  if (!steps || *steps < 0) fail("scan: needs a sequence, or a number of steps from 0 up");
  return *steps;
}

void check_carries(std::string_view op, const Values& initial, const Values& next) {
  if (next.size() != initial.size()) {
    fail("{}: the step takes {} carries, and gives {}", op, initial.size(), next.size());
  }
  for (size_t i = 0; i < next.size(); ++i) {
    if (next[i].type() != initial[i].type()) {
      fail("{}: carry {} starts as {}, and the step makes it {}", op, i,
           to_string(initial[i].type()), to_string(next[i].type()));
    }
  }
}

Values carries_like(Values values) {
  for (Value& value : values) value = input("carry", value.type());
  return values;
}

Value as_guard(const Value& condition) {
  if (condition.dtype() != DType::boolean || condition.size() != 1) {
    fail("a condition must be one bool, not {}", to_string(condition.type()));
  }
  return reshape(condition, {});
}

// A loop whose step may contain checks. An extra carry takes each check's report out of the loop,
// where it becomes a check on every result.
class CheckedLoop {
 public:
  CheckedLoop(Loop loop, Values inputs, const Values& outputs = {}, const Values& repeated = {})
      : own_carries_(loop.next.size()) {
    std::set<Value> step = varying_nodes(loop, concatenated(outputs, loop.next));
    for (const Value& parameter : loop.parameters) step.erase(parameter);
    step.insert(repeated.begin(), repeated.end());
    const Values checks = checks_among({step.begin(), step.end()});
    for (const Value& check : checks) carry_report(check, loop, inputs);
    call_ = call_loop(std::move(loop), std::move(inputs), outputs, repeated);
    for (const Value& check : checks) {
      reports_.emplace_back(check.op(), call_.last(own_carries_ + reports_.size()));
    }
  }

  const LoopCall& call() const { return call_; }

  Value last(size_t carry) const { return with_checks(call_.last(carry)); }
  Value stacked(const Value& node) const { return with_checks(call_.stacked(node)); }

  Values results_after_guard() const {
    Values results;
    for (size_t i = 1; i < own_carries_; ++i) results.push_back(last(i));
    return results;
  }

 private:
  static void carry_report(const Value& check, Loop& loop, Values& inputs) {
    const Value report = report_of(check);
    const Value earlier = input("report", report.type());
    const auto place = std::ssize(loop.next);
    loop.parameters.insert(loop.parameters.begin() + place, earlier);
    inputs.insert(inputs.begin() + place, zeros_like(report));
    loop.next.push_back(where(equal(earlier, 0), report, earlier));
    // A failed check ends a while_loop, which might never end on wrong values.
    if (loop.guarded) loop.next[0] = logical_and(loop.next[0], equal(report, 0));
  }

  Value with_checks(Value x) const {
    for (const auto& [check, report] : reports_) x = Value(check, {x, report}, x.type());
    return x;
  }

  size_t own_carries_;
  LoopCall call_;
  std::vector<std::pair<Op, Value>> reports_;
};

// A product of the slices with weights does not depend on a carry. It is hoisted out of the loop as
// one large product for all steps, whose result becomes an extra sequence.
void hoist_products(Loop& loop, Values& inputs, const Values& results) {
  constexpr int64_t kMostHoistedElements = int64_t{1} << 27;
  if (loop.slice_count == 0) return;
  const auto carries = std::ssize(loop.next);
  Values slices(loop.parameters.begin() + carries, loop.parameters.end());
  Values sequences(inputs.begin() + carries, inputs.end());
  const std::set<Value> varying = varying_nodes(loop, results);
  const std::set<Value> carried = varying_nodes(
      {.parameters = {loop.parameters.begin(), loop.parameters.begin() + carries}}, results);
  const Value last_given = slices.back();
  for (const Value& node : varying) {
    if (carried.contains(node) || node <= last_given) continue;
    if (node.size() > kMostHoistedElements / loop.steps) return;  // later products may need it
    if (!is_matrix_product(node) || varying.contains(node.input(1))) continue;
    const std::optional<Values> rows = batched({node.input(0)}, slices, sequences);
    if (!rows) continue;
    const Value product =
        matmul(reshape(rows->front(), {loop.steps * node.extent(0), node.input(0).extent(1)}),
               node.input(1));
    inputs.push_back(
        sequences.emplace_back(reshape(product, with_steps(loop.steps, node.shape()))));
    loop.parameters.push_back(slices.emplace_back(node));
    ++loop.slice_count;
  }
}

}  // namespace

bool is_matrix_product(const Value& node) {
  const auto* product = node.as<op::Product>();
  return product != nullptr && product->kind == op::Product::Kind::matmul && node.rank() == 2;
}

Scanned scan(const ScanStep& step, const Values& initial, const Values& sequences,
             const ScanOptions& options) {
  const int64_t steps = step_count(sequences, options.steps);
  const Values carries = carries_like(initial);
  Values slices = sequences;
  for (Value& one : slices) {
    one = input("slice", {{one.shape().begin() + 1, one.shape().end()}, one.dtype()});
  }
  Scanned result = step(carries, slices);
  check_carries("scan", initial, result.carries);

  if (steps == 0) {
    for (Value& output : result.outputs) {
      output = full(with_steps(0, output.shape()), 0, output.dtype());
    }
    return {initial, result.outputs};
  }
  Loop loop{steps, options.reverse, concatenated(carries, slices), result.carries, slices.size()};
  Values inputs = concatenated(initial, sequences);
  hoist_products(loop, inputs, concatenated(result.carries, result.outputs));
  const CheckedLoop call(std::move(loop), std::move(inputs), result.outputs);
  for (size_t i = 0; i < carries.size(); ++i) result.carries[i] = call.last(i);
  for (Value& output : result.outputs) output = call.stacked(output);
  return result;
}

Values while_loop(const std::function<Value(const Values&)>& condition,
                  const std::function<Values(const Values&)>& step, const Values& initial) {
  const Values starts = concatenated({as_guard(condition(initial))}, initial);
  const Values carries = carries_like(starts);
  const Values next = step({carries.begin() + 1, carries.end()});
  check_carries("while_loop", initial, next);
  const Loop loop{.steps = INT64_MAX,
                  .parameters = carries,
                  .next = concatenated({as_guard(condition(next))}, next),
                  .guarded = true};
  return CheckedLoop(loop, starts).results_after_guard();
}

Branch only_if(const Value& condition, const std::function<Values()>& make,
               const Values& repeated) {
  Values starts = {as_guard(condition)};
  const Values guard = carries_like(starts);
  const Values results = make();
  for (const Value& result : results) starts.push_back(zeros_like(result));
  const Loop loop{.steps = 1,
                  .parameters = concatenated(guard, carries_like(results)),
                  .next = concatenated(guard, results),
                  .guarded = true};
  const CheckedLoop checked_loop(loop, starts, {}, repeated);
  const LoopCall& call = checked_loop.call();
  return {checked_loop.results_after_guard(),
          {call.inputs.begin() + std::ssize(call.loop->next), call.inputs.end()},
          call.loop->nodes_for(results)};
}

Values Loop::nodes_for(const Values& results) const {
  const std::set<Value> given(parameters.begin(), parameters.end());
  return topological_order(
      results, [&](const Value& node) { return given.contains(node) || node.size() == 0; });
}

std::set<size_t> Loop::parameters_for(Values results) const {
  std::set<size_t> needed;
  if (guarded) results.push_back(parameters[0]);
  while (!results.empty()) {
    std::set<Value> used(results.begin(), results.end());
    for (const Value& node : nodes_for(results)) {
      used.insert(node.inputs().begin(), node.inputs().end());
    }
    results.clear();
    for (size_t i = 0; i < parameters.size(); ++i) {
      if (!used.contains(parameters[i]) || parameters[i].size() == 0) continue;
      if (needed.insert(i).second && is_carry(i)) results.push_back(next[i]);
    }
  }
  return needed;
}

const Value& Loop::source_of(const op::Scan& result) const {
  return result.stacked ? *result.stacked : parameters[result.carry];
}

std::map<const Loop*, Values> step_results(const Values& nodes) {
  std::map<const Loop*, Values> results;
  for (const Value& node : nodes) {
    if (const auto* result = node.as<op::Scan>()) {
      const Loop& loop = *result->loop;
      results.try_emplace(&loop, loop.next).first->second.push_back(loop.source_of(*result));
    }
  }
  return results;
}

Value LoopCall::last(size_t carry) const {
  return {op::Scan{loop, nullptr, carry}, inputs, inputs[carry].type()};
}

Value LoopCall::stacked(const Value& node) const {
  const size_t parameter = std::ranges::find(loop->parameters, node) - loop->parameters.begin();
  if (loop->is_carry(parameter)) return stack_of_carry(*this, parameter);
  return loop->is_slice(parameter) ? inputs[parameter] : stack_of(*this, node);
}

LoopCall call_loop(Loop loop, Values inputs, Values results, const Values& repeated) {
  results = concatenated(std::move(results), loop.next);
  std::set<Value> varying = varying_nodes(loop, results);
  varying.insert(repeated.begin(), repeated.end());
  const std::set<Value> given(loop.parameters.begin(), loop.parameters.end());
  std::set<Value> captured;
  topological_order(results, [&](const Value& node) {
    if (given.contains(node)) return true;
    // These are cheaper to recompute than to load. One from before the loop is still captured,
    // because its gradient may be wanted.
    const bool is_free =
        node.is<op::Fill, op::Iota, op::Broadcast>() && !given.empty() && node > *given.begin();
    if (is_free || varying.contains(node)) return false;
    captured.insert(node);
    return true;
  });
  loop.parameters.insert(loop.parameters.end(), captured.begin(), captured.end());
  inputs.insert(inputs.end(), captured.begin(), captured.end());
  return {std::make_shared<const Loop>(std::move(loop)), std::move(inputs)};
}

}  // namespace anygpu
