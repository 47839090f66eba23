#include <algorithm>

#include "caffe/fillers.h"
#include "caffe/layers/catalog.h"
#include "ops/arrays.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

// Where the features are an image, they are flattened channels-last, as a convolution leaves them.
// The weights are stored to match, so nothing is transposed in a step.
Layout inner_product_layout(const Shape& features, int64_t outputs, bool outputs_last) {
  const int64_t inputs = element_count(features);
  const int64_t channels = features[0];
  const int64_t area = inputs / channels;
  if (outputs_last) return {{channels, area, outputs}, {1, 0, 2}, {inputs, outputs}};
  return {{outputs, channels, area}, {0, 2, 1}, {outputs, inputs}};
}

Shape learned_scale_shape(const Layer& layer) {
  const proto::ScaleParameter& options = layer.options().scale_param();
  const Value& x = layer.bottom();
  if (options.num_axes() == 0) return {};
  const int axis = canonical_axis(options.axis(), x.shape());
  const int count = options.num_axes() == -1 ? x.rank() - axis : options.num_axes();
  if (count < 0 || count > x.rank() - axis) {
    fail("its input {} does not have {} axes from axis {} on", layer.describe_bottom(), count,
         axis);
  }
  return {x.shape().begin() + axis, x.shape().begin() + axis + count};
}

}  // namespace

Tops inner_product_layer(Layer& layer) {
  const proto::InnerProductParameter& options = layer.options().inner_product_param();
  const int64_t outputs = options.num_output();
  if (outputs == 0) fail("inner_product_param needs a num_output of at least 1");
  const Value& x = layer.bottom();
  const int axis = canonical_axis(options.axis(), x.shape());
  const Shape features(x.shape().begin() + axis, x.shape().end());
  const int64_t inputs = element_count(features);

  const Layout layout = inner_product_layout(features, outputs, options.transpose());
  const Value weights = layer.parameter(layout.stored, options.weight_filler(), layout);
  const Value rows = reshape(move_axis(x, axis, -1), {x.size() / inputs, inputs});
  Value y = matmul(rows, options.transpose() ? weights : matrix_transpose(weights));
  if (options.bias_term()) y = y + layer.parameter({outputs}, options.bias_filler());

  Shape shape(x.shape().begin(), x.shape().begin() + axis);
  shape.push_back(outputs);
  return {reshape(y, shape)};
}

Tops scale_layer(Layer& layer) {
  const proto::ScaleParameter& options = layer.options().scale_param();
  const Value& x = layer.bottom();
  const Value scale =
      layer.bottoms().size() == 2
          ? layer.bottom(1)
          : layer.parameter(learned_scale_shape(layer),
                            options.has_filler() ? options.filler() : constant_filler(1));

  const int axis = scale.rank() == 0 ? 0 : canonical_axis(options.axis(), x.shape());
  if (axis + scale.rank() > x.rank() ||
      !std::equal(scale.shape().begin(), scale.shape().end(), x.shape().begin() + axis)) {
    fail("the scale {} must match its input {} from axis {} on", to_string(scale.shape()),
         layer.describe_bottom(), axis);
  }
  const Value y = x * align_at(scale, axis, x.rank());
  if (!options.bias_term()) return {y};
  return {y + align_at(layer.parameter(scale.shape(), options.bias_filler()), axis, x.rank())};
}

}  // namespace anygpu::caffe
