// Layers that combine several blobs, or the elements along some axes.
#include "caffe/layers/registry.h"
#include "ops/arrays.h"
#include "ops/selection.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

using Eltwise = proto::EltwiseParameter;

// Fails unless all bottoms have the first one's shape, apart from `free_axis`.
void check_shapes_agree(const Layer& layer, std::optional<int> free_axis = {}) {
  for (int i = 1; i < std::ssize(layer.bottoms()); ++i) {
    Shape shape = layer.bottom(i).shape();
    if (free_axis && *free_axis < std::ssize(shape)) {
      shape[*free_axis] = layer.bottom().extent(*free_axis);
    }
    if (shape == layer.bottom().shape()) continue;
    fail("its inputs {} and {} must have the same shape{}", layer.describe_bottom(0),
         layer.describe_bottom(i), free_axis ? fmt::format(" apart from axis {}", *free_axis) : "");
  }
}

Value combine(Eltwise::EltwiseOp operation, const Value& earlier, const Value& next, int index) {
  if (operation == Eltwise::SUM) return earlier + next;
  if (operation == Eltwise::PROD) return earlier * next;
  // In a tie, Caffe gives the gradient to the second input, and otherwise to the earlier one.
  return index == 1 ? where(less(next, earlier), earlier, next)
                    : where(less(earlier, next), next, earlier);
}

}  // namespace

Tops eltwise_layer(Layer& layer) {
  const Eltwise& options = layer.options().eltwise_param();
  std::vector<Value> terms = layer.bottoms();
  check_shapes_agree(layer);
  if (!options.coeff().empty()) {
    if (options.coeff_size() != std::ssize(terms))
      fail("give coeff once per bottom, or not at all");
    if (options.operation() == Eltwise::PROD) fail("coeff is only for the operation SUM");
  }
  for (int i = 0; i < options.coeff_size(); ++i) {
    if (options.operation() == Eltwise::SUM) terms[i] = terms[i] * options.coeff(i);
  }
  Value result = terms[0];
  for (int i = 1; i < std::ssize(terms); ++i) {
    result = combine(options.operation(), result, terms[i], i);
  }
  return {result};
}

Tops concat_layer(Layer& layer) {
  const proto::ConcatParameter& options = layer.options().concat_param();
  if (options.has_axis() && options.has_concat_dim()) fail("give axis or concat_dim, not both");
  const int axis = canonical_axis(
      options.has_concat_dim() ? static_cast<int>(options.concat_dim()) : options.axis(),
      layer.bottom().shape());
  check_shapes_agree(layer, axis);
  return {concat(layer.bottoms(), axis)};
}

Tops reduction_layer(Layer& layer) {
  using Options = proto::ReductionParameter;
  const Options& options = layer.options().reduction_param();
  const Shape& shape = layer.bottom().shape();
  const int axis = canonical_axis(options.axis(), shape);
  const Shape kept(shape.begin(), shape.begin() + axis);
  Value x = reshape(layer.bottom(),
                    {element_count(kept), element_count(shape, axis, layer.bottom().rank())});
  if (options.operation() == Options::ASUM) x = abs(x);
  if (options.operation() == Options::SUMSQ) x = x * x;
  const Value result = options.operation() == Options::MEAN ? mean(x, {1}) : sum(x, {1});
  return {reshape(result * options.coeff(), kept)};
}

Tops arg_max_layer(Layer& layer) {
  const proto::ArgMaxParameter& options = layer.options().argmax_param();
  const Value& x = layer.bottom();
  if (options.has_axis()) {
    const Ranked best = top_k(x, canonical_axis(options.axis(), x.shape()), options.top_k());
    return {options.out_max_val() ? best.values : cast(best.indices, DType::float32)};
  }
  const Value rows = reshape(x, {x.extent(0), 1, element_count(x.shape(), 1, x.rank())});
  const Ranked best = top_k(rows, 2, options.top_k());
  Value result = cast(best.indices, DType::float32);
  if (options.out_max_val()) result = concat({result, best.values}, 1);
  return {align_at(result, 0, std::max(x.rank(), 3))};
}

}  // namespace anygpu::caffe
