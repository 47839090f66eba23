#include "ops/scattering.h"

#include "ops/arrays.h"
#include "ops/cumulative.h"
#include "ops/resizing.h"
#include "ops/sorting.h"

namespace anygpu {
namespace {

// Up to this many comparisons, or this many for each element, one kernel beats a sort.
constexpr int64_t kFewComparisons = int64_t{1} << 20;
constexpr int64_t kFewPerElement = 16;

// Each element of the base is compared with all indices along the axis.
Value by_comparing(const Value& base, const Value& indices, const Value& values, int axis,
                   Reduction reduction) {
  const auto spread = [&](const Value& x) { return with_unit_axis(x, axis); };
  const Value hits =
      equal(spread(indices), align_at(iota({base.extent(axis)}, 0), axis, base.rank() + 1));
  const Value terms = where(hits, spread(values), identity_of(reduction, values.dtype()));
  return map(combiner_of(reduction), base,
             reshape(reduce(reduction, terms, {axis + 1}), base.shape()));
}

// The row-major index of each value in the base.
Value flattened(const Value& indices, const Shape& values, const Shape& base, int axis) {
  const int rank = static_cast<int>(base.size());
  Value flat = full({}, 0, DType::int32);
  for (int each = 0; each < rank; ++each) {
    const int64_t stride = element_count(base, each + 1, rank);
    flat = flat + (each == axis ? indices : iota(values, each)) * stride;
  }
  return flat;
}

}  // namespace

Value scatter_along(const Value& base, const Value& indices, const Value& values, int axis,
                    std::optional<Reduction> reduction) {
  if (base.size() == 0 || values.size() == 0) return base;
  axis = canonical_axis(axis, base.shape());
  const int64_t count = values.extent(axis);
  const int64_t comparisons = base.size() * count;
  // Comparing passes over the whole base, which is free only if all of it must be written anyway.
  const bool is_short =
      base.extent(axis) <= kFewPerElement || (count <= kFewPerElement && base.is<op::Fill>());
  if (reduction && comparisons <= (is_short ? kMaxElements : kFewComparisons)) {
    return by_comparing(base, indices, values, axis, *reduction);
  }

  // Sorting brings equal indices together, and only the last of each run is written.
  const auto [sorted, order] =
      sort(broadcast_to(indices, with_extent(indices.shape(), axis, count)), axis);
  Value results = gather(values, order, axis);
  if (reduction) {
    const Monoid monoid = monoid_of(*reduction, values.dtype());
    results = monoid.combine(gather(base, sorted, axis), cumulative(results, axis, monoid, sorted));
  }
  const Value writes = logical_and(not_equal(sorted, shifted(sorted, axis, -1, count, -1)),
                                   is_within(sorted, base.extent(axis)));
  return scatter(where(writes, flattened(sorted, values.shape(), base.shape(), axis), -1), results,
                 base);
}

Value update_slice(const Value& base, const Value& part, const Values& starts) {
  Value flat = full({}, 0, DType::int32);
  for (int axis = 0; axis < base.rank(); ++axis) {
    flat = flat * base.extent(axis) + (iota(part.shape(), axis) + starts[axis]);
  }
  return scatter(flat, part, base);
}

}  // namespace anygpu
