#include "device/cost.h"

#include <algorithm>
#include <map>

namespace anygpu {
namespace {

int64_t flops_of(const ProductWork& product) {
  const ProductShape& shape = product.shape;
  const int64_t flops = 2 * shape.batch * shape.rows * shape.columns * shape.depth;
  if (product.live_taps.empty()) return flops;
  int64_t live = 0;
  for (const std::vector<int>& taps : product.live_taps) live += std::ssize(taps);
  return flops / (product.taps * std::ssize(product.live_taps)) * live;
}

// Counts the products that the kernel computes, including those that it recomputes.
int64_t flops_of(const AttentionWork& work) {
  const AttentionShape& shape = work.shape;
  const int64_t features = shape.features + shape.value_features;
  const std::array depths = {features, features + shape.features, 2 * features};
  return (work.scoring.diagonal ? 1 : 2) * shape.scores() * depths[static_cast<int>(work.pass())];
}

// A kernel reads no more of a tensor than its loads ask for, and no more than there is.
int64_t bytes_read(const Kernel& kernel, const std::vector<Slot>& slots) {
  std::map<int, int64_t> asked;
  const auto note = [&](const Body& body, int64_t evaluations) {
    for (const Instruction& step : body.instructions) {
      if (step.kind != Instruction::Kind::load) continue;
      const int64_t span = step.index.max() - step.index.min() + 1;
      asked[step.source] += std::min(evaluations, span) * size_of(step.dtype);
    }
  };
  note(kernel.epilogue, kernel.elements);
  if (const auto* reduce = std::get_if<ReduceWork>(&kernel.work)) {
    note(reduce->terms, reduce->shape.outputs * reduce->shape.terms);
  } else if (const auto* transform = std::get_if<TransformWork>(&kernel.work)) {
    note(transform->elements, transform->tiles);
  } else if (const auto* stencil = std::get_if<StencilWork>(&kernel.work)) {
    note(stencil->inputs, kMaxElements);
  } else if (const auto* scatter = std::get_if<ScatterWork>(&kernel.work)) {
    note(scatter->placements, scatter->count);
  } else if (const auto* histogram = std::get_if<RadixHistogramWork>(&kernel.work)) {
    note(histogram->digits, histogram->rows * histogram->length);
  } else if (const auto* part = std::get_if<AttentionWork>(&kernel.work)) {
    for (const Body* body : kernel.bodies()) note(*body, part->shape.scores());
  } else if (const auto* product = std::get_if<ProductWork>(&kernel.work)) {
    const ProductShape& shape = product->shape;
    note(product->left, shape.batch * shape.rows * shape.depth);
    note(product->right, shape.batch * shape.columns * shape.depth);
  }
  int64_t total = 0;
  for (const auto& [slot, bytes] : asked) total += std::min(bytes, slots[slot].bytes);
  return total;
}

Cost cost_of(const Kernel& kernel, const std::vector<Slot>& slots) {
  Cost cost = {.bytes = bytes_read(kernel, slots)};
  for (size_t output = 0; output < kernel.outputs.size(); ++output) {
    const int64_t bytes = kernel.elements * size_of(kernel.epilogue.dtype_of_result(output));
    cost.bytes += std::min(bytes, slots[kernel.outputs[output]].bytes);
  }
  if (const auto* product = std::get_if<ProductWork>(&kernel.work)) {
    cost.flops = flops_of(*product);
    cost.products = {product->shape};
  }
  if (const auto* part = std::get_if<AttentionWork>(&kernel.work)) cost.flops = flops_of(*part);
  return cost;
}

}  // namespace

Cost& Cost::operator+=(const Cost& other) {
  flops += other.flops;
  bytes += other.bytes;
  products.insert(products.end(), other.products.begin(), other.products.end());
  return *this;
}

std::vector<Cost> kernel_costs(const Plan& plan) {
  const auto cost = [&](const Kernel* kernel) { return cost_of(*kernel, plan.slots); };
  return map_to_vector(plan.kernels(), cost);
}

}  // namespace anygpu
