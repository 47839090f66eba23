#include <algorithm>

#include "anygpu/creation.h"
#include "anygpu/math.h"
#include "anygpu/shapes.h"
#include "anygpu/sorting.h"
#include "arrays/functions/checks.h"
#include "ops/scattering.h"

namespace ag {
namespace {

using anygpu::element_count;

template <typename Part>
bool is(const Index& index) {
  return std::holds_alternative<Part>(index.part);
}

bool is_advanced(const Index& index) {
  return is<Array>(index) || is<int64_t>(index);
}

bool are_adjacent(const Indices& indices) {
  const auto first = std::ranges::find_if(indices, is_advanced);
  return std::none_of(std::find_if_not(first, indices.end(), is_advanced), indices.end(),
                      is_advanced);
}

void check_mask(const Array& mask, const Shape& shape, int axis) {
  const auto fits = [](int64_t own, int64_t extent) { return own == extent || own == 0; };
  if (!std::equal(mask.shape().begin(), mask.shape().end(), shape.begin() + axis, fits)) {
    fail<IndexError>("a mask of shape {} does not match the axes from {} on of the shape {}",
                     anygpu::to_string(mask.shape()), axis, anygpu::to_string(shape));
  }
}

// Like broadcast_to(), but leading axes of extent 1 may also go.
Value fitted(const Value& values, const Shape& shape) {
  Shape own = values.shape();
  while (own.size() > shape.size() && own[0] == 1) own.erase(own.begin());
  return anygpu::with_context("assignment",
                              [&] { return broadcast_to(reshape(values, own), shape); });
}

// NumPy's advanced indexing. The axes that arrays index are moved next to each other, and then
// flattened into one.
class AdvancedIndexing {
 public:
  AdvancedIndexing(std::string_view function, const Array& x, const Indices& indices)
      : function_(function), source_(x) {
    Indices basic;
    std::vector<int> picked;
    int taken = 0;  // axes of x
    int shown = 0;  // axes of the view
    std::optional<int> first;
    const auto pick = [&](const Index& whole_axis, const Array& positions) {
      basic.push_back(whole_axis);
      picked.push_back(shown++);
      arrays_.push_back(positions);
    };
    for (const Index& index : completed(indices, x.shape())) {
      if (is_advanced(index) && !first) first = shown;
      const auto* array = std::get_if<Array>(&index.part);
      if (array == nullptr) {
        basic.push_back(index);
        taken += is<NewAxis>(index) ? 0 : 1;
        shown += is<int64_t>(index) ? 0 : 1;
      } else if (array->dtype() != DType::boolean) {
        pick(Slice{}, *array);
        ++taken;
      } else if (array->ndim() == 0) {
        pick(NewAxis{}, zeros({array->item<bool>() ? 1 : 0}, DType::int32, x.device()));
      } else {
        check_mask(*array, x.shape(), taken);
        for (const Array& positions : nonzero(*array)) pick(Slice{}, positions);
        taken += array->ndim();
      }
    }
    place_ = are_adjacent(indices) ? *first : 0;
    anygpu::Axes order = anygpu::all_axes(shown);
    std::erase_if(order, [&](int axis) { return std::ranges::count(picked, axis) > 0; });
    order.insert(order.begin() + place_, picked.begin(), picked.end());
    source_ = viewed(x, view_of(x).indexed(basic).permuted(order));
  }

  Array read() const {
    Operation operation(operands());
    const Value positions = flat_indices(operation);
    const Shape shape = result_shape(positions.shape());
    if (element_count(shape) == 0) return operation.result(anygpu::full(shape, 0, source_.dtype()));
    const Value picked = gather(grid(operation), reshape(positions, {1, positions.size(), 1}), 1);
    return operation.result(reshape(picked, shape));
  }

  void write(const Array& values, std::optional<anygpu::Reduction> reduction) const {
    Arrays all = operands();
    all.push_back(values);
    Operation operation(all);
    const Value positions = flat_indices(operation);
    const Value given =
        fitted(operation.value(values, source_.dtype()), result_shape(positions.shape()));
    const Value base = grid(operation);
    const Value rows = reshape(given, anygpu::with_extent(base.shape(), 1, positions.size()));
    const Value written =
        scatter_along(base, reshape(positions, {1, positions.size(), 1}), rows, 1, reduction);
    if (written.is<anygpu::op::Scatter>() && written != base) {
      operation.assign_at(source_, written.input(0), written.input(1));
    } else {
      operation.assign(source_, reshape(written, source_.shape()));
    }
  }

 private:
  int end() const { return place_ + static_cast<int>(arrays_.size()); }

  Arrays operands() const {
    Arrays all = arrays_;
    all.push_back(source_);
    return all;
  }

  // [the axes before, the picked ones, those after].
  Value grid(Operation& operation) const {
    const Shape& shape = source_.shape();
    return reshape(operation.value(source_),
                   {element_count(shape, 0, place_), element_count(shape, place_, end()),
                    element_count(shape, end(), source_.ndim())});
  }

  Shape result_shape(const Shape& positions) const {
    Shape shape = source_.shape();
    shape.erase(shape.begin() + place_, shape.begin() + end());
    shape.insert(shape.begin() + place_, positions.begin(), positions.end());
    return shape;
  }

  Value flat_indices(Operation& operation) const {
    check_broadcast();
    Value flat = anygpu::full({}, 0, DType::int32);
    for (int axis = place_; axis < end(); ++axis) {
      const int64_t extent = source_.shape()[axis];
      flat = flat * as_double(extent) +
             normalized_indices(operation, arrays_[axis - place_], function_, extent);
    }
    return flat;
  }

  void check_broadcast() const {
    std::vector<Shape> shapes;
    for (const Array& array : arrays_) shapes.push_back(array.shape());
    try {
      broadcast_shapes(shapes);
    } catch (const Error& error) {
      fail<IndexError>("arrays among the indices: {}", error.what());
    }
  }

  std::string_view function_;
  Array source_;
  Arrays arrays_;
  int place_ = 0;
};

bool has_arrays(const Indices& indices) {
  return std::ranges::any_of(indices, is<Array>);
}

// x[mask] = row needs no indices, and so does not wait for the device.
bool assigns_under_mask(const Array& x, const Indices& indices, const Array& values) {
  const auto* mask = indices.size() == 1 ? std::get_if<Array>(&indices[0].part) : nullptr;
  if (mask == nullptr || mask->dtype() != DType::boolean) return false;
  if (values.ndim() > x.ndim() - mask->ndim()) return false;
  check_mask(*mask, x.shape(), 0);
  if (mask->size() == 0) return true;
  Operation operation({x, *mask, values});
  operation.assign(
      x, where(align_at(operation.value(*mask), 0, x.ndim()),
               fitted(operation.value(values, x.dtype()), x.shape()), operation.value(x)));
  return true;
}

void assign_to_view(const Array& x, const Indices& indices, const Array& values) {
  const Array target = indices.empty() ? x : viewed(x, view_of(x).indexed(indices));
  Operation operation({target, values});
  operation.assign(target, fitted(operation.value(values, x.dtype()), target.shape()));
}

}  // namespace

Array Array::at(const Indices& indices) const {
  if (has_arrays(indices)) return AdvancedIndexing("indexing", *this, indices).read();
  const Array view = viewed(*this, view_of(*this).indexed(indices));
  const bool is_element = view.ndim() == 0 && std::ranges::none_of(indices, is<Ellipsis>);
  return is_element ? copy(view) : view;
}

void Array::assign(const Indices& indices, const Array& values) const {
  if (state_->is_weak) fail<TypeError>("cannot assign to a plain number");
  if (assigns_under_mask(*this, indices, values)) return;
  if (has_arrays(indices)) {
    AdvancedIndexing("assignment", *this, indices).write(values, std::nullopt);
  } else {
    assign_to_view(*this, indices, values);
  }
  finish_assignment(*this);
}

Array take(const Array& x, const Array& indices, std::optional<int> axis) {
  if (!axis) return take(reshape(x, {x.size()}), indices, 0);
  if (indices.dtype() == DType::boolean) fail<IndexError>("take: indices are integers, not bool");
  Indices all(axis_of(*axis, x.ndim()), Slice{});
  all.emplace_back(indices);
  return AdvancedIndexing("take", x, all).read();
}

Array take_along_axis(const Array& x, const Array& indices, int axis) {
  axis = axis_of(axis, x.ndim());
  if (indices.ndim() != x.ndim()) fail("take_along_axis: the indices need {} axes", x.ndim());
  Operation operation({x, indices});
  const Value positions =
      normalized_indices(operation, indices, "take_along_axis", x.shape()[axis]);
  if (x.shape()[axis] > 0) return operation.result(gather(operation.value(x), positions, axis));
  const Shape others = anygpu::with_extent(x.shape(), axis, 1);
  return zeros(broadcast_shapes({others, indices.shape()}), x.dtype(), x.device());
}

void Array::add_at(const Indices& indices, const Array& values) const {
  if (!has_arrays(indices)) return assign(indices, add(at(indices), values));

  if (dtype() == DType::boolean) fail<TypeError>("add_at: is not defined for bool");
  AdvancedIndexing("add_at", *this, indices).write(values, anygpu::Reduction::sum);
  finish_assignment(*this);
}

Array update_slice(const Array& x, const Array& values, const Arrays& starts) {
  if (values.ndim() != x.ndim() || std::ssize(starts) != x.ndim()) {
    fail(
        "update_slice: an array of {0} axes needs values of {0} axes and {0} starts, not {1} and "
        "{2}",
        x.ndim(), values.ndim(), starts.size());
  }
  Arrays all = starts;
  all.insert(all.end(), {x, values});
  Operation operation(all);
  if (values.size() == 0) return copy(x);
  Values offsets;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (!is_integer(starts[axis].dtype()) || starts[axis].ndim() != 0) {
      fail<IndexError>("update_slice: each start is one integer, not {}",
                       to_string(Internals::of(starts[axis]).type));
    }
    const IndexUse use{"update_slice", x.shape()[axis]};
    const double span = as_double(values.shape()[axis] - 1);
    const Value first = checked_indices(operation.value(starts[axis]), use);
    offsets.push_back(checked_indices(cast(first, DType::int32) + span, use) - span);
  }
  return operation.result(
      update_slice(operation.value(x), operation.value(values, x.dtype()), offsets));
}

}  // namespace ag
