#include "compiler/fusion/lowering.h"

namespace anygpu {
namespace {

void lower_direct_sum(const Value& node, const Coordinates& tile, const SlotMap& slots,
                      TransformWork& work) {
  const Value& filters = node.input(2);
  const Shape patch(filters.shape().begin(), filters.shape().end() - 1);
  work.terms = element_count(patch);
  const int64_t side = std::ssize(work.matrix);
  const Coordinates pixel = unflatten(Index::variable(variable::kRow, side * side), {side, side});
  const Coordinates tap = unflatten(Index::variable(variable::kTerm, work.terms), patch);
  const Coordinates under_tap = {tile[0], tile[1],           tile[2],
                                 tap[2],  pixel[0] + tap[0], pixel[1] + tap[1]};
  BodyBuilder builder(slots);
  work.factors = builder.finish({builder.padded_element(node.input(1), under_tap),
                                 builder.padded_element(filters, concatenated(tap, {tile[3]}))});
}

}  // namespace

TransformWork lower_transform(const Value& node, const SlotMap& slots) {
  const auto& op = *node.as<op::TileTransform>();
  const Value& source = node.input(0);
  const Shape grid(source.shape().begin(), source.shape().end() - 2);
  TransformWork work{.tiles = element_count(grid), .matrix = op.matrix};
  const Coordinates tile = unflatten(Index::variable(variable::kTile, work.tiles), grid);

  BodyBuilder builder(slots);
  std::vector<int> elements;
  const int64_t size = source.extent(-1);
  for (int64_t element = 0; element < size * size; ++element) {
    const Coordinates at = concatenated(tile, {element / size, element % size});
    elements.push_back(builder.padded_element(source, at));
  }
  work.elements = builder.finish(elements);
  if (op.forms_images) lower_direct_sum(node, tile, slots, work);

  const int64_t side = std::ssize(op.matrix);
  for (int64_t result = 0; result < side * side; ++result) {
    Coordinates at = tile;
    Bounds& exists = work.bounds.emplace_back();
    if (op.forms_images) {
      at[1] = at[1] * side + result / side;
      at[2] = at[2] * side + result % side;
      for (const int axis : {1, 2}) add_bound(exists, at[axis], node.extent(axis));
    } else {
      at.insert(at.begin(), {result / side, result % side});
    }
    work.positions.push_back(flatten(at, node.shape()));
  }
  return work;
}

}  // namespace anygpu
