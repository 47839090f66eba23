#include "compiler/fusion/lowering.h"

#include <bit>
#include <stdexcept>
#include <tuple>

#include <fmt/core.h>

#include "compiler/ir/taps.h"
#include "support/hash.h"

namespace anygpu {
namespace {

using Kind = Instruction::Kind;

constexpr int64_t kMaxUnrolledTerms = 16;

// The first axis is often the batch, and each size of an unrolled one needs kernels of its own.
constexpr int64_t kMaxUnrolledExamples = 4;

bool is_too_long_to_unroll(const Value& reduction) {
  const auto* reduce = reduction.as<op::Reduce>();
  const bool has_first_axis = reduce != nullptr && reduce->axes[0] == 0;
  return (has_first_axis && reduction.input(0).extent(0) > kMaxUnrolledExamples) ||
         element_count(term_shape(reduction)) > kMaxUnrolledTerms;
}

// Whether the last axes are the taps of windows, which lie apart in memory.
bool ends_in_taps(const Value& node) {
  return node.is<op::Windows>() || (node.is<op::Map>() && node.input(0).is<op::Windows>());
}

Coordinates own_coordinates(const Value& node) {
  return unflatten(Index::variable(variable::kElement, node.size()), node.shape());
}

}  // namespace

bool is_reduction(const Value& node) {
  return node.is<op::Reduce, op::OverlapAdd>();
}

Reduction reduction_of(const Value& node) {
  const auto* reduce = node.as<op::Reduce>();
  return reduce != nullptr ? reduce->reduction : Reduction::sum;
}

Shape term_shape(const Value& node) {
  if (const auto* reduce = node.as<op::Reduce>()) {
    return permuted(node.input(0).shape(), reduce->axes);
  }
  return map_to_vector(node.as<op::OverlapAdd>()->windows, taps_per_element);
}

ReduceShape reduce_shape(const Value& node) {
  ReduceShape shape{node.size(), element_count(term_shape(node)), false};
  if (const auto* reduce = node.as<op::Reduce>()) {
    const Value& source = node.input(0);
    shape.terms_adjacent =
        !ends_in_taps(source) &&
        element_count(source.shape(), reduce->axes.back() + 1, source.rank()) == 1;
  }
  return shape;
}

bool is_anchor(const Value& node) {
  return node.is<op::Product, op::Attention, op::TileTransform, op::Stencil, op::Scatter,
                 op::RadixHistogram, op::Call>() ||
         (is_reduction(node) && is_too_long_to_unroll(node));
}

// The lowering of each primitive: how to compute one of its elements.
class ElementRules {
 public:
  ElementRules(BodyBuilder& builder, const Value& node, const Coordinates& at, const Bounds& guards)
      : builder_(builder), node_(node), at_(at), guards_(guards) {}

  int operator()(const op::Fill& op) const { return literal(op); }

  int operator()(const op::Iota& op) const {
    return builder_.add({.kind = Kind::index, .dtype = DType::int32, .index = at_[op.axis]});
  }

  int operator()(const op::Map& op) const {
    Instruction map{.kind = Kind::map, .dtype = node_.dtype(), .op = op.op};
    for (const Value& input : node_.inputs()) {
      map.arguments.push_back(builder_.element(input, at_, guards_));
    }
    return builder_.add(std::move(map));
  }

  int operator()(const op::Reshape&) const {
    return read(reshaped(at_, node_.shape(), source().shape()));
  }

  int operator()(const op::Barrier&) const { return read(at_); }

  int operator()(const op::Transpose& op) const { return read(permuted(at_, inverse(op.order))); }

  int operator()(const op::Broadcast&) const {
    Coordinates from = at_;
    for (int axis = 0; axis < node_.rank(); ++axis) {
      if (source().extent(axis) == 1) from[axis] = 0;
    }
    return read(from);
  }

  int operator()(const op::Slice& op) const {
    Coordinates from = at_;
    for (size_t axis = 0; axis < from.size(); ++axis) {
      from[axis] = from[axis] * op.steps[axis] + op.starts[axis];
    }
    return read(from);
  }

  int operator()(const op::Flip& op) const {
    Coordinates from = at_;
    for (const int axis : op.axes) from[axis] = Index(node_.extent(axis) - 1) - from[axis];
    return read(from);
  }

  int operator()(const op::Pad& op) const {
    Coordinates from = at_;
    Bounds bounds;
    for (size_t axis = 0; axis < from.size(); ++axis) {
      const Index distance = from[axis] - op.starts[axis];
      from[axis] = distance / op.steps[axis];
      add_bound(bounds, distance % op.steps[axis], 1);
    }
    return builder_.element_or(literal(op.value), source(), from, guards_, bounds);
  }

  int operator()(const op::Concat& op) const {
    int value = literal({0});
    Coordinates from = at_;
    for (const Value& part : node_.inputs()) {
      value = builder_.element_or(value, part, from, guards_, {});
      from[op.axis] = from[op.axis] - part.extent(op.axis);
    }
    return value;
  }

  int operator()(const op::Gather& op) const {
    const int64_t extent = source().extent(op.axis);
    const int position =
        builder_.add({.kind = Kind::coordinate,
                      .dtype = DType::int32,
                      .arguments = {builder_.element(node_.input(1), at_, guards_)},
                      .value = static_cast<double>(extent)});
    Coordinates from = at_;
    from[op.axis] = Index::variable(variable::of_instruction(position), extent);
    return read(from);
  }

  int operator()(const op::Windows& op) const {
    Coordinates from(at_.begin(), at_.begin() + source().rank());
    for (size_t i = 0; i < op.axes.size(); ++i) {
      from[op.axes[i]] = element_under_tap(op.windows[i], from[op.axes[i]], at_[from.size() + i]);
    }
    return builder_.element_or(literal(op.padding), source(), from, guards_, {});
  }

  int operator()(const op::OverlapAdd&) const { return builder_.unrolled(node_, at_, guards_); }
  int operator()(const op::Reduce&) const { return builder_.unrolled(node_, at_, guards_); }

  template <typename Other>
  int operator()(const Other&) const {
    throw std::logic_error(fmt::format("{} cannot be computed inline", name_of(node_.op())));
  }

 private:
  const Value& source() const { return node_.input(0); }
  int read(const Coordinates& from) const { return builder_.element(source(), from, guards_); }
  int literal(const op::Fill& fill) const { return builder_.literal(fill.value, node_.dtype()); }

  BodyBuilder& builder_;
  const Value& node_;
  const Coordinates& at_;
  const Bounds& guards_;
};

int BodyBuilder::padded_element(const Value& node, const Coordinates& at, const Bounds& bounds) {
  return element_or(literal(0, node.dtype()), node, at, {}, bounds);
}

int BodyBuilder::broadcast_element(const Value& node, Coordinates at) {
  for (int axis = 0; axis < node.rank(); ++axis) {
    if (node.extent(axis) == 1) at[axis] = 0;
  }
  return element(node, at, {});
}

int BodyBuilder::own_element(const Value& node) {
  return element(node, own_coordinates(node), {});
}

int BodyBuilder::define(const Value& node) {
  const int value = compute(node, own_coordinates(node), {});
  return defined_[node] = value;
}

int BodyBuilder::define_as_result(const Value& anchor, int result) {
  return defined_[anchor] = add({.kind = Kind::result, .dtype = anchor.dtype(), .source = result});
}

int BodyBuilder::term(const Value& reduction) {
  return term(reduction, own_coordinates(reduction),
              Index::variable(variable::kTerm, reduce_shape(reduction).terms), {});
}

int BodyBuilder::element(const Value& node, const Coordinates& at, const Bounds& guards) {
  if (const auto known = defined_.find(node); known != defined_.end()) return known->second;
  if (const auto slot = slots_.find(node); slot != slots_.end()) {
    const Index index = flatten(at, node.shape());
    const int load = add({.kind = Kind::load,
                          .dtype = node.dtype(),
                          .source = slot->second,
                          .index = index,
                          .bounds = guards});
    if (index.min() >= 0 && index.max() < node.size()) safe_loads_.insert(load);
    return load;
  }
  if (node.is<op::Fill>()) return compute(node, at, guards);
  uint64_t hash = hash_combine(hash_of(guards), node.id());
  for (const Index& coordinate : at) hash = hash_combine(hash, coordinate.hash());
  for (auto [known, end] = elements_.equal_range(hash); known != end; ++known) {
    const Element& other = known->second;
    if (other.node == node && other.at == at && other.guards == guards) return other.instruction;
  }
  const int value = compute(node, at, guards);
  elements_.emplace(hash, Element{node, at, guards, value});
  return value;
}

int BodyBuilder::compute(const Value& node, const Coordinates& at, const Bounds& guards) {
  return std::visit(ElementRules(*this, node, at, guards), node.op());
}

int BodyBuilder::element_or(int otherwise, const Value& node, const Coordinates& at,
                            const Bounds& guards, Bounds bounds) {
  for (int axis = 0; axis < node.rank(); ++axis) add_bound(bounds, at[axis], node.extent(axis));
  Bounds all = guards;
  for (const auto& [index, extent] : bounds) {
    if (index.max() < 0 || index.min() >= extent) return otherwise;
    add_bound(all, index, extent);
  }
  const int inside = element(node, at, all);
  if (bounds.empty() || (otherwise == literal(0, node.dtype()) && is_zero_outside(inside, all))) {
    if (!bounds.empty()) relies_on_zeros_.insert(inside);
    return inside;
  }
  return add({.kind = Kind::choose,
              .dtype = node.dtype(),
              .arguments = {inside, otherwise},
              .bounds = bounds});
}

bool BodyBuilder::is_zero_outside(int value, const Bounds& bounds) const {
  const Instruction& step = instructions_[value];
  if (step.kind == Kind::literal) return op::Fill{step.value} == op::Fill{0};
  if (step.kind == Kind::load) return step.bounds == bounds;
  return step.kind == Kind::map && step.op == ScalarOp::select &&
         is_zero_outside(step.arguments[1], bounds) && is_zero_outside(step.arguments[2], bounds);
}

int BodyBuilder::term(const Value& reduction, const Coordinates& at, const Index& number,
                      const Bounds& guards) {
  const Value& source = reduction.input(0);
  const Shape shape = term_shape(reduction);
  Coordinates from = at;
  if (const auto* reduce = reduction.as<op::Reduce>()) {
    const Coordinates within = unflatten(number, shape);
    for (size_t i = 0; i < shape.size(); ++i) from[reduce->axes[i]] = within[i];
    return element(source, from, guards);
  }
  const auto& overlap = *reduction.as<op::OverlapAdd>();
  const Coordinates which = unflatten(number, shape);
  Bounds bounds;
  for (size_t i = 0; i < shape.size(); ++i) {
    const Tap tap = tap_over_element(overlap.windows[i], at[overlap.axes[i]], which[i], bounds);
    from[overlap.axes[i]] = tap.position;
    from.push_back(tap.number);
  }
  return element_or(literal(0, source.dtype()), source, from, guards, bounds);
}

int BodyBuilder::unrolled(const Value& reduction, const Coordinates& at, const Bounds& guards) {
  int value = term(reduction, at, 0, guards);
  for (int64_t number = 1; number < reduce_shape(reduction).terms; ++number) {
    value = add({.kind = Kind::map,
                 .dtype = reduction.dtype(),
                 .arguments = {value, term(reduction, at, number, guards)},
                 .op = combiner_of(reduction_of(reduction))});
  }
  return value;
}

int BodyBuilder::literal(double value, DType dtype) {
  return add({.kind = Kind::literal, .dtype = dtype, .value = value});
}

int BodyBuilder::add(Instruction instruction) {
  // The value's bits tell 0 from -0, and make a NaN equal to itself.
  const auto fields = [](const Instruction& step) {
    return std::tuple(step.kind, step.dtype, step.op, std::bit_cast<uint64_t>(step.value),
                      step.source);
  };
  uint64_t hash = hash_combine(instruction.index.hash(), hash_of(instruction.bounds));
  std::apply(
      [&](auto... field) { ((hash = hash_combine(hash, static_cast<uint64_t>(field))), ...); },
      fields(instruction));
  for (const int argument : instruction.arguments) hash = hash_combine(hash, argument);
  for (auto [known, end] = by_hash_.equal_range(hash); known != end; ++known) {
    const Instruction& other = instructions_[known->second];
    if (fields(other) == fields(instruction) && other.arguments == instruction.arguments &&
        other.index == instruction.index && other.bounds == instruction.bounds) {
      return known->second;
    }
  }
  instructions_.push_back(std::move(instruction));
  return by_hash_.emplace(hash, static_cast<int>(instructions_.size()) - 1)->second;
}

// A load that cannot leave its tensor needs no guard, unless its zeros are used. Lanes whose guards
// differ can then share a vector.
Body BodyBuilder::finish(const std::vector<int>& results) const {
  Body body{instructions_, results};
  std::set<int> zeros = relies_on_zeros_;
  for (int i = static_cast<int>(instructions_.size()); i-- > 0;) {
    Instruction& step = body.instructions[i];
    if (zeros.contains(i)) {
      zeros.insert(step.arguments.begin(), step.arguments.end());
    } else if (safe_loads_.contains(i)) {
      step.bounds.clear();
    }
  }
  return body;
}

}  // namespace anygpu
