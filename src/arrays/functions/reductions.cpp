#include "anygpu/reductions.h"

#include <algorithm>
#include <cmath>

#include "anygpu/math.h"
#include "anygpu/shapes.h"
#include "arrays/core/operation.h"
#include "ops/cumulative.h"
#include "ops/nn.h"
#include "ops/resizing.h"
#include "ops/sorting.h"

namespace ag {
namespace {

using anygpu::Reduction;

// The reduced axes of one call, and the shape of its result.
class Over {
 public:
  Over(const Array& x, const Axes& axis, bool keepdims) : x_(x), axes_(axes_of(axis, x.ndim())) {
    std::ranges::sort(axes_);
    for (int each = 0; each < x.ndim(); ++each) {
      const bool is_reduced = std::ranges::binary_search(axes_, each);
      if (is_reduced) count_ *= x.shape()[each];
      if (!is_reduced) order_.push_back(each);
      if (!is_reduced || keepdims) shape_.push_back(is_reduced ? 1 : x.shape()[each]);
    }
    order_.insert(order_.end(), axes_.begin(), axes_.end());
  }

  const anygpu::Axes& axes() const { return axes_; }
  int64_t count() const { return count_; }

  // Computes in the type `work`, and casts the result to `dtype`.
  Array run(DType work, DType dtype, const std::function<Value(const Value&)>& function) const {
    return apply(
        {x_}, [&](const Values& v) { return reshape(cast(function(v[0]), dtype), shape_); }, work);
  }

  Array on_floats(const std::function<Value(const Value&)>& function) const {
    return run(at_least_float32(x_.dtype()), inexact(x_.dtype()), function);
  }

  // As in NumPy, a statistic of wide integers is a float64: x - mean(x) needs those digits.
  Array statistic(const std::function<Value(const Value&)>& function) const {
    if (!is_integer(x_.dtype()) || size_of(x_.dtype()) < 4) return on_floats(function);
    if (x_.device().has_float64()) return run(DType::float64, DType::float64, function);
    return apply_exactly({x_}, [&](const Values& v) { return reshape(function(v[0]), shape_); });
  }

  // Reshapes x to a matrix with one row for each result.
  Value rows(const Value& x) const {
    return reshape(transpose(x, order_), {anygpu::element_count(shape_), count_});
  }

  // Each element's index within its row.
  Value indices() const {
    Shape shape(x_.ndim(), 1);
    for (const int axis : axes_) shape[axis] = x_.shape()[axis];
    return anygpu::flat_indices(shape, DType::int32);
  }

  const Over& not_empty(std::string_view function) const {
    if (count_ == 0) fail("{}: an empty axis of {} has none", function, x_.shape());
    return *this;
  }

 private:
  const Array& x_;
  anygpu::Axes axes_;
  anygpu::Axes order_;
  Shape shape_;
  int64_t count_ = 1;
};

DType total_type(DType own, std::optional<DType> wanted) {
  if (wanted || is_inexact(own)) return wanted.value_or(own);
  return is_integer(own) && !is_signed(own) ? DType::uint64 : DType::int64;
}

// The accumulator type for sums and products of `dtype`.
DType working_type(DType dtype) {
  return dtype == DType::boolean ? DType::int32 : is_16_bit_float(dtype) ? DType::float32 : dtype;
}

DType ordered_type(DType dtype) {
  return dtype == DType::boolean ? DType::uint8 : dtype;
}

anygpu::Monoid products() {
  return {[](const Value& a, const Value& b) { return a * b; }, 1};
}

Array extreme(Reduction which, const Array& x, const Over& over) {
  return over.run(ordered_type(x.dtype()), x.dtype(),
                  [&](const Value& v) { return reduce(which, v, over.axes()); });
}

Array index_of_extreme(Reduction which, const Array& x, const Over& over) {
  return over.run(ordered_type(x.dtype()), DType::int64, [&](const Value& v) {
    const Value wins = logical_or(equal(v, reduce(which, v, over.axes())), is_nan(v));
    return reduce(Reduction::min, where(wins, over.indices(), as_double(over.count())),
                  over.axes());
  });
}

Value count_of(const Value& truths, const Over& over) {
  return sum(cast(truths, DType::int32), over.axes());
}

// A long sum of similar numbers drifts by many ulps, which shows in x - mean(x). So the same pass
// also sums the differences from the first element, and that sum is used if the first element is
// near the mean. As in NumPy, only a mean along the last axis is this accurate.
Value mean_of(const Value& x, const Over& over) {
  constexpr int64_t kShortSum = 128;
  const double count = as_double(over.count());
  Value plain = sum(x, over.axes()) / count;
  if (over.count() <= kShortSum || over.axes().back() != x.rank() - 1) return plain;
  Value first = x;
  for (const int axis : over.axes()) first = narrow(first, axis, 0, 1);
  const Value distance = sum(x - first, over.axes()) / count;
  const Value is_near = less(abs(distance) * 16, abs(first));
  return plain + stop_gradient(where(is_near, first + distance - plain, 0));
}

// The corrected two-pass algorithm: the sum of the deviations is the mean's rounding error, and the
// second term removes it.
Value variance_of(const Value& x, const Over& over, double correction) {
  const double count = as_double(over.count());
  const Value origin = typical_value(x, over.axes());
  const Value deviation = x - stop_gradient(origin + sum(x - origin, over.axes()) / count);
  const Value drift = sum(deviation, over.axes());
  const Value squares = sum(deviation * deviation, over.axes()) - drift * drift / count;
  return maximum(squares, 0) / std::max(count - correction, 0.0);
}

Array running(const Array& x, std::optional<int> axis, std::optional<DType> dtype,
              bool include_initial, double initial, Value (*function)(const Value&, int)) {
  const Array source = axis ? x : reshape(x, {x.size()});
  const int along = axis_of(axis.value_or(0), source.ndim());
  const DType wanted = total_type(x.dtype(), dtype);
  const auto formula = [&](const Values& v) {
    const Value totals = cast(function(cast(v[0], working_type(wanted)), along), wanted);
    return include_initial ? shifted(totals, along, 1, totals.extent(along) + 1, initial) : totals;
  };
  return apply({source}, formula, wanted);
}

}  // namespace

Array sum(const Array& x, const Axes& axis, bool keepdims, std::optional<DType> dtype) {
  const Over over(x, axis, keepdims);
  const DType wanted = total_type(x.dtype(), dtype);
  return over.run(wanted, wanted,
                  [&](const Value& v) { return sum(cast(v, working_type(wanted)), over.axes()); });
}

Array prod(const Array& x, const Axes& axis, bool keepdims, std::optional<DType> dtype) {
  const Over over(x, axis, keepdims);
  const DType wanted = total_type(x.dtype(), dtype);
  return over.run(wanted, wanted, [&](const Value& v) {
    return fold(over.rows(cast(v, working_type(wanted))), 1, products());
  });
}

Array max(const Array& x, const Axes& axis, bool keepdims) {
  return extreme(Reduction::max, x, Over(x, axis, keepdims).not_empty("max"));
}

Array min(const Array& x, const Axes& axis, bool keepdims) {
  return extreme(Reduction::min, x, Over(x, axis, keepdims).not_empty("min"));
}

Array argmax(const Array& x, const Axes& axis, bool keepdims) {
  return index_of_extreme(Reduction::max, x, Over(x, axis, keepdims).not_empty("argmax"));
}

Array argmin(const Array& x, const Axes& axis, bool keepdims) {
  return index_of_extreme(Reduction::min, x, Over(x, axis, keepdims).not_empty("argmin"));
}

Array mean(const Array& x, const Axes& axis, bool keepdims) {
  const Over over(x, axis, keepdims);
  return over.statistic([&](const Value& v) { return mean_of(v, over); });
}

Array median(const Array& x, const Axes& axis, bool keepdims) {
  const Over over(x, axis, keepdims);
  const int64_t n = over.count();
  if (n == 0) return mean(x, axis, keepdims);
  return over.statistic([&](const Value& v) {
    const Value sorted = sort(over.rows(v), 1).values;
    const auto at = [&](int64_t place) { return narrow(sorted, 1, place, 1); };
    return where(is_nan(at(n - 1)), NAN,
                 n % 2 == 1 ? at(n / 2) : (at(n / 2 - 1) + at(n / 2)) * 0.5);
  });
}

Array logsumexp(const Array& x, const Axes& axis, bool keepdims) {
  const Over over(x, axis, keepdims);
  return over.on_floats([&](const Value& v) {
    const Value largest = stop_gradient(max(v, over.axes()));
    const Value shift = where(less(abs(largest), INFINITY), largest, 0);
    return log(sum(exp(v - shift), over.axes())) + shift;
  });
}

Array all(const Array& x, const Axes& axis, bool keepdims) {
  const Over over(x, axis, keepdims);
  return over.run(DType::boolean, DType::boolean,
                  [&](const Value& v) { return equal(count_of(logical_not(v), over), 0); });
}

Array any(const Array& x, const Axes& axis, bool keepdims) {
  const Over over(x, axis, keepdims);
  return over.run(DType::boolean, DType::boolean,
                  [&](const Value& v) { return count_of(v, over); });
}

Array count_nonzero(const Array& x, const Axes& axis, bool keepdims) {
  const Over over(x, axis, keepdims);
  return over.run(DType::boolean, DType::int64, [&](const Value& v) { return count_of(v, over); });
}

Array var(const Array& x, const Axes& axis, bool keepdims, double correction) {
  if (is_complex(x.dtype()))
    return var(real(x), axis, keepdims, correction) + var(imag(x), axis, keepdims, correction);
  const Over over(x, axis, keepdims);
  return over.statistic([&](const Value& v) { return variance_of(v, over, correction); });
}

Array stddev(const Array& x, const Axes& axis, bool keepdims, double correction) {
  if (is_complex(x.dtype())) return sqrt(var(x, axis, keepdims, correction));
  const Over over(x, axis, keepdims);
  return over.statistic([&](const Value& v) { return sqrt(variance_of(v, over, correction)); });
}

Array cumulative_sum(const Array& x, std::optional<int> axis, std::optional<DType> dtype,
                     bool include_initial) {
  return running(x, axis, dtype, include_initial, 0, anygpu::cumulative_sum);
}

Array cumulative_prod(const Array& x, std::optional<int> axis, std::optional<DType> dtype,
                      bool include_initial) {
  return running(x, axis, dtype, include_initial, 1,
                 [](const Value& v, int along) { return cumulative(v, along, products()); });
}

Array diff(const Array& x, int n, int axis) {
  if (n < 0) fail("diff: the order {} is negative", n);
  Indices later(axis_of(axis, x.ndim()) + 1, Slice{});
  Indices earlier = later;
  later.back() = Slice{1};
  earlier.back() = Slice{0, -1};
  Array result = copy(x);
  for (int order = 0; order < n; ++order) {
    result =
        (x.dtype() == DType::boolean ? not_equal : subtract)(result.at(later), result.at(earlier));
  }
  return result;
}

}  // namespace ag
