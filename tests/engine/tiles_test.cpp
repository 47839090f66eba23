// The cost model picks few tiles for the small shapes of tests, so here each one is forced.
#include <fmt/core.h>

#include "autodiff/gradients.h"
#include "engine/cases.h"
#include "engine/poses.h"
#include "ops/arrays.h"
#include "support/test_device.h"

namespace anygpu::testing {
namespace {

using codegen::Tile;

// Makes the outputs for one tile from inputs of any shapes.
using Draw = std::function<Value(const Shape&)>;
using Workload = std::function<Values(const Tile&, const Draw&)>;

// Multiples of 1/32, which every precision holds exactly. So all must give float32's answer.
Value draw_exact(const Shape& shape, Random& random, Contents& inputs) {
  InputSpec spec = floats(shape);
  spec.exactly.resize(element_count(shape));
  for (double& value : spec.exactly) value = static_cast<double>(random.integer(-32, 32)) / 32;
  return draw_input(spec, random, inputs);
}

std::vector<Tile> tiles_to_check(Precision precision) {
  std::vector<Tile> tiles = codegen::GpuTarget(posed_info()).tiles(precision);
  if (tiles.at(0).core == codegen::Core::matrix) {
    const bool is_simulated = test_device()->info().matrix_unit.kind == MatrixUnit::Kind::none;
    return is_simulated ? std::vector{tiles.back()} : tiles;
  }
  if (tiles.at(0).core != codegen::Core::tensor) {
    return precision == Precision::fp32 ? tiles : std::vector<Tile>{};
  }
  if (test_device()->info().compute_capability > 0) return tiles;
  // The shipped ones would take the simulator hours.
  const int depth = 64 / static_cast<int>(size_of(storage_of(precision)));
  if (posed_info().has_warpgroups && depth == 32) {
    return {{64, 128, 64, 2, 32, 4, codegen::Core::warpgroup, 2}};
  }
  return {{64, 32, depth, 4, 8, 4, codegen::Core::tensor, 3}};
}

struct Setting {
  Precision precision;
  int64_t splits;
};

void check_every_tile(const Setting& setting, const Workload& workload) {
  if (!tests_generated_kernels()) GTEST_SKIP() << "the cpu device has no such tiles";
  const std::vector<Tile> tiles = tiles_to_check(setting.precision);
  if (tiles.empty()) GTEST_SKIP() << "no tensor cores for " << name_of(setting.precision);
  std::optional<Tile> forced;
  const auto device = open_posed_device([&](const ProductShape&) {
    return codegen::Tiling{*forced, setting.splits};
  });
  for (const Tile& tile : tiles) {
    SCOPED_TRACE(to_string(tile));
    forced = tile;
    Random random(3);
    Contents inputs;
    const Values outputs =
        workload(tile, [&](const Shape& shape) { return draw_exact(shape, random, inputs); });
    expect_device_agrees(device, inputs, outputs, {}, setting.precision, kFloatTolerance);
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

// Whole slices of outputs, so that each stride phase skips the taps that it does not meet.
Values strided_input_gradients(const Tile& tile, const Draw& draw) {
  Values outputs;
  for (const Window& window : {Window{3, 2, 1, 1}, Window{1, 2}}) {
    outputs.push_back(convolution_input_gradient(draw({1, 3, 3, tile.depth}),
                                                 draw({window.size, window.size, 8, tile.depth}),
                                                 {1, 6, 5, 8}, {window, window}));
  }
  return outputs;
}

// Three channels, which tensor cores take as wider pixels.
Values first_layer(const Tile&, const Draw& draw) {
  const std::vector<Window> windows = {{3, 2, 1, 1}, {5, 2, 2, 1}};
  const Value images = draw({1, 7, 11, 3});
  const Value result = convolution(images, draw({3, 5, 3, 8}), windows);
  return {result, convolution_filter_gradient(images, draw(result.shape()), windows)};
}

class Tiles : public ::testing::TestWithParam<Setting> {};
class TileSweep : public Tiles {};

TEST_P(Tiles, MultiplyRaggedMatrices) {
  check_every_tile(GetParam(), matmul_past_the_tile);
}

TEST_P(TileSweep, SkipsTapsAndWidensPixels) {
  check_every_tile(GetParam(), strided_input_gradients);
  check_every_tile(GetParam(), first_layer);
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

std::vector<Setting> settings() {
  std::vector<Setting> all;
  for (const Precision precision : kPrecisions)
    all.insert(all.end(), {{precision, 1}, {precision, 3}});
  return all;
}

std::string name_of_setting(const ::testing::TestParamInfo<Setting>& setting) {
  return fmt::format("{}_{}", name_of(setting.param.precision),
                     setting.param.splits == 1 ? "whole" : "split");
}

INSTANTIATE_TEST_SUITE_P(, Tiles, ::testing::ValuesIn(settings()), name_of_setting);
INSTANTIATE_TEST_SUITE_P(, TileSweep, ::testing::ValuesIn(settings()), name_of_setting);

}  // namespace
}  // namespace anygpu::testing
