// The functions of shapes.h that give copies.
#include "anygpu/shapes.h"

#include <algorithm>

#include "anygpu/creation.h"
#include "anygpu/math.h"
#include "anygpu/reductions.h"
#include "anygpu/sorting.h"
#include "arrays/core/operation.h"
#include "ops/resizing.h"

namespace ag {
namespace {

Array flat(const Array& x) {
  return reshape(x, {x.size()});
}

// Maps an index in the padding to the index of the element that it repeats.
Value source_of(const Value& place, int64_t extent, std::string_view mode) {
  if (mode == "edge") return place;  // gather() clamps it
  const auto wrapped = [&](int64_t period) {
    const Value rest = map(ScalarOp::remainder, place, as_double(period));
    return where(less(rest, 0), rest + as_double(period), rest);
  };
  if (mode == "wrap") return wrapped(extent);
  const bool repeats_edge = mode == "symmetric";
  const int64_t period = repeats_edge ? 2 * extent : std::max<int64_t>(2 * extent - 2, 1);
  return minimum(wrapped(period), as_double(repeats_edge ? period - 1 : period) - wrapped(period));
}

}  // namespace

Shape broadcast_shapes(const std::vector<Shape>& shapes) {
  Shape common;
  for (const Shape& shape : shapes) common = anygpu::common_shape("broadcast", common, shape);
  return common;
}

Array broadcast_to(const Array& x, const Shape& shape) {
  anygpu::element_count(shape);
  return derived_view(x, [shape](const Value& v) { return broadcast_to(v, shape); });
}

Arrays broadcast_arrays(const Arrays& arrays) {
  const Shape shape = broadcast_shapes(anygpu::map_to_vector(arrays, &Array::shape));
  const Where device = device_among(arrays);
  return anygpu::map_to_vector(arrays, [&](const Array& x) {
    return number_of(x) ? full(shape, x, {}, device) : broadcast_to(x, shape);
  });
}

Array concat(const Arrays& arrays, std::optional<int> axis) {
  if (arrays.empty()) fail("concat: needs at least one array");
  const int along = axis ? axis_of(*axis, arrays[0].ndim()) : 0;
  const auto join = [&](Values parts) {
    for (Value& part : parts) part = axis ? part : reshape(part, {part.size()});
    return concat(parts, along);
  };
  return apply(arrays, join, result_type(arrays));
}

Array stack(const Arrays& arrays, int axis) {
  if (arrays.empty()) fail("stack: needs at least one array");
  axis = axis_of(axis, arrays[0].ndim() + 1);
  const auto join = [&](Values parts) {
    for (Value& part : parts) {
      if (part.shape() != arrays[0].shape()) {
        fail("stack: the shapes {} and {} differ", arrays[0].shape(), part.shape());
      }
      part = with_unit_axis(part, axis);
    }
    return concat(parts, axis);
  };
  return apply(arrays, join, result_type(arrays));
}

Array roll(const Array& x, const Shape& shifts, const Axes& axis) {
  if (!axis.list) return reshape(roll(flat(x), shifts, std::vector(shifts.size(), 0)), x.shape());
  const std::vector<int>& axes = *axis.list;
  const auto count =
      static_cast<size_t>(broadcast_shapes({{std::ssize(shifts)}, {std::ssize(axes)}})[0]);
  return apply({x}, [&](const Values& v) {
    Value rolled = v[0];
    for (size_t i = 0; i < count; ++i) {
      const int along = axis_of(axes[i % axes.size()], x.ndim());
      const int64_t n = x.shape()[along];
      const int64_t shift = n > 0 ? (shifts[i % shifts.size()] % n + n) % n : 0;
      if (shift == 0) continue;
      rolled = anygpu::concat(
          {narrow(rolled, along, n - shift, shift), narrow(rolled, along, 0, n - shift)}, along);
    }
    return rolled;
  });
}

Array repeat(const Array& x, const Array& repeats, std::optional<int> axis) {
  if (!axis) return repeat(flat(x), repeats, 0);
  const int along = axis_of(*axis, x.ndim());
  if (is_inexact(repeats.dtype())) fail<TypeError>("repeat: the counts must be integers");
  if (repeats.size() == 1) {
    const auto number = number_of(repeats);
    const int64_t times =
        number ? static_cast<int64_t>(to_double(*number)) : repeats.item<int64_t>();
    if (times < 0) fail("repeat: a count is negative");
    return apply({x}, [&](const Values& v) { return repeat(v[0], along, times); });
  }
  const Array counts = full({x.shape()[along]}, repeats, DType::int64);
  if (any(counts < 0).item<bool>()) fail("repeat: a count is negative");
  const Array places = arange(0, sum(counts).item<int64_t>(), 1, {}, x.device());
  return take(x, searchsorted(cumulative_sum(counts), places, true), along);
}

Array tile(const Array& x, const Shape& repetitions) {
  const size_t rank = std::max(x.shape().size(), repetitions.size());
  const auto item = [&](const Shape& shape, size_t i) {
    return i + shape.size() < rank ? 1 : shape[i + shape.size() - rank];
  };
  Shape apart;
  Shape repeated;
  Shape joined;
  for (size_t i = 0; i < rank; ++i) {
    apart.insert(apart.end(), {1, item(x.shape(), i)});
    repeated.insert(repeated.end(), {item(repetitions, i), item(x.shape(), i)});
    joined.push_back(anygpu::element_count({item(repetitions, i), item(x.shape(), i)}));
  }
  return apply({x}, [&](const Values& v) {
    return reshape(broadcast_to(reshape(v[0], apart), repeated), joined);
  });
}

Array diagonal(const Array& x, int64_t offset) {
  require_matrices("diagonal", x);
  const int64_t rows = x.shape()[x.ndim() - 2];
  const int64_t columns = x.shape().back();
  offset = std::clamp(offset, -rows, columns);
  const int64_t count =
      offset < 0 ? std::min(rows + offset, columns) : std::min(rows, columns - offset);
  const int64_t first = offset < 0 ? -offset * columns : offset;
  Shape lines(x.shape().begin(), x.shape().end() - 1);
  lines.back() = rows * columns;
  const Slice places{first, first + count * (columns + 1), columns + 1};
  const View view = View(lines).indexed({Ellipsis{}, places});
  return derived_view(
      x, [lines, view](const Value& v) { return view.read(reshape(v, lines), false); });
}

Array pad(const Array& x, const Widths& widths, std::string_view mode, const Array& value) {
  constexpr std::array kModes = {"constant", "edge", "reflect", "symmetric", "wrap"};
  if (std::ranges::count(kModes, mode) == 0) {
    fail("pad: the modes are constant, edge, reflect, symmetric and wrap, not \"{}\"", mode);
  }
  if (std::ssize(widths) != x.ndim())
    fail("pad: needs a pair of widths for each of {} axes", x.ndim());
  Operation operation({x, value});
  Value padded = operation.value(x);
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const auto [before, after] = widths[axis];
    const int64_t extent = x.shape()[axis];
    if (before < 0 || after < 0) fail("pad: a width is negative");
    if (before + after == 0) continue;
    const int64_t total = before + extent + after;
    const Value place = align_at(anygpu::iota({total}, 0), axis, x.ndim()) - as_double(before);
    if (mode == "constant") {
      padded = where(is_within(place, extent), shifted(padded, axis, before, total, 0),
                     operation.value(value, x.dtype()));
    } else {
      if (extent == 0) fail("pad: the mode {} cannot extend an empty axis", mode);
      padded = gather(padded, source_of(place, extent, mode), axis);
    }
  }
  return operation.result(padded);
}

}  // namespace ag
