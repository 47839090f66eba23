#include "graph/primitives.h"

#include <algorithm>
#include <set>

#include "graph/complex.h"
#include "support/error.h"

namespace anygpu {
namespace {

bool accepts(Signature signature, DType dtype) {
  switch (signature) {
    case Signature::floats:
      return is_float(dtype);
    case Signature::numbers:
      return dtype != DType::boolean;
    case Signature::integers:
      return is_integer(dtype);
    case Signature::logic:
      return !is_float(dtype);
    case Signature::words:
      return dtype == DType::uint32;
    default:
      return true;
  }
}

DType result_dtype(const ScalarOpRow& row, const Values& arguments) {
  if (std::ssize(arguments) != row.arity) {
    fail("{}: takes {} arguments, not {}", row.name, row.arity, arguments.size());
  }
  const bool selects = row.signature == Signature::selection;
  if (selects && arguments[0].dtype() != DType::boolean) {
    fail("{}: the condition is {}, not bool", row.name, arguments[0].dtype());
  }
  const DType dtype = arguments.back().dtype();
  for (size_t i = selects ? 1 : 0; i < arguments.size(); ++i) {
    if (arguments[i].dtype() != dtype) {
      fail("{}: the types {} and {} differ; cast one of them", row.name, arguments[i].dtype(),
           dtype);
    }
  }
  if (!accepts(row.signature, dtype) && !is_complex(dtype))
    fail("{}: is not defined for {}", row.name, dtype);
  return row.signature == Signature::comparison ? DType::boolean : dtype;
}

Axes distinct_axes(std::string_view op, Axes axes, const Shape& shape) {
  for (int& axis : axes) axis = with_context(op, [&] { return canonical_axis(axis, shape); });
  if (std::set(axes.begin(), axes.end()).size() != axes.size()) {
    fail("{}: an axis of {} is named twice", op, shape);
  }
  return axes;
}

// Checks that `part`, laid out from `starts` by `steps`, lies within `whole`.
void check_placement(std::string_view op, const Shape& part, const Shape& starts,
                     const Shape& steps, const Shape& whole) {
  bool fits =
      part.size() == whole.size() && starts.size() == whole.size() && steps.size() == whole.size();
  for (size_t axis = 0; fits && axis < whole.size(); ++axis) {
    fits = starts[axis] >= 0 && steps[axis] > 0 &&
           starts[axis] + (part[axis] - 1) * steps[axis] < whole[axis];
  }
  if (!fits) {
    fail("{}: {} from {} by steps of {} does not lie within {}", op, part, starts, steps, whole);
  }
}

int64_t checked_positions(std::string_view op, const Window& window, int64_t extent) {
  if (window.size < 1 || window.stride < 1 || window.dilation < 1) {
    fail("{}: a window's size, stride and dilation must be positive", op);
  }
  if (!window.fits(extent)) {
    fail("{}: a window that spans {} does not fit an axis of {} with padding", op, window.span(),
         window.before + extent + window.after);
  }
  return window.positions(extent);
}

Shape windowed_shape(std::string_view op, Shape shape, const Axes& axes,
                     const std::vector<Window>& windows) {
  if (axes.size() != windows.size()) fail("{}: needs one window per axis", op);
  for (size_t i = 0; i < axes.size(); ++i) {
    shape[axes[i]] = checked_positions(op, windows[i], shape[axes[i]]);
    shape.push_back(windows[i].size);
  }
  return shape;
}

Shape convolved_shape(const Shape& images, const Shape& filters, const std::vector<Window>& windows,
                      int64_t groups) {
  const size_t rank = windows.size() + 2;
  bool matches = images.size() == rank && filters.size() == rank && groups > 0 &&
                 images.back() == filters[rank - 2] * groups && filters.back() % groups == 0;
  for (size_t i = 0; matches && i < windows.size(); ++i) matches = windows[i].size == filters[i];
  if (!matches) {
    fail("convolution: images {} and filters {} do not match in {} dimensions and {} group(s)",
         images, filters, windows.size(), groups);
  }
  Shape result = {images[0]};
  for (size_t i = 0; i < windows.size(); ++i) {
    result.push_back(checked_positions("convolution", windows[i], images[i + 1]));
  }
  result.push_back(filters.back());
  return result;
}

void check_gradient_shape(std::string_view op, const Value& gradient, const Shape& expected) {
  if (gradient.shape() != expected) fail("{}: expected {}, not {}", op, expected, gradient.shape());
}

// A sum is rounded to 16 bits once, so that it does not depend on how the compiler splits it.
Value summable(const Value& terms) {
  return is_16_bit_float(terms.dtype()) ? cast(terms, DType::float32) : terms;
}

// For an op that only moves or adds elements. On complex numbers it becomes one for each part.
Value linear(Op op, Values inputs, TensorType type) {
  if (!is_complex(type.dtype)) return {std::move(op), std::move(inputs), std::move(type)};
  const TensorType of_part{type.shape, real_type(type.dtype)};
  const Value real(op, map_to_vector(inputs, real_part), of_part);
  if (auto* pad = std::get_if<op::Pad>(&op)) pad->value = {0};
  if (auto* windows = std::get_if<op::Windows>(&op)) windows->padding = {0};
  const auto part_of = [](const Value& x) { return is_complex(x.dtype()) ? imaginary_part(x) : x; };
  return make_complex(real, {std::move(op), map_to_vector(inputs, part_of), of_part});
}

Value product(op::Product op, const Value& a, const Value& b, const Shape& shape) {
  if (is_complex(a.dtype())) {
    const Value left = product(op, real_part(a), b, shape);
    const Value right = product(op, imaginary_part(a), b, shape);
    if (!is_complex(b.dtype())) return make_complex(left, right);
    const Value real = map(ScalarOp::subtract, {real_part(left), imaginary_part(right)});
    return make_complex(real, map(ScalarOp::add, {imaginary_part(left), real_part(right)}));
  }
  if (is_complex(b.dtype()))
    return by_parts(b, [&](const Value& part) { return product(op, a, part, shape); });
  if (!is_float(a.dtype()) || !is_float(b.dtype())) {
    fail("{}: takes floats, not {} and {}", name_of(Op(op)), a.dtype(), b.dtype());
  }
  if (a.dtype() == DType::float64 || b.dtype() == DType::float64) op.precision = Precision::fp64;
  const DType dtype = sums_of(op.precision);
  return {std::move(op), {cast(a, dtype), cast(b, dtype)}, {shape, dtype}};
}

}  // namespace

Value input(std::string name, TensorType type) {
  return {op::Input{std::move(name)}, {}, std::move(type)};
}

Value full(const Shape& shape, double value, DType dtype) {
  if (is_complex(dtype)) return cast(full(shape, value, real_type(dtype)), dtype);
  return {op::Fill{stored_as(dtype, value)}, {}, {shape, dtype}};
}

Value zeros_like(const Value& x) {
  return full(x.shape(), 0, x.dtype());
}

Value iota(const Shape& shape, int axis, DType dtype) {
  return cast({op::Iota{distinct_axes("iota", {axis}, shape)[0]}, {}, {shape, DType::int32}},
              dtype);
}

Shape common_shape(std::string_view op, const Shape& first, const Shape& second) {
  Shape result = first.size() >= second.size() ? first : second;
  const Shape& shorter = first.size() >= second.size() ? second : first;
  for (size_t axis = 0; axis < shorter.size(); ++axis) {
    int64_t& extent = result[result.size() - shorter.size() + axis];
    if (extent == 1) extent = shorter[axis];
    if (shorter[axis] != 1 && shorter[axis] != extent) {
      fail("{}: the shapes {} and {} do not broadcast", op, first, second);
    }
  }
  return result;
}

Value map(ScalarOp op, Values arguments) {
  const ScalarOpRow& row = row_of(op);
  TensorType type{{}, result_dtype(row, arguments)};
  for (const Value& argument : arguments) {
    type.shape = common_shape(row.name, type.shape, argument.shape());
  }
  for (Value& argument : arguments) argument = broadcast_to(argument, type.shape);
  if (is_complex(arguments.back().dtype())) return complex_map(op, arguments);
  return {op::Map{op}, std::move(arguments), std::move(type)};
}

Value cast(const Value& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (is_complex(dtype)) {
    const Value real = cast(real_part(x), real_type(dtype));
    return make_complex(
        real, is_complex(x.dtype()) ? cast(imaginary_part(x), real.dtype()) : zeros_like(real));
  }
  if (is_complex(x.dtype())) {
    if (dtype == DType::boolean) return map(ScalarOp::not_equal, {x, zeros_like(x)});
    fail("{} would lose its imaginary part as {}. Take real(), imag() or abs() first", x.dtype(),
         dtype);
  }
  return {op::Map{ScalarOp::cast}, {x}, {x.shape(), dtype}};
}

Value bitcast(const Value& x) {
  using enum DType;
  for (const auto& [real, word] : {std::pair{float32, uint32}, {float64, uint64}}) {
    if (x.dtype() != real && x.dtype() != word) continue;
    return {op::Map{ScalarOp::bitcast}, {x}, {x.shape(), x.dtype() == real ? word : real}};
  }
  fail("bitcast: is not defined for {}", x.dtype());
}

Value reshape(const Value& x, const Shape& shape) {
  if (shape == x.shape()) return x;
  if (element_count(shape) != x.size()) fail("reshape: {} and {} differ in size", x.shape(), shape);
  if (x.is<op::Complex>())
    return by_parts(x, [&](const Value& part) { return reshape(part, shape); });
  return {op::Reshape{}, {x}, {shape, x.dtype()}};
}

Value transpose(const Value& x, const Axes& order) {
  const Axes axes = distinct_axes("transpose", order, x.shape());
  if (std::ssize(axes) != x.rank()) {
    fail("transpose: {} needs an order of {} axes", x.shape(), x.rank());
  }
  if (axes == all_axes(x.rank())) return x;
  return linear(op::Transpose{axes}, {x}, {permuted(x.shape(), axes), x.dtype()});
}

Value broadcast_to(const Value& x, const Shape& shape) {
  if (shape == x.shape()) return x;
  if (common_shape("broadcast", x.shape(), shape) != shape) {
    fail("broadcast: {} does not fit into {}", x.shape(), shape);
  }
  if (is_complex(x.dtype()))
    return by_parts(x, [&](const Value& part) { return broadcast_to(part, shape); });
  if (const auto* fill = x.as<op::Fill>()) return full(shape, fill->value, x.dtype());
  Shape aligned = x.shape();
  aligned.insert(aligned.begin(), shape.size() - aligned.size(), 1);
  if (aligned == shape) return reshape(x, shape);
  return {op::Broadcast{}, {reshape(x, aligned)}, {shape, x.dtype()}};
}

Value slice(const Value& x, const Shape& starts, const Shape& steps, const Shape& shape) {
  check_placement("slice", shape, starts, steps, x.shape());
  if (shape == x.shape()) return x;
  return linear(op::Slice{starts, steps}, {x}, {shape, x.dtype()});
}

Value flip(const Value& x, const Axes& axes) {
  op::Flip op{distinct_axes("flip", axes, x.shape())};
  std::erase_if(op.axes, [&](int axis) { return x.extent(axis) <= 1; });
  return op.axes.empty() ? x : linear(op, {x}, x.type());
}

Value pad(const Value& x, const Shape& starts, const Shape& steps, const Shape& shape,
          double value) {
  check_placement("pad", x.shape(), starts, steps, shape);
  if (shape == x.shape()) return x;
  return linear(op::Pad{starts, steps, {stored_as(x.dtype(), value)}}, {x}, {shape, x.dtype()});
}

Value concat(const Values& parts, int axis) {
  if (parts.empty()) fail("concat: needs at least one part");
  axis = distinct_axes("concat", {axis}, parts[0].shape())[0];
  TensorType type = parts[0].type();
  int64_t total = 0;
  for (const Value& part : parts) {
    if (part.rank() == parts[0].rank()) type.shape[axis] = part.extent(axis);
    if (part.type() != type) {
      fail("concat: {} and {} may differ only along axis {}", to_string(parts[0].type()),
           to_string(part.type()), axis);
    }
    total += part.extent(axis);
  }
  if (parts.size() == 1) return parts[0];
  type.shape[axis] = total;
  return linear(op::Concat{axis}, parts, type);
}

Value gather(const Value& x, const Value& indices, int axis) {
  axis = distinct_axes("gather", {axis}, x.shape())[0];
  if (indices.dtype() != DType::int32 || indices.rank() != x.rank() || x.extent(axis) == 0) {
    fail("gather: cannot pick from {} at {}; indices are int32 and of the same rank",
         to_string(x.type()), to_string(indices.type()));
  }
  Shape source = x.shape();
  source[axis] = indices.extent(axis);
  const Shape shape = common_shape("gather", source, indices.shape());
  source = shape;
  source[axis] = x.extent(axis);
  return linear(op::Gather{axis}, {broadcast_to(x, source), broadcast_to(indices, shape)},
                {shape, x.dtype()});
}

Value scatter(const Value& indices, const Value& values, const Value& base) {
  if (indices.dtype() != DType::int32 || (base && base.dtype() != values.dtype())) {
    fail("scatter: indices are int32, and values have the type of the base");
  }
  if (values.size() == 0) return base ? base : values;
  std::vector inputs = {broadcast_to(indices, values.shape()), values};
  if (base) inputs.push_back(base);
  return linear(op::Scatter{}, inputs, inputs.back().type());
}

Value base_of_scatter(const Value& node) {
  return node.is<op::Scatter>() && node.inputs().size() == 3 ? node.input(2) : Value();
}

Value radix_histogram(const Value& digits) {
  using op::RadixHistogram;
  if (digits.dtype() != DType::uint8 || digits.rank() != 2 ||
      digits.extent(1) % RadixHistogram::kDigits != 0 ||
      digits.extent(1) > RadixHistogram::kLongestRow) {
    fail("radix_histogram: cannot count {}", to_string(digits.type()));
  }
  return {RadixHistogram{},
          {digits},
          {{digits.extent(0), digits.extent(1) + RadixHistogram::kDigits}, DType::uint16}};
}

Value sliding_windows(const Value& x, const Axes& axes, const std::vector<Window>& windows,
                      double padding) {
  const Axes along = distinct_axes("windows", axes, x.shape());
  return linear(op::Windows{along, windows, {stored_as(x.dtype(), padding)}}, {x},
                {windowed_shape("windows", x.shape(), along, windows), x.dtype()});
}

Value overlap_add(const Value& taps, const Axes& axes, const std::vector<Window>& windows,
                  const Shape& shape) {
  const Axes along = distinct_axes("overlap_add", axes, shape);
  check_gradient_shape("overlap_add", taps, windowed_shape("overlap_add", shape, along, windows));
  const Value terms = summable(taps);
  return cast(linear(op::OverlapAdd{along, windows}, {terms}, {shape, terms.dtype()}),
              taps.dtype());
}

Value reduce(Reduction reduction, const Value& x, const Axes& axes) {
  op::Reduce op{reduction, distinct_axes("reduce", axes, x.shape())};
  if (x.dtype() == DType::boolean || (is_complex(x.dtype()) && reduction != Reduction::sum))
    fail("{}: is not defined for {}", name_of(Op(op)), x.dtype());
  std::erase_if(op.axes, [&](int axis) { return x.extent(axis) == 1; });
  if (op.axes.empty()) return x;
  std::sort(op.axes.begin(), op.axes.end());
  Shape shape = x.shape();
  for (const int axis : op.axes) shape[axis] = 1;
  const Value terms = reduction == Reduction::sum ? summable(x) : x;
  return cast(linear(op, {terms}, {shape, terms.dtype()}), x.dtype());
}

Value matmul(const Value& a, const Value& b) {
  if (a.rank() < 2 || b.rank() < 2 || a.extent(-1) != b.extent(-2)) {
    fail("matmul: cannot multiply {} by {}", a.shape(), b.shape());
  }
  const Shape batch = common_shape("matmul", {a.shape().begin(), a.shape().end() - 2},
                                   {b.shape().begin(), b.shape().end() - 2});
  const auto batched = [&](int64_t m, int64_t n) { return concatenated(batch, {m, n}); };
  return product({}, broadcast_to(a, batched(a.extent(-2), a.extent(-1))),
                 broadcast_to(b, batched(b.extent(-2), b.extent(-1))),
                 batched(a.extent(-2), b.extent(-1)));
}

Value convolution(const Value& images, const Value& filters, const std::vector<Window>& windows,
                  int64_t groups) {
  return product({op::Product::Kind::convolution, windows, groups}, images, filters,
                 convolved_shape(images.shape(), filters.shape(), windows, groups));
}

Value convolution_input_gradient(const Value& gradient, const Value& filters,
                                 const Shape& images_shape, const std::vector<Window>& windows,
                                 int64_t groups) {
  check_gradient_shape("input_gradient", gradient,
                       convolved_shape(images_shape, filters.shape(), windows, groups));
  return product({op::Product::Kind::input_gradient, windows, groups}, gradient, filters,
                 images_shape);
}

Value convolution_filter_gradient(const Value& images, const Value& gradient,
                                  const std::vector<Window>& windows, int64_t groups) {
  const int64_t group_inputs = images.extent(-1) / std::max<int64_t>(groups, 1);
  const Shape filters =
      concatenated(map_to_vector(windows, &Window::size), {group_inputs, gradient.extent(-1)});
  check_gradient_shape("filter_gradient", gradient,
                       convolved_shape(images.shape(), filters, windows, groups));
  return product({op::Product::Kind::filter_gradient, windows, groups}, images, gradient, filters);
}

Value with_gradient(const Value& result, const Values& arguments, GradientRule rule) {
  return {op::CustomGradient{std::make_shared<const GradientRule>(std::move(rule))},
          concatenated({result}, arguments), result.type()};
}

Value stop_gradient(const Value& x) {
  return {op::CustomGradient{}, {x}, x.type()};
}

}  // namespace anygpu
