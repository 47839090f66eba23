#include "arrays/core/operation.h"

#include <algorithm>

#include "arrays/core/bounds.h"
#include "arrays/core/captures.h"
#include "arrays/core/trace.h"
#include "support/integers.h"

namespace ag {
namespace {

// Long enough for a formula to fuse, and short enough that a loop's plans soon repeat.
constexpr int kLongestChain = 48;

// Whether a view's offsets are inputs of the plan. Within a trace they are constants: they cannot
// change there, and a slice has a cheaper gradient than a gather.
bool views_move(const Cell& cell) {
  return !cell.is_traced() && !Trace::is_within(Trace::Kind::loop);
}

Value checked_as_float32(const Value& integers, const anygpu::DeviceInfo& device) {
  const Value floats = cast(integers, DType::float32);
  return checked(
      floats, equal(cast(floats, integers.dtype()), integers),
      fmt::format("an integer has more digits than float32 holds, and {} has no float64. "
                  "Compute with integers, convert with astype, or use the cpu device",
                  describe(device)));
}

}  // namespace

std::optional<Number> number_of(const Array& x) {
  const Cell& cell = *Internals::of(x).cell;
  return cell.runner() == nullptr ? std::optional(number_in(cell.value())) : std::nullopt;
}

Where device_among(const Arrays& arrays) {
  const auto first = std::ranges::find_if(arrays, [](const Array& x) { return !number_of(x); });
  return first != arrays.end() ? Where(first->device()) : std::nullopt;
}

View view_of(const Array& x) {
  const auto& view = Internals::of(x).view;
  return view ? *view : View(x.shape());
}

Array viewed(const Array& x, const View& view) {
  const Array base = Internals::of(x).is_weak ? copy(x) : x;
  return Internals::array({Internals::of(base).cell, view, {view.shape(), base.dtype()}});
}

Runner& runner_of(const Arrays& arrays, const Where& device) {
  Runner* runner = device ? &Internals::runner(*device) : nullptr;
  for (const Array& x : arrays) {
    Runner* const own = Internals::of(x).cell->runner();
    if (runner == nullptr) runner = own;
    if (own != nullptr && own != runner) {
      fail("the arrays are on different devices, {} and {}; move one with to_device",
           runner->info().id, own->info().id);
    }
  }
  return runner != nullptr ? *runner : Internals::runner(default_device());
}

Operation::Operation(const Arrays& operands, const Where& device)
    : runner_(&runner_of(operands, device)), lock_(runner_->mutex()) {
  // Pending work would become part of a trace. That is harmless if the trace's results stay lazy.
  const bool ends_pending_work =
      Trace::is_within(Trace::Kind::compiled) || (Trace::is_active() && !LazyScope::is_active());
  for (const Array& operand : operands) {
    const Cell& cell = *Internals::of(operand).cell;
    if (trace_.expired()) trace_ = cell.trace();
    if (ends_pending_work && !cell.is_traced() && cell.depth() > 0) runner_->materialize_pending();
  }
}

Value Operation::value(const Array& x, std::optional<DType> dtype) {
  const DType wanted = dtype.value_or(x.dtype());
  check(wanted);
  if (const auto number = number_of(x)) return scalar(*number, wanted);
  const Internals::State& state = Internals::of(x);
  const Cell& cell = *state.cell;
  depth_ = std::max(depth_, cell.depth() + 1);
  const Value base = Captures::value_of(state.cell);
  return cast(state.view ? state.view->read(base, views_move(cell)) : base, wanted);
}

Values Operation::values(const Arrays& arrays, std::optional<DType> dtype) {
  Values all;
  all.reserve(arrays.size());
  for (const Array& x : arrays) all.push_back(value(x, dtype));
  return all;
}

Array Operation::result(const Value& value) {
  check(value.dtype());
  auto cell = std::make_shared<Cell>(runner_, value, depth_, trace_);
  limit_depth(*cell);
  return Internals::array({std::move(cell), std::nullopt, value.type()});
}

Arrays Operation::results(const Values& values) {
  Arrays all;
  for (const Value& value : values) all.push_back(result(value));
  return all;
}

Arrays Operation::finished(const Values& values) {
  return results(trace_.expired() && !LazyScope::is_active() ? runner_->evaluate(values) : values);
}

void Operation::assign(const Array& target, const Value& value) {
  assign_lazily(target, value);
  limit_depth(*Internals::of(target).cell);
}

void Operation::assign_lazily(const Array& target, const Value& value) {
  const Internals::State& state = Internals::of(target);
  if (state.is_weak) fail<TypeError>("cannot assign to a plain number");
  Cell& cell = *state.cell;
  depth_ = std::max(depth_, cell.depth() + 1);
  const bool moves = views_move(cell) && !Trace::is_active();
  cell.assign(state.view ? state.view->written(cell.value(), value, moves) : value, depth_, trace_);
}

void Operation::assign_at(const Array& target, const Value& indices, const Value& values) {
  Cell& cell = *Internals::of(target).cell;
  const bool moves = views_move(cell) && !Trace::is_active();
  const Value in_view = view_of(target).base_indices(cell.value().shape(), moves);
  const Value in_base =
      gather(reshape(in_view, {in_view.size()}), reshape(indices, {indices.size()}), 0);
  cell.assign(
      scatter(where(is_within(indices, target.size()), reshape(in_base, indices.shape()), -1),
              values, cell.value()),
      depth_, trace_);
  limit_depth(cell);
}

void finish_assignment(const Array& target) {
  const Cell& cell = *Internals::of(target).cell;
  const Lock lock(cell.mutex());
  if (cell.is_traced() || LazyScope::is_active() || !cell.value().is<anygpu::op::Scatter>()) return;
  if (cell.value().size() >= kInPlaceElements) cell.runner()->materialize_pending();
}

int32_t Operation::read(const Value& value) {
  Captures::note_read(value);
  int32_t number = 0;
  runner_->download(runner_->evaluate({value})[0], std::as_writable_bytes(std::span(&number, 1)));
  return number;
}

void Operation::check(DType dtype) const {
  const anygpu::DeviceInfo& info = runner_->info();
  if (real_type(dtype) != DType::float64 || info.has_float64) return;
  fail<TypeError>(
      "{} has no float64. Ask for float32, or use the cpu device. NumPy's arrays are float64 by "
      "default, and so is a float32 combined with an int32 or an int64: convert those with "
      "astype{}",
      describe(info),
      info.platform == "rusticl"
          ? ". Mesa's rusticl offers float64 only with the variable RUSTICL_FEATURES=fp64"
          : "");
}

void Operation::limit_depth(Cell& cell) {
  if (cell.depth() >= kLongestChain && !LazyScope::is_active()) Cell::materialize({&cell});
}

Array apply(const Arrays& operands, const std::function<Value(const Values&)>& function,
            std::optional<DType> dtype) {
  Operation operation(operands);
  return operation.result(function(operation.values(operands, dtype)));
}

Array derived_view(const Array& x, const Cell::Derivation& function) {
  Operation operation({x});
  Array result = operation.result(function(operation.value(x)));
  const Internals::State& state = Internals::of(x);
  if (state.is_weak) return result;
  Cell::follow(Internals::of(result).cell, state.cell,
               [function, view = state.view](const Value& base) {
                 return function(view ? view->read(base, false) : base);
               });
  return result;
}

Array reinterpreted(const Array& x, DType dtype) {
  Operation operation({x});
  const Value stored = operation.runner().evaluate({operation.value(x)})[0];
  const int64_t count = anygpu::ceil_div(stored.type().bytes(), size_of(dtype));
  return operation.result(operation.runner().reinterpret(stored, {{count}, dtype}));
}

bool is_differentiated(const Array& x) {
  const Cell& cell = *Internals::of(x).cell;
  const Lock lock(cell.mutex());
  if (!cell.is_traced()) return false;
  // Another thread's trace does not show its targets, so any of its floats may have a gradient.
  return Trace::is_active() ? Trace::is_differentiated({cell.value()}) : is_inexact(x.dtype());
}

void refuse_if_differentiated(const Array& x, std::string_view use) {
  if (!is_differentiated(x)) return;
  fail<TypeError>(
      "{} would lose the gradient of an array that is being differentiated. Compute with anygpu's "
      "functions, or use stop_gradient, numpy() or item() if no gradient should flow",
      use);
}

DType inexact(DType dtype) {
  return is_inexact(dtype) ? dtype : DType::float32;
}

DType at_least_float32(DType dtype) {
  return dtype == DType::float64 || is_complex(dtype) ? dtype : DType::float32;
}

Array apply_to_floats(const Arrays& operands, const std::function<Value(const Values&)>& function) {
  const DType dtype = inexact(result_type(operands));
  return apply(
      operands, [&](const Values& x) { return cast(function(x), dtype); }, at_least_float32(dtype));
}

Array apply_exactly(const Arrays& operands, const std::function<Value(const Values&)>& function) {
  const DType dtype = inexact(result_type(operands));
  Operation operation(operands);
  const bool has_float64 = operation.runner().info().has_float64;
  DType work = dtype;
  Values values;
  for (const Array& x : operands) {
    values.emplace_back();
    if (dtype != DType::float32 || !is_integer(x.dtype()) || Internals::of(x).is_weak) continue;
    const Value integers = operation.value(x);
    const Bounds bounds = bounds_of(integers);
    if (std::max(-bounds.least, bounds.most) <= kLargestFloat32Integer) continue;
    if (has_float64) {
      work = DType::float64;
    } else {
      values.back() = checked_as_float32(integers, operation.runner().info());
    }
  }
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!values[i]) values[i] = operation.value(operands[i], work);
  }
  const Value result = function(values);
  return operation.result(is_float(result.dtype()) ? cast(result, real_type(dtype)) : result);
}

int axis_of(int axis, int rank) {
  if (axis < -rank || axis >= rank)
    fail<IndexError>("axis {} is out of bounds for an array of {} dimensions", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

void require_matrices(std::string_view function, const Array& x) {
  if (x.ndim() < 2)
    fail("{}: takes matrices, not the shape {}", function, anygpu::to_string(x.shape()));
}

anygpu::Axes axes_of(const Axes& axes, int rank) {
  if (!axes.list) return anygpu::all_axes(rank);
  anygpu::Axes all;
  for (const int axis : *axes.list) {
    if (std::ranges::count(all, axis_of(axis, rank)) > 0) fail("axis {} is named twice", axis);
    all.push_back(axis_of(axis, rank));
  }
  return all;
}

}  // namespace ag
