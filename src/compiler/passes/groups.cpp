// The filter gradient of a convolution with narrow groups is many products that each fill a
// fraction of a tile. This pass merges neighbouring groups, and keeps the diagonal blocks of their
// result. The other directions stay apart: their block-diagonal filters would multiply an infinity
// by zero, and spread it to other groups.
#include "compiler/passes/passes.h"
#include "ops/arrays.h"

namespace anygpu {

Values merge_groups(const Values& outputs, const Target& target, Precision precision) {
  return revise(outputs, [&](const Value& node) -> Value {
    const auto* given = node.as<op::Product>();
    if (given == nullptr || given->kind != op::Product::Kind::filter_gradient) return node;
    const Shape& filters = node.shape();
    const int64_t inputs = filters[filters.size() - 2];
    const int64_t results = filters.back() / given->groups;
    const Precision used = given->precision == Precision::fp32 ? precision : given->precision;
    int64_t merged = target.narrowest_group(used) / std::max(inputs, results);
    while (merged > 1 && given->groups % merged != 0) --merged;
    if (merged <= 1) return node;

    op::Product op = *given;
    op.groups /= merged;
    const Value wide(op, node.inputs(), {with_extent(filters, -2, inputs * merged), node.dtype()});
    const int64_t taps = element_count(filters, 0, node.rank() - 2);
    const Shape blocks = {taps, merged, inputs, op.groups, merged, results};
    const Value is_diagonal = equal(iota(blocks, 1), iota(blocks, 4));
    return reshape(sum(where(is_diagonal, reshape(wide, blocks), 0), {1}), filters);
  });
}

}  // namespace anygpu
