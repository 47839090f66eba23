// The cost model picks few tiles for the small shapes of tests, so here each one is forced.
#include <fmt/core.h>

#include "autodiff/gradients.h"
#include "engine/cases.h"
#include "engine/poses.h"
#include "ops/arrays.h"

namespace anygpu::testing {
namespace {

using opencl::Tile;

// Makes the outputs for one tile from inputs of any shapes.
using Draw = std::function<Value(const Shape&)>;
using Workload = std::function<Values(const Tile&, const Draw&)>;

void check_every_tile(int64_t splits, const Workload& workload) {
  if (!tests_opencl()) GTEST_SKIP() << "tiles belong to OpenCL devices";
  const opencl::Tuning tuning(posed_info());
  ASSERT_FALSE(tuning.tiles().empty());
  for (const Tile& tile : tuning.tiles()) {
    SCOPED_TRACE(fmt::format("tile {}x{}x{}, {}x{} per item", tile.rows, tile.columns, tile.depth,
                             tile.item_rows, tile.item_columns));
    Random random(3);
    Contents inputs;
    const Values outputs = workload(
        tile, [&](const Shape& shape) { return draw_input(floats(shape), random, inputs); });
    const auto forced = [=](const ProductShape&) { return opencl::Tiling{tile, splits}; };
    expect_device_agrees(open_posed_device(forced), inputs, outputs);
  }
}

// One whole tile and a part of the next, along every axis.
Values matmul_past_the_tile(const Tile& tile, const Draw& draw) {
  const int64_t depth = 3 * tile.depth + 5;
  return {matmul(draw({tile.rows + 3, depth}), draw({depth, tile.columns + 1}))};
}

Values every_layout(const Tile& tile, const Draw& draw, int64_t excess) {
  const int64_t rows = tile.rows + excess;
  const int64_t columns = tile.columns + excess;
  const int64_t depth = 3 * tile.depth + excess;
  Values outputs;
  for (const Value& a : {draw({rows, depth}), matrix_transpose(draw({depth, rows}))}) {
    for (const Value& b : {draw({depth, columns}), matrix_transpose(draw({columns, depth}))}) {
      outputs.push_back(matmul(a, b));
    }
  }
  return outputs;
}

Values every_direction(const Draw& draw, int64_t channels) {
  const Values inputs = {draw({2, 9, 7, channels}), draw({3, 3, channels, channels + 4})};
  const Value result = convolution(inputs[0], inputs[1], {{3, 2, 1, 0}, {3, 1, 1, 1}});
  Values outputs = vjp({result}, {draw(result.shape())}, inputs);
  outputs.push_back(result);
  return outputs;
}

class Tiles : public ::testing::TestWithParam<int64_t> {};
class TileSweep : public Tiles {};

TEST_P(Tiles, MultiplyRaggedMatrices) {
  check_every_tile(GetParam(), matmul_past_the_tile);
}

TEST_P(TileSweep, MultipliesEveryLayout) {
  for (const int64_t excess : {0, 3, 4}) {
    check_every_tile(GetParam(), [=](const Tile& tile, const Draw& draw) {
      return every_layout(tile, draw, excess);
    });
  }
}

TEST_P(TileSweep, ConvolvesInEveryDirection) {
  for (const int64_t channels : {5, 12}) {
    check_every_tile(
        GetParam(), [=](const Tile&, const Draw& draw) { return every_direction(draw, channels); });
  }
}

std::string name_of_splits(const ::testing::TestParamInfo<int64_t>& splits) {
  return splits.param == 1 ? "whole" : "split";
}

INSTANTIATE_TEST_SUITE_P(, Tiles, ::testing::Values(1, 3), name_of_splits);
INSTANTIATE_TEST_SUITE_P(, TileSweep, ::testing::Values(1, 3), name_of_splits);

}  // namespace
}  // namespace anygpu::testing
