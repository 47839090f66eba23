#include "doctor/workloads.h"

#include <cmath>
#include <random>

#include "autodiff/gradients.h"
#include "backends/built_in.h"
#include "graph/attention.h"
#include "ops/nn.h"
#include "support/vectors.h"
#include "tuner/tuning_cache.h"

namespace anygpu::doctor {

Value Inputs::given(const Shape& shape, const std::vector<float>& content) {
  tensors_.push_back(arena_.allocate("input", {shape}));
  tensors_.back().write(content);
  return tensors_.back().value();
}

Value Inputs::random(const Shape& shape) {
  std::vector<float> content(element_count(shape));
  std::mt19937 bits(tensors_.size());
  for (float& x : content) x = static_cast<float>(bits() >> 8U) * 0x1p-23F - 1;
  return given(shape, content);
}

Values Inputs::with_gradients(Values results) {
  const Values targets = map_to_vector(tensors_, &Tensor::value);
  const Values weights = map_to_vector(results, [&](const Value& x) { return random(x.shape()); });
  std::ranges::copy(vjp(results, weights, targets), std::back_inserter(results));
  return results;
}

LoadedWorkload load(const Workload& workload, const std::shared_ptr<Device>& device,
                    Precision precision) {
  Inputs inputs(device);
  Arena arena(device);
  std::vector<Assignment> assignments;
  for (const Value& result : workload(inputs)) {
    assignments.push_back(
        {arena.allocate("result", {result.shape()}), cast(result, DType::float32)});
  }
  return {
      map_to_vector(assignments, &Assignment::tensor),
      BoundGraph(device, assignments, inputs.tensors(), {}, precision, nullptr, Author::internal)};
}

std::vector<codegen::Tile> tiles_of(const DeviceInfo& device) {
  if (gpu_backend_of(device.id) == nullptr) return {};
  std::vector<codegen::Tile> tiles = codegen::GpuTarget(device).tiles(Precision::fp32);
  const auto name_of = [](const codegen::Tile& tile) {
    return tuner::describe(codegen::Tiling{tile});
  };
  const tuner::TuningCache cache(device);
  for (const codegen::TileSet& set : cache.tile_sets()) {
    for (const codegen::Tile& tile : set.tiles) {
      if (std::ranges::count(tiles, name_of(tile), name_of) == 0) tiles.push_back(tile);
    }
  }
  return tiles;
}

std::shared_ptr<Device> open_untuned(const DeviceInfo& device) {
  return built_in_backends().backend_of(device.id).open(device);
}

std::shared_ptr<Device> open_with_tile(const DeviceInfo& device, const codegen::Tile& tile) {
  return gpu_backend_of(device.id)->open_gpu(
      device, [tile](const ProductShape&) { return codegen::Tiling{tile}; });
}

// The activations are smooth, so that rounding cannot switch a gradient off.
Values residual_block(Inputs& inputs, int64_t batch, int64_t side, int64_t channels) {
  const auto layer = [&](const Value& x) {
    const Value filters = inputs.random({3, 3, channels, channels});
    const Value y = convolution(x, filters, std::vector<Window>(2, {3, 1, 1, 1}));
    return standardize(y, {0, 1, 2}, 1e-5).value * inputs.random({channels});
  };
  const Value images = inputs.random({batch, side, side, channels});
  return inputs.with_gradients({images + layer(tanh(layer(images)))});
}

Values transformer_block(Inputs& inputs, int64_t tokens, int64_t heads) {
  constexpr int64_t kFeatures = 64;
  const int64_t width = heads * kFeatures;
  const auto dense = [&](const Value& x, int64_t outputs) {
    return matmul(x, inputs.random({x.extent(1), outputs})) / std::sqrt(x.extent(1));
  };
  const auto layer_norm = [](const Value& x) { return standardize(x, {1}, 1e-5).value; };
  Value x = inputs.random({tokens, width});
  const Value parts = reshape(dense(layer_norm(x), 3 * width), {1, tokens, 3 * heads, kFeatures});
  const auto part = [&](int64_t i) { return narrow(parts, 2, i * heads, heads); };
  const Value attended = attention({{.scale = 0.125, .diagonal = 0}}, {part(0), part(1), part(2)});
  x = x + dense(reshape(attended, x.shape()), width);
  const Value hidden = dense(layer_norm(x), 4 * width);
  return inputs.with_gradients({x + dense(hidden * sigmoid(hidden), width)});
}

}  // namespace anygpu::doctor
