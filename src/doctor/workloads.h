// The graphs that the trials run.
#pragma once

#include <functional>

#include "codegen/gpu_target.h"
#include "runtime/bound_graph.h"

namespace anygpu::doctor {

// Makes a graph's inputs, with the same content on every device.
class Inputs {
 public:
  explicit Inputs(const std::shared_ptr<Device>& device) : arena_(device) {}

  Value given(const Shape& shape, const std::vector<float>& content);

  // From -1 to 1.
  Value random(const Shape& shape);

  // The results, and the gradients of a random sum of them for all inputs so far.
  Values with_gradients(Values results);

  const std::vector<Tensor>& tensors() const { return tensors_; }

 private:
  Arena arena_;
  std::vector<Tensor> tensors_;
};

using Workload = std::function<Values(Inputs&)>;

struct LoadedWorkload {
  std::vector<Tensor> results;  // as float32
  BoundGraph graph;
};

LoadedWorkload load(const Workload& workload, const std::shared_ptr<Device>& device,
                    Precision precision);

// The tiles of float32 products that the device may get, by default or by measuring.
std::vector<codegen::Tile> tiles_of(const DeviceInfo& device);

// With the default tiles, whatever has been measured.
std::shared_ptr<Device> open_untuned(const DeviceInfo& device);

// A device whose products all have this tile.
std::shared_ptr<Device> open_with_tile(const DeviceInfo& device, const codegen::Tile& tile);

// Two convolutions with batch norm, as in a ResNet, and their gradients.
Values residual_block(Inputs& inputs, int64_t batch, int64_t side, int64_t channels);

// Causal attention and two dense layers, as in GPT-2, and their gradients.
Values transformer_block(Inputs& inputs, int64_t tokens, int64_t heads);

}  // namespace anygpu::doctor
