#include "anygpu/sorting.h"

#include <bit>

#include "anygpu/creation.h"
#include "anygpu/math.h"
#include "anygpu/reductions.h"
#include "anygpu/shapes.h"
#include "arrays/core/operation.h"
#include "ops/cumulative.h"
#include "ops/resizing.h"
#include "ops/sorting.h"

namespace ag {
namespace {

// Returns the values and their indices. Dead code elimination removes whichever is not used.
std::pair<Array, Array> sorted(const Array& x, int axis, bool descending) {
  Operation operation({x});
  const auto [values, indices] = sort(operation.value(x), axis_of(axis, x.ndim()), descending);
  return {operation.result(values), operation.result(cast(indices, DType::int64))};
}

// Sorts a vector so that equal elements are neighbours. Complex numbers go by their real parts, and
// then by their imaginary parts, as in NumPy.
std::pair<Array, Array> grouped(const Array& x) {
  if (!is_complex(x.dtype())) return sorted(x, 0, false);
  const Array by_imaginary = argsort(imag(x), 0);
  const Array order = take(by_imaginary, argsort(take(real(x), by_imaginary), 0));
  return {take(x, order), order};
}

// A binary search, one bit of the answer at a time.
Value count_before(const Value& keys, const Value& wanted, bool with_equals) {
  Value count = anygpu::full(wanted.shape(), 0, DType::int32);
  for (uint64_t bit = std::bit_floor<uint64_t>(keys.size()); bit > 0; bit /= 2) {
    const Value more = count + static_cast<double>(bit);
    const Value last = gather(keys, more - 1, 0);
    const Value is_before = with_equals ? less_equal(last, wanted) : less(last, wanted);
    count = where(logical_and(is_before, less_equal(more, as_double(keys.size()))), more, count);
  }
  return count;
}

}  // namespace

Array sort(const Array& x, int axis, bool descending) {
  return sorted(x, axis, descending).first;
}

Array argsort(const Array& x, int axis, bool descending) {
  return sorted(x, axis, descending).second;
}

std::pair<Array, Array> top_k(const Array& x, int64_t k, int axis) {
  axis = axis_of(axis, x.ndim());
  if (k < 0 || k > x.shape()[axis])
    fail("top_k: an axis of {} has no {} elements", x.shape()[axis], k);
  Operation operation({x});
  const auto [values, indices] = largest(operation.value(x), axis, k);
  const Arrays first = operation.finished({values, cast(indices, DType::int64)});
  return {first[0], first[1]};
}

Array searchsorted(const Array& sorted, const Array& values, bool after_equals) {
  if (sorted.ndim() != 1) fail("searchsorted: takes a vector, not the shape {}", sorted.shape());
  const auto search = [&](const Values& v) {
    const Value wanted = sort_key(reshape(v[1], {v[1].size()}));
    return reshape(cast(count_before(sort_key(v[0]), wanted, after_equals), DType::int64),
                   values.shape());
  };
  const DType dtype = result_type({sorted, values});
  return is_float(dtype) ? apply_exactly({sorted, values}, search)
                         : apply({sorted, values}, search, dtype);
}

Array isin(const Array& x, const Array& candidates) {
  if (candidates.size() == 0) return zeros(x.shape(), DType::boolean, candidates.device());
  if (candidates.ndim() == 0) return x == candidates;
  const Array ordered = sort(reshape(candidates, {-1}));
  return take(ordered, minimum(searchsorted(ordered, x), ordered.size() - 1)) == x;
}

Arrays nonzero(const Array& x) {
  if (x.ndim() == 0) fail("nonzero: an array without axes has no indices");
  Operation operation({x});
  const Value is_set = reshape(operation.value(x, DType::boolean), {x.size()});
  // This is an array, so that reading its last element materializes the whole prefix sum once.
  const Array counts = operation.result(cumulative_sum(cast(is_set, DType::int32), 0));
  const int64_t count =
      x.size() > 0 ? operation.read(narrow(operation.value(counts), 0, x.size() - 1, 1)) : 0;
  Value flat = anygpu::full({count}, 0, DType::int32);
  if (count > 0)
    flat =
        scatter(where(is_set, operation.value(counts) - 1, -1), anygpu::iota({x.size()}, 0), flat);
  Values indices(x.ndim());
  for (int axis = x.ndim(); axis-- > 0;) {
    indices[axis] = cast(map(ScalarOp::remainder, flat, as_double(x.shape()[axis])), DType::int64);
    flat = map(ScalarOp::quotient, flat, as_double(x.shape()[axis]));
  }
  return operation.finished(indices);
}

Unique unique_all(const Array& x) {
  const auto [values, order] = grouped(reshape(x, {x.size()}));
  eval({values, order});
  const Array starts_run = apply({values}, [](const Values& v) {
    return logical_or(equal(anygpu::iota(v[0].shape(), 0), 0),
                      not_equal(v[0], shifted(v[0], 0, 1, v[0].size(), 0)));
  });
  const Array starts = nonzero(starts_run)[0];
  const Array inverse = apply({order, cumulative_sum(starts_run) - 1}, [&](const Values& v) {
    return reshape(scatter(cast(v[0], DType::int32), v[1]), x.shape());
  });
  return {take(values, starts), take(order, starts), inverse,
          diff(pad(starts, {{0, 1}}, "constant", x.size()))};
}

}  // namespace ag
