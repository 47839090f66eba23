#include "compiler/fusion/products.h"

#include "compiler/ir/taps.h"

namespace anygpu {
namespace {

using ProductKind = op::Product::Kind;

template <typename Item>
std::vector<Item> without_ends(const std::vector<Item>& items, int front, int back) {
  return {items.begin() + front, items.end() - back};
}

// One of the four dimensions of a product, and the axes that it runs over.
struct Dimension {
  Dimension(const char* name, const Shape& shape)
      : extent(element_count(shape)), at(unflatten(Index::variable(name, extent), shape)) {}

  int64_t extent;
  Coordinates at;
};

// The coordinates of the two operands and of the result, in terms of the GEMM's variables.
struct Mapping {
  ProductShape shape;
  Coordinates left;
  Coordinates right;
  Coordinates result;
  Bounds left_bounds = {};
  int64_t taps = 1;
  std::vector<std::vector<int>> live_taps = {};
};

Mapping map_matmul(const Shape& left, const Shape& right) {
  const Dimension batch(variable::kBatch, without_ends(left, 0, 2));
  const Dimension row(variable::kRow, {left[left.size() - 2]});
  const Dimension column(variable::kColumn, {right.back()});
  const Dimension depth(variable::kDepth, {left.back()});
  return {{batch.extent, row.extent, column.extent, depth.extent},
          concatenated(batch.at, {row.at[0], depth.at[0]}),
          concatenated(batch.at, {depth.at[0], column.at[0]}),
          concatenated(batch.at, {row.at[0], column.at[0]})};
}

// A convolution's GEMM has pixels as rows and filters as columns, and sums over a patch. That of
// the filter gradient has a patch as rows, and sums over the pixels.
Mapping map_patches(const op::Product& op, const Shape& filters, const Shape& outputs) {
  const bool forward = op.kind == ProductKind::convolution;
  const int64_t group_inputs = filters[filters.size() - 2];
  const Dimension group(variable::kBatch, {op.groups});
  const Dimension pixel(forward ? variable::kRow : variable::kDepth, without_ends(outputs, 0, 1));
  const Dimension patch(forward ? variable::kDepth : variable::kRow, without_ends(filters, 0, 1));
  const Dimension column(variable::kColumn, {filters.back() / op.groups});

  Coordinates image = {pixel.at[0]};
  for (size_t i = 0; i < op.windows.size(); ++i) {
    image.push_back(element_under_tap(op.windows[i], pixel.at[i + 1], patch.at[i]));
  }
  image.push_back(group.at[0] * group_inputs + patch.at.back());
  const Coordinates channel = {group.at[0] * column.extent + column.at[0]};
  const Dimension& row = forward ? pixel : patch;
  const Dimension& depth = forward ? patch : pixel;
  return {{op.groups, row.extent, column.extent, depth.extent},
          image,
          concatenated(depth.at, channel),
          concatenated(row.at, channel)};
}

// For each stride phase, the taps that lie within the windows. Empty if all of them do.
std::vector<std::vector<int>> live_taps(const std::vector<Window>& windows, const Shape& phases,
                                        const Shape& taps) {
  std::vector<std::vector<int>> live(element_count(phases));
  bool all_live = true;
  for (int phase = 0; phase < std::ssize(live); ++phase) {
    for (int tap = 0; tap < element_count(taps); ++tap) {
      bool exists = true;
      for (size_t i = 0; i < windows.size(); ++i) {
        Bounds unused;
        exists &= tap_over_element(windows[i], unflatten(phase, phases)[i], unflatten(tap, taps)[i],
                                   unused)
                      .number.constant() < windows[i].size;
      }
      if (exists) live[phase].push_back(tap);
      all_live &= exists;
    }
  }
  if (all_live) live.clear();
  return live;
}

// Each input pixel gathers from the outputs that read it. The pixels of one stride phase use the
// same taps, so each phase is a dense product of its own.
Mapping map_input_gradient(const op::Product& op, const Shape& filters, const Shape& images) {
  const int64_t group_outputs = filters.back() / op.groups;
  Shape phases;
  Shape pixels = {images[0]};
  Shape taps;
  for (size_t i = 0; i < op.windows.size(); ++i) {
    phases.push_back(phases_of(op.windows[i]));
    pixels.push_back(ceil_div(images[i + 1], phases.back()));
    taps.push_back(taps_per_element(op.windows[i]));
  }
  const Dimension batch(variable::kBatch, concatenated(phases, {op.groups}));
  const Dimension row(variable::kRow, pixels);
  const Dimension column(variable::kColumn, {filters[filters.size() - 2]});
  const Dimension depth(variable::kDepth, concatenated(taps, {group_outputs}));

  Mapping mapping{
      {batch.extent, row.extent, column.extent, depth.extent}, {row.at[0]}, {}, {row.at[0]}};
  for (size_t i = 0; i < op.windows.size(); ++i) {
    const Index element = row.at[i + 1] * phases[i] + batch.at[i];
    const Tap tap = tap_over_element(op.windows[i], element, depth.at[i], mapping.left_bounds);
    add_bound(mapping.left_bounds, tap.number, op.windows[i].size);
    mapping.left.push_back(tap.position);
    mapping.right.push_back(tap.number);
    mapping.result.push_back(element);
  }
  const Index output_channel = batch.at.back() * group_outputs + depth.at.back();
  mapping.left.push_back(output_channel);
  mapping.right.insert(mapping.right.end(), {column.at[0], output_channel});
  mapping.result.push_back(batch.at.back() * column.extent + column.at[0]);
  mapping.taps = element_count(taps);
  mapping.live_taps = live_taps(op.windows, phases, taps);
  return mapping;
}

Mapping mapping_of(const Value& node) {
  const auto& op = *node.as<op::Product>();
  const Shape& second = node.input(1).shape();
  if (op.kind == ProductKind::matmul) return map_matmul(node.input(0).shape(), second);
  if (op.kind == ProductKind::convolution) return map_patches(op, second, node.shape());
  if (op.kind == ProductKind::filter_gradient) return map_patches(op, node.shape(), second);
  return map_input_gradient(op, second, node.shape());
}

Body operand_body(const Value& operand, const Coordinates& at, const Bounds& bounds,
                  const SlotMap& slots) {
  BodyBuilder builder(slots);
  return builder.finish({builder.padded_element(operand, at, bounds)});
}

}  // namespace

ProductShape product_shape(const Value& node) {
  ProductShape shape = mapping_of(node).shape;
  shape.precision = node.as<op::Product>()->precision;
  return shape;
}

ProductWork lower_product(const Value& node, const SlotMap& slots) {
  const Mapping mapping = mapping_of(node);
  const Shape& shape = node.shape();
  Bounds bounds;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    add_bound(bounds, mapping.result[axis], shape[axis]);
  }
  return {.shape = product_shape(node),
          .left = operand_body(node.input(0), mapping.left, mapping.left_bounds, slots),
          .right = operand_body(node.input(1), mapping.right, {}, slots),
          .position = flatten(mapping.result, shape),
          .bounds = bounds,
          .taps = mapping.taps,
          .live_taps = mapping.live_taps};
}

}  // namespace anygpu
