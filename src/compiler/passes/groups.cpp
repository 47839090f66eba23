// A convolution with narrow groups is many products that each fill a fraction of a tile. This pass
// merges neighbouring groups, whose filters then form a block-diagonal matrix.
#include "compiler/passes/passes.h"
#include "ops/arrays.h"

namespace anygpu {
namespace {

class GroupMerger {
 public:
  GroupMerger(const Shape& filters, int64_t groups, int64_t merged)
      : filters_(filters),
        wide_(with_extent(filters, -2, filters[filters.size() - 2] * merged)),
        apart_{element_count(filters, 0, static_cast<int>(filters.size()) - 2),
               merged,
               filters[filters.size() - 2],
               groups / merged,
               merged,
               filters.back() / groups} {}

  const Shape& wide_shape() const { return wide_; }

  Value widened(const Value& filters) const {
    return reshape(diagonal_blocks(reshape(filters, with_extent(apart_, 1, 1))), wide_);
  }

  Value narrowed(const Value& wide) const {
    return reshape(sum(diagonal_blocks(reshape(wide, apart_)), {1}), filters_);
  }

 private:
  Value diagonal_blocks(const Value& x) const {
    return where(equal(iota(apart_, 1), iota(apart_, 4)), x, 0);
  }

  Shape filters_;
  Shape wide_;
  Shape apart_;  // taps, the group of the input, its channel, merged groups, that of the output, its channel
};

}  // namespace

Values merge_groups(const Values& outputs, const Target& target, Precision precision) {
  return revise(outputs, [&](const Value& node) -> Value {
    const auto* given = node.as<op::Product>();
    if (given == nullptr || given->groups == 1) return node;
    const bool gives_filters = given->kind == op::Product::Kind::filter_gradient;
    const Shape& filters = gives_filters ? node.shape() : node.input(1).shape();
    const int64_t channels = std::max(filters[filters.size() - 2], filters.back() / given->groups);
    const Precision used = given->precision == Precision::fp32 ? precision : given->precision;
    int64_t merged = target.narrowest_group(used) / channels;
    while (merged > 1 && given->groups % merged != 0) --merged;
    if (merged <= 1) return node;

    const GroupMerger merger(filters, given->groups, merged);
    op::Product op = *given;
    op.groups /= merged;
    if (!gives_filters) return {op, {node.input(0), merger.widened(node.input(1))}, node.type()};
    return merger.narrowed({op, node.inputs(), {merger.wide_shape(), node.dtype()}});
  });
}

}  // namespace anygpu
