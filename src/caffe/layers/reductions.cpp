// Layers that reduce over some axes.
#include "caffe/layers/registry.h"
#include "ops/arrays.h"
#include "ops/selection.h"

namespace anygpu::caffe {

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
