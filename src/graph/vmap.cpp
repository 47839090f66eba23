#include "graph/vmap.h"

#include <algorithm>
#include <map>

#include "graph/attention.h"
#include "graph/batching.h"
#include "graph/call.h"
#include "graph/operators.h"
#include "graph/scan.h"
#include "support/error.h"

namespace anygpu {
namespace {

Shape example_shape(const Value& batch) {
  return {batch.shape().begin() + 1, batch.shape().end()};
}

// The order of axes that moves the first one to `axis`.
Axes first_axis_to(int axis, int rank) {
  Axes order = all_axes(rank);
  std::rotate(order.begin(), order.begin() + 1, order.begin() + axis + 1);
  return order;
}

// Lays the examples end to end along their `axis`.
Value fold_batch(const Value& batch, int axis) {
  Shape shape = example_shape(batch);
  shape[axis] *= batch.extent(0);
  return reshape(transpose(batch, first_axis_to(axis, batch.rank())), shape);
}

// The inverse of fold_batch(), for `count` examples of the given shape.
Value unfold_batch(const Value& folded, int axis, int64_t count, Shape shape) {
  shape.insert(shape.begin() + axis, count);
  return transpose(reshape(folded, shape), inverse(first_axis_to(axis, folded.rank() + 1)));
}

// One number for each example, in a shape that broadcasts against `batch`.
Value per_example(const Value& vector, const Value& batch) {
  return reshape(vector, concatenated({vector.size()}, Shape(batch.rank() - 1, 1)));
}

Value any_example(const Value& conditions) {
  const Value flags = cast(conditions, DType::int32);
  return reshape(not_equal(reduce(Reduction::max, flags, {0}), 0), {});
}

// A function on the host that takes a whole batch in one visit.
Callee batched_callee(Callee callee, int64_t count) {
  for (Callee::Parameter& parameter : callee.parameters) {
    parameter.type.shape = concatenated({count}, parameter.type.shape);
  }
  using Memory = std::vector<std::span<std::byte>>;
  callee.on_host = [one = callee.on_host, count](const Memory& memory) {
    for (int64_t example = 0; example < count; ++example) {
      one(map_to_vector(memory, [&](std::span<std::byte> all) {
        const size_t size = all.size() / count;
        return all.subspan(example * size, size);
      }));
    }
  };
  return callee;
}

// Maps the nodes of one example's graph to those of the batch. A copy goes on independently.
class Batcher {
 public:
  explicit Batcher(int64_t count) : count_(count) {}

  void bind(const Value& example, const Value& batch) {
    oldest_ = std::min(oldest_, example.id());
    newest_[example] = batch;
  }

  // Batches every node on the way to `results` that depends on a bound one.
  void visit(const Values& results) {
    const Values nodes = topological_order(
        results, [&](const Value& x) { return x.id() < oldest_ || find(x) != nullptr; });
    for (const Value& node : nodes) {
      if (find(node) != nullptr) continue;  // as a result of a loop or a call
      const OriginScope origin(node.origin());
      if (std::ranges::none_of(node.inputs(), [&](const Value& x) { return varies(x); })) {
        newest_[node] = {};
      } else if (node.is<op::Scan>()) {
        visit_loop(siblings<op::Scan>(node, nodes, &op::Scan::loop));
      } else if (node.is<op::Call>()) {
        visit_call(siblings<op::Call>(node, nodes, &op::Call::callee));
      } else {
        const Value batch = batch_node(node);
        newest_[node] = batch;
      }
    }
  }

  bool varies(const Value& node) const {
    const Value* batch = find(node);
    return batch != nullptr && *batch;
  }

  // The values of a visited node for all examples.
  Value batch_of(const Value& node) const {
    return varies(node) ? *find(node) : repeated(node, count_);
  }

 private:
  using Batches = std::map<Value, Value>;  // empty for a node that does not vary

  // Gradient rules keep a copy of the batcher. Copies share the layers, which hold only nodes that
  // are older than the copy, so that no node keeps itself alive.
  struct Layer {
    Batches batches;
    std::shared_ptr<const Layer> earlier;
  };

  Batcher snapshot() {
    layers_ = std::make_shared<const Layer>(Layer{std::exchange(newest_, {}), layers_});
    return *this;
  }

  const Value* find(const Value& node) const {
    if (const auto found = newest_.find(node); found != newest_.end()) return &found->second;
    for (const Layer* layer = layers_.get(); layer != nullptr; layer = layer->earlier.get()) {
      const auto found = layer->batches.find(node);
      if (found != layer->batches.end()) return &found->second;
    }
    return nullptr;
  }

  Values batches_of(const Values& nodes) const {
    return map_to_vector(nodes, [&](const Value& x) { return batch_of(x); });
  }

  TensorType batch_type(const Value& node) const {
    return {concatenated({count_}, node.shape()), node.dtype()};
  }

  // The results among `nodes` that are computed together with `node`.
  template <typename Kind>
  static Values siblings(const Value& node, Values nodes, auto Kind::*owner) {
    std::erase_if(nodes, [&](const Value& other) {
      return !other.is<Kind>() || other.as<Kind>()->*owner != node.as<Kind>()->*owner ||
             other.inputs() != node.inputs();
    });
    return nodes;
  }

  Value batch_node(const Value& node) {
    if (node.is<op::Product>()) return batch_product(node);
    if (node.is<op::Gather>() && !varies(node.input(0))) return batch_lookup(node);
    if (node.is<op::Scatter>()) return batch_scatter(node);
    if (node.is<op::Attention>()) return batch_attention(node);
    if (node.is<op::CustomGradient>()) return batch_custom_gradient(node);
    if (node.is<op::RadixHistogram>()) return folded(node, node.op(), {fold(node.input(0), 0)}, 0);
    if (!takes_batch_axis(node) && !node.is<op::Complex, op::RealPart, op::ImaginaryPart>()) {
      fail("vmap: {} cannot be vectorized", name_of(node.op()));
    }
    return with_batch(node);
  }

  Value with_batch(const Value& node) const {
    return {with_batch_axis(node.op()), batches_of(node.inputs()), batch_type(node)};
  }

  Value fold(const Value& node, int axis) const { return fold_batch(batch_of(node), axis); }

  // The batch of `node`, by an op whose result has the examples end to end along `axis`.
  Value folded(const Value& node, Op op, Values inputs, int axis) const {
    TensorType type = node.type();
    type.shape[axis] *= count_;
    return unfold_batch({std::move(op), std::move(inputs), type}, axis, count_, node.shape());
  }

  // An operand that all examples share is not repeated, so its gradient is one product too.
  Value batch_product(const Value& node) const {
    op::Product product = *node.as<op::Product>();
    const Value& a = node.input(0);
    const Value& b = node.input(1);
    const int last = node.rank() - 1;
    if (product.kind == op::Product::Kind::matmul) {
      if (!varies(b)) return folded(node, product, {fold(a, last - 1), b}, last - 1);
      return varies(a) ? with_batch(node) : folded(node, product, {a, fold(b, last)}, last);
    }
    if (product.kind != op::Product::Kind::filter_gradient && !varies(b)) {
      return folded(node, product, {fold(a, 0), b}, 0);
    }
    product.groups *= count_;  // each example's filters get groups of their own
    return folded(node, product, {fold(a, last), fold(b, last)}, last);
  }

  // A gather from a shared table. Indices that were broadcast stay so, which the gradient exploits.
  Value batch_lookup(const Value& node) const {
    const int axis = node.as<op::Gather>()->axis;
    const Value& given = node.input(1);
    const bool is_shared = given.is<op::Broadcast>() && varies(given.input(0)) &&
                           given.input(0).extent(axis) == given.extent(axis);
    const Value picked =
        gather(node.input(0), fold(is_shared ? given.input(0) : given, axis), axis);
    return unfold_batch(picked, axis, count_, node.shape());
  }

  Value batch_scatter(const Value& node) const {
    Values inputs = batches_of(node.inputs());
    const Value own = inputs[0];
    const auto size = static_cast<double>(node.size());
    const Value starts = per_example(iota({count_}, 0), own) * size;
    inputs[0] = where(logical_and(less_equal(0, own), less(own, size)), own + starts, -1);
    return {node.op(), inputs, batch_type(node)};
  }

  Value batch_attention(const Value& node) const {
    Values inputs = node.inputs();
    for (size_t i = 0; i < inputs.size(); ++i) {
      Value& x = inputs[i];
      const bool broadcasts = AttentionInputs::is_mask(i) && (x.rank() == 0 || x.extent(0) == 1);
      if (broadcasts && !varies(x)) continue;
      Shape shape = batch_type(x).shape;
      shape[1] = node.extent(0);
      x = fold_batch(broadcast_to(batch_of(x), shape), 0);
    }
    return folded(node, node.op(), inputs, 0);
  }

  // The rule knows only the nodes of one example. So it runs on those, and is then batched too.
  Value batch_custom_gradient(const Value& node) {
    const auto& own_rule = node.as<op::CustomGradient>()->rule;
    if (!own_rule) return stop_gradient(batch_of(node.input(0)));
    const Value result = batch_of(node.input(0));
    Values arguments(node.inputs().begin() + 1, node.inputs().end());
    for (Value& x : arguments) x = varies(x) ? batch_of(x) : x;
    const auto rule = [before = snapshot(), own_rule, inputs = node.inputs()](const Value& gradient,
                                                                              const Values&) {
      return Batcher(before).batch_rule(*own_rule, inputs, gradient);
    };
    return with_gradient(result, arguments, rule);
  }

  Values batch_rule(const GradientRule& rule, const Values& inputs, const Value& gradient) {
    const Value example = input("gradient", inputs[0].type());
    bind(example, gradient);
    Values parts = rule(example, inputs);
    Values given = parts;
    std::erase(given, Value());
    visit(given);
    for (size_t i = 0; i < parts.size() && i + 1 < inputs.size(); ++i) {
      if (!parts[i]) continue;
      const Value batch = batch_of(parts[i]);
      parts[i] = varies(inputs[i + 1])
                     ? batch
                     : reshape(reduce(Reduction::sum, batch, {0}), parts[i].shape());
    }
    return parts;
  }

  void visit_call(const Values& results) {
    const auto& callee = results[0].as<op::Call>()->callee;
    const Values& arguments = results[0].inputs();
    const Values all = callee->on_host
                           ? call(batched_callee(*callee, count_), batches_of(arguments))
                           : call_in_turn(callee, arguments);
    for (const Value& result : results) {
      const auto earlier = std::span(callee->parameters).first(result.as<op::Call>()->parameter);
      newest_[result] = all[std::ranges::count_if(earlier, &Callee::Parameter::is_result)];
    }
  }

  // A user's kernel is opaque, so it is launched for each example.
  Values call_in_turn(const std::shared_ptr<const Callee>& callee, const Values& arguments) const {
    Values varying = arguments;
    std::erase_if(varying, [&](const Value& x) { return !varies(x); });
    const auto step = [&](const Values& /*carries*/, const Values& slices) {
      Values own = arguments;
      auto next = slices.begin();
      for (Value& x : own) x = varies(x) ? *next++ : x;
      return Scanned{{}, call_results(callee, own)};
    };
    return scan(step, {}, batches_of(varying)).outputs;
  }

  // Whether a parameter of a loop differs between examples, in the first step or in a later one.
  bool parameter_varies(const Loop& loop, const Values& inputs, size_t i) const {
    if (varies(inputs[i])) return true;
    if (loop.is_captured(i)) return loop.parameters[i] != inputs[i];  // it needs a binding
    if (loop.is_slice(i)) return false;
    return loop.guarded || std::ranges::any_of(loop.parameters_for({loop.parameters[i]}),
                                               [&](size_t k) { return varies(inputs[k]); });
  }

  // Makes one loop whose step is batched. Parameters that do not vary keep their nodes.
  void visit_loop(const Values& results) {
    const Loop& loop = *results[0].as<op::Scan>()->loop;
    const Values& inputs = results[0].inputs();
    Batcher step = snapshot();
    Loop batched{loop.steps, loop.reverse, {}, {}, loop.slice_count, loop.guarded};
    Values starts;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Value& parameter = loop.parameters[i];
      if (!parameter_varies(loop, inputs, i)) {
        step.newest_[parameter] = {};
        if (loop.is_captured(i)) continue;
        batched.parameters.push_back(parameter);
        starts.push_back(inputs[i]);
      } else if (loop.is_captured(i)) {
        step.bind(parameter, batch_of(inputs[i]));
      } else {
        step.bind(parameter,
                  batched.parameters.emplace_back(input("batch", batch_type(parameter))));
        const Value all = batch_of(inputs[i]);
        starts.push_back(loop.is_slice(i) ? transpose(all, first_axis_to(1, all.rank())) : all);
      }
    }

    Values stacked;
    for (const Value& result : results) {
      if (const auto& node = result.as<op::Scan>()->stacked) stacked.push_back(*node);
    }
    step.visit(concatenated(loop.next, stacked));
    for (size_t i = 0; i < loop.next.size(); ++i) {
      const bool is_batched = step.varies(loop.parameters[i]);
      batched.next.push_back(is_batched ? step.batch_of(loop.next[i]) : loop.next[i]);
    }
    stacked = step.batches_of(stacked);
    if (loop.guarded) guard_each_example(batched, starts);
    // The shared work of a guarded step must stay within it too.
    const LoopCall looped = call_loop(std::move(batched), std::move(starts), stacked,
                                      loop.guarded ? loop.nodes_for(loop.next) : Values());

    auto next = stacked.begin();
    for (const Value& result : results) {
      const op::Scan& own = *result.as<op::Scan>();
      if (own.stacked) {
        const Value steps = looped.stacked(*next++);
        newest_[result] = transpose(steps, first_axis_to(1, steps.rank()));
      } else {
        const Value last = looped.last(own.carry + (loop.guarded ? 1 : 0));
        newest_[result] = step.varies(loop.parameters[own.carry]) ? last : repeated(last, count_);
      }
    }
  }

  // The loop goes on while any example does, under a new first carry. The others keep their values.
  static void guard_each_example(Loop& loop, Values& starts) {
    for (size_t i = 0; i < loop.next.size(); ++i) {
      const Value& carry = loop.parameters[i];
      loop.next[i] = where(per_example(loop.parameters[0], carry), loop.next[i], carry);
    }
    starts.insert(starts.begin(), any_example(starts[0]));
    loop.parameters.insert(loop.parameters.begin(), input("carry", starts[0].type()));
    loop.next.insert(loop.next.begin(), any_example(loop.next[0]));
  }

  int64_t count_;
  uint64_t oldest_ = UINT64_MAX;  // no older node depends on a bound one
  Batches newest_;
  std::shared_ptr<const Layer> layers_;
};

int64_t batch_size(const Values& batches) {
  if (batches.empty()) fail("vmap: needs an array to map over");
  for (const Value& batch : batches) {
    if (batch.rank() == 0) fail("vmap: a scalar has no axis to map over");
    if (batch.extent(0) != batches[0].extent(0)) {
      fail("vmap: the mapped axes have different sizes, {} and {}", batches[0].extent(0),
           batch.extent(0));
    }
  }
  return batches[0].extent(0);
}

}  // namespace

BatchedResults vmap(const std::function<Values(const Values& examples)>& function,
                    const Values& batches) {
  const int64_t count = batch_size(batches);
  // An empty batch is traced as one of zeros, since not every primitive takes an empty one.
  Batcher batcher(std::max<int64_t>(count, 1));
  Values examples;
  for (const Value& batch : batches) {
    const Value& example =
        examples.emplace_back(input("example", {example_shape(batch), batch.dtype()}));
    batcher.bind(example, count > 0 ? batch : repeated(zeros_like(example), 1));
  }
  BatchedResults results{function(examples), {}};
  batcher.visit(results.values);
  for (Value& x : results.values) {
    results.is_batched.push_back(batcher.varies(x));
    if (!batcher.varies(x)) continue;
    x = count > 0 ? batcher.batch_of(x) : full(concatenated({0}, x.shape()), 0, x.dtype());
  }
  return results;
}

}  // namespace anygpu
