#include "compiler/fusion/lowering.h"
#include "support/integers.h"

namespace anygpu {
namespace {

using TransformKind = op::TileTransform::Kind;

// The row and the column of result kRow within its tile.
Coordinates place_of_result(const TransformWork& work) {
  const int64_t side = std::ssize(work.matrix);
  return unflatten(Index::variable(variable::kRow, side * side), {side, side});
}

void lower_direct_convolution(const Value& node, const Coordinates& tile, const SlotMap& slots,
                              TransformWork& work) {
  const Value& filters = node.input(2);
  const Shape patch(filters.shape().begin(), filters.shape().end() - 1);
  work.terms = element_count(patch);
  const Coordinates pixel = place_of_result(work);
  const Coordinates tap = unflatten(Index::variable(variable::kTerm, work.terms), patch);
  const Coordinates under_tap = {tile[0], tile[1],           tile[2],
                                 tap[2],  pixel[0] + tap[0], pixel[1] + tap[1]};
  BodyBuilder builder(slots);
  work.factors = builder.finish({builder.padded_element(node.input(1), under_tap),
                                 builder.padded_element(filters, concatenated(tap, {tile[3]}))});
}

void lower_direct_filter_gradient(const Value& node, const Coordinates& tile, const SlotMap& slots,
                                  TransformWork& work) {
  const Value& image_tiles = node.input(1);
  const Value& gradient = node.input(2);
  const Shape grid(image_tiles.shape().begin(), image_tiles.shape().begin() + 3);
  const int64_t side = image_tiles.extent(-1) - std::ssize(work.matrix) + 1;
  const Shape part = {ceil_div(element_count(grid), node.input(0).extent(0)), side, side};
  work.terms = element_count(part);
  const Coordinates term = unflatten(Index::variable(variable::kTerm, work.terms), part);
  const Coordinates source = unflatten(tile[0] * part[0] + term[0], grid);
  const Coordinates pixel = {source[0], source[1] * side + term[1], source[2] * side + term[2]};

  // A pixel that only fills a tile must not multiply an infinity by its gradient of 0.
  Bounds exists;
  for (const int axis : {0, 1, 2}) add_bound(exists, pixel[axis], gradient.extent(axis));
  const Coordinates tap = place_of_result(work);
  const Coordinates under_tap = concatenated(source, {tile[1], term[1] + tap[0], term[2] + tap[1]});
  BodyBuilder builder(slots);
  work.factors = builder.finish({builder.padded_element(image_tiles, under_tap, exists),
                                 builder.padded_element(gradient, concatenated(pixel, {tile[2]}))});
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
  if (op.kind == TransformKind::images) lower_direct_convolution(node, tile, slots, work);
  if (op.kind == TransformKind::filter_gradient)
    lower_direct_filter_gradient(node, tile, slots, work);

  const int64_t side = std::ssize(op.matrix);
  for (int64_t result = 0; result < side * side; ++result) {
    Coordinates at = tile;
    Bounds& exists = work.bounds.emplace_back();
    if (op.kind == TransformKind::images) {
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
