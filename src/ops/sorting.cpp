// An LSD radix sort. Each pass ranks the elements of a row by one byte, and scatters them.
#include "ops/sorting.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ops/arrays.h"
#include "ops/cumulative.h"
#include "ops/resizing.h"
#include "support/integers.h"

namespace anygpu {
namespace {

constexpr int64_t kDigits = op::RadixHistogram::kDigits;

// Up to this length, comparing all pairs is less work than counting digits.
constexpr int64_t kShortRow = 96;

Value ranks_by_comparing(const Value& keys) {
  const int64_t length = keys.extent(1);
  const Value own = reshape(keys, {keys.extent(0), length, 1});
  const Value other = reshape(keys, {keys.extent(0), 1, length});
  const Value is_earlier = less(iota({length, length}, 1), iota({length, length}, 0));
  const Value precedes = where(is_earlier, less_equal(other, own), less(other, own));
  return reshape(sum(cast(precedes, DType::int32), {2}), keys.shape());
}

Value ranks_by_counting(const Value& digits) {
  const int64_t rows = digits.extent(0);
  const int64_t length = digits.extent(1);
  const int64_t tile = std::min(round_up(length, kDigits), op::RadixHistogram::kLongestRow);
  const int64_t tiles = ceil_div(length, tile);
  // The padding has the last digit, and so stays at the end.
  const Value padded = shifted(digits, 1, 0, tiles * tile, kDigits - 1);
  const Value histograms =
      reshape(cast(radix_histogram(reshape(padded, {rows * tiles, tile})), DType::int32),
              {rows, tiles, tile + kDigits});

  const Value counts = narrow(histograms, 2, tile, kDigits);
  const Value so_far = cumulative_sum(counts, 1);
  const Value totals = narrow(so_far, 1, tiles - 1, 1);
  const Value starts = cumulative_sum(totals, 2) - totals + so_far - counts;
  const Value ranks = gather(starts, reshape(cast(padded, DType::int32), {rows, tiles, tile}), 2) +
                      narrow(histograms, 2, 0, tile);
  return narrow(reshape(ranks, padded.shape()), 1, 0, length);
}

Sorted moved_to(const Value& ranks, const Sorted& rows) {
  const Value flat = ranks + iota(ranks.shape(), 0) * ranks.extent(1);
  return {scatter(flat, rows.values), scatter(flat, rows.indices)};
}

Sorted sort_rows(const Value& x, bool descending) {
  const auto keys_of = [&](const Value& values) {
    const Value keys = sort_key(values);
    return descending ? highest_of(keys.dtype()) - keys : keys;
  };
  Sorted rows{x, iota(x.shape(), 1)};
  if (x.extent(1) <= kShortRow && x.size() <= kMaxElements / x.extent(1)) {
    return moved_to(ranks_by_comparing(keys_of(x)), rows);
  }
  // A 16-bit float has the key of a float32, whose low bytes need no pass.
  const int64_t end = is_16_bit_float(x.dtype()) ? 4 : size_of(x.dtype());
  const int64_t first = x.dtype() == DType::float16 ? 1 : end - size_of(x.dtype());
  for (int64_t byte = first; byte < end; ++byte) {
    const Value high = map(ScalarOp::shift_right, keys_of(rows.values), 8 * byte);
    rows = moved_to(ranks_by_counting(cast(high, DType::uint8)), rows);
  }
  return rows;
}

// The indices of each row's k largest keys. They lie in the k blocks with the largest maxima.
Value largest_keys(const Value& keys, int64_t k) {
  constexpr int64_t kShortestBlock = 4;
  const int64_t rows = keys.extent(0);
  const int64_t length = keys.extent(1);
  if (length <= std::max(kShortRow / 2, k * kShortestBlock * kShortestBlock)) {
    return narrow(sort_rows(keys, true).indices, 1, 0, k);
  }
  const auto block =
      static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::sqrt(length / k))));
  const int64_t blocks = ceil_div(length, block);
  // The padding comes last, and so loses every tie.
  const Value padded = shifted(keys, 1, 0, blocks * block, 0);
  const Value maxima = reshape(max(reshape(padded, {rows, blocks, block}), {2}), {rows, blocks});
  const Value chosen =
      k > 1 ? sort_rows(largest_keys(maxima, k), false).values : largest_keys(maxima, k);
  const Value candidates =
      reshape(with_unit_axis(chosen, 2) * block + iota({block}, 0), {rows, k * block});
  return gather(candidates, largest_keys(gather(padded, candidates, 1), k), 1);
}

}  // namespace

Value sort_key(const Value& x) {
  const DType word = size_of(x.dtype()) == 8 ? DType::uint64 : DType::uint32;
  if (!is_float(x.dtype())) return cast(x, word) + std::fabs(lowest_of(x.dtype()));
  const Value wide = is_16_bit_float(x.dtype()) ? cast(x, DType::float32) : x;
  const double middle = std::ldexp(1.0, static_cast<int>(8 * size_of(word) - 1));
  const Value size = bitcast(abs(wide));
  return where(is_nan(wide), highest_of(word), where(less(wide, 0), middle - size, middle + size));
}

Sorted sort(const Value& x, int axis, bool descending) {
  const int64_t length = x.extent(axis);
  if (x.size() == 0 || length == 1) return {x, iota(x.shape(), axis)};
  const Value lines = move_axis(x, axis, -1);
  const Sorted rows = sort_rows(reshape(lines, {x.size() / length, length}), descending);
  const auto restored = [&](const Value& y) {
    return move_axis(reshape(y, lines.shape()), -1, axis);
  };
  return {restored(rows.values), restored(rows.indices)};
}

Sorted largest(const Value& x, int axis, int64_t k) {
  const int64_t length = x.extent(axis);
  if (x.size() == 0 || k == 0 || k * 16 >= length) {
    const Sorted all = sort(x, axis, true);
    return {narrow(all.values, axis, 0, k), narrow(all.indices, axis, 0, k)};
  }
  const Value lines = move_axis(x, axis, -1);
  const Value rows = largest_keys(sort_key(reshape(lines, {x.size() / length, length})), k);
  const Value indices = move_axis(reshape(rows, with_extent(lines.shape(), -1, k)), -1, axis);
  return {gather(x, indices, axis), indices};
}

}  // namespace anygpu
