// A blocked prefix scan. The axis is cut into short blocks, each block is scanned, and the blocks'
// totals are scanned recursively and added back. That reads the data twice.
#include "ops/cumulative.h"

#include <algorithm>

#include "ops/arrays.h"
#include "ops/resizing.h"
#include "support/integers.h"

namespace anygpu {
namespace {

constexpr int64_t kBlock = 8;

// Sliding windows have kBlock times as many elements, and must stay within a tensor's limit.
constexpr int64_t kMostWindowedElements = int64_t{1} << 24;

// Splits one axis into two: the blocks, and the offsets within a block.
class Blocks {
 public:
  Blocks(const Value& x, int axis)
      : axis_(canonical_axis(axis, x.shape())),
        size_(x.extent(axis)),
        length_(std::min(size_, kBlock)),
        count_(ceil_div(size_, length_)) {}

  int64_t length() const { return length_; }
  int64_t count() const { return count_; }

  Value split(const Value& x, double padding) const {
    return reshape(shifted(x, axis_, 0, count_ * length_, padding), apart(x.shape(), length_));
  }

  Value joined(const Value& blocks) const { return narrow(merged(blocks), axis_, 0, size_); }

  Value at(const Value& blocks, int64_t offset) const {
    return narrow(blocks, axis_ + 1, offset, 1);
  }
  Value offsets(int rank) const { return align_at(iota({length_}, 0), axis_ + 1, rank); }

  // Merges the two axes into one again.
  Value merged(const Value& blocks) const {
    Shape shape = blocks.shape();
    shape[axis_] *= shape[axis_ + 1];
    shape.erase(shape.begin() + axis_ + 1);
    return reshape(blocks, shape);
  }

  Value of_previous_block(const Value& totals, double padding) const {
    return reshape(shifted(totals, axis_, 1, count_, padding), apart(totals.shape(), 1));
  }

  // These two make far fewer nodes than combine_block(), so the graph compiles faster.
  Value totals(Reduction reduction, const Value& blocks) const {
    return reduce(reduction, blocks, {axis_ + 1});
  }

  Value running_totals(Reduction reduction, const Value& blocks, double identity) const {
    const Value taps =
        sliding_windows(blocks, {axis_ + 1}, {{.size = length_, .before = length_ - 1}}, identity);
    return reshape(reduce(reduction, taps, {blocks.rank()}), blocks.shape());
  }

 private:
  Shape apart(Shape shape, int64_t length) const {
    shape[axis_] = count_;
    shape.insert(shape.begin() + axis_ + 1, length);
    return shape;
  }

  int axis_;
  int64_t size_;
  int64_t length_;
  int64_t count_;
};

// Combines the elements of each block. `counts` returns a mask of the results that include an
// offset, or an empty Value if all do.
Value combine_block(const Blocks& blocks, const Value& x, const Monoid& monoid,
                    const std::function<Value(int64_t offset)>& counts) {
  Value total;
  for (int64_t offset = 0; offset < blocks.length(); ++offset) {
    Value term = blocks.at(x, offset);
    if (const Value mask = counts(offset)) term = where(mask, term, monoid.identity);
    total = total ? monoid.combine(total, term) : term;
  }
  return total;
}

}  // namespace

Monoid monoid_of(Reduction reduction, DType dtype) {
  return {[=](const Value& a, const Value& b) { return map(combiner_of(reduction), a, b); },
          identity_of(reduction, dtype), reduction};
}

Value cumulative(const Value& x, int axis, const Monoid& monoid, const Value& segments) {
  if (x.extent(axis) <= 1 || x.size() == 0) return x;
  const Blocks blocks(x, axis);
  const Value values = blocks.split(x, monoid.identity);
  const Value keys = segments ? blocks.split(segments, 0) : Value();
  const std::optional<Reduction> reduction =
      !keys && x.size() <= kMostWindowedElements ? monoid.reduction : std::nullopt;
  const auto is_reached = [&](int64_t offset) {
    const Value reached = less_equal(offset, blocks.offsets(values.rank()));
    return keys ? logical_and(reached, equal(keys, blocks.at(keys, offset))) : reached;
  };
  const Value within = reduction ? blocks.running_totals(*reduction, values, monoid.identity)
                                 : combine_block(blocks, values, monoid, is_reached);
  if (blocks.count() == 1) return blocks.joined(within);

  const Value last_keys = keys ? blocks.at(keys, blocks.length() - 1) : Value();
  const auto is_in_last_segment = [&](int64_t offset) {
    return keys ? equal(last_keys, blocks.at(keys, offset)) : Value();
  };
  const Value totals = reduction ? blocks.totals(*reduction, values)
                                 : combine_block(blocks, values, monoid, is_in_last_segment);
  const Value block_keys = keys ? blocks.merged(last_keys) : Value();
  Value before = blocks.of_previous_block(
      cumulative(blocks.merged(totals), axis, monoid, block_keys), monoid.identity);
  if (keys) {
    before = where(equal(keys, blocks.of_previous_block(block_keys, 0)), before, monoid.identity);
  }
  return blocks.joined(monoid.combine(before, within));
}

Value cumulative_sum(const Value& x, int axis) {
  return with_gradient(
      cumulative(x, axis, monoid_of(Reduction::sum, x.dtype())), {x},
      [axis](const Value& gradient, const Values&) {
        return std::vector{flip(cumulative_sum(flip(gradient, {axis}), axis), {axis})};
      });
}

Value fold(const Value& x, int axis, const Monoid& monoid) {
  if (x.size() == 0) return full(with_extent(x.shape(), axis, 1), monoid.identity, x.dtype());
  if (x.extent(axis) == 1) return x;
  const Blocks blocks(x, axis);
  const Value totals = combine_block(blocks, blocks.split(x, monoid.identity), monoid,
                                     [](int64_t) { return Value(); });
  return fold(blocks.merged(totals), axis, monoid);
}

}  // namespace anygpu
