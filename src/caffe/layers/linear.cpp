#include <algorithm>

#include "caffe/layers/registry.h"
#include "caffe/net/fillers.h"
#include "ops/arrays.h"
#include "ops/selection.h"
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

template <typename Options>
Shape learned_shape(const Layer& layer, const Options& options) {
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

// The second bottom of a Scale or Bias layer, or else its first blob.
template <typename Options>
Value given_or_learned(Layer& layer, const Options& options, float usual_value) {
  if (layer.bottoms().size() == 2) return layer.bottom(1);
  return layer.parameter(learned_shape(layer, options),
                         options.has_filler() ? options.filler() : constant_filler(usual_value));
}

// Lines `operand` up with the first bottom, from `axis` on.
Value lined_up(const Layer& layer, const Value& operand, int axis, std::string_view what) {
  const Value& x = layer.bottom();
  axis = operand.rank() == 0 ? 0 : canonical_axis(axis, x.shape());
  if (axis + operand.rank() > x.rank() ||
      !std::equal(operand.shape().begin(), operand.shape().end(), x.shape().begin() + axis)) {
    fail("the {} {} must match its input {} from axis {} on", what, to_string(operand.shape()),
         layer.describe_bottom(), axis);
  }
  return align_at(operand, axis, x.rank());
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
  if (inputs == 0) fail("its input {} has no features", layer.describe_bottom());

  const Layout layout = inner_product_layout(features, outputs, options.transpose());
  const Value weights = layer.parameter(layout.stored, options.weight_filler(), layout);
  const Value rows = reshape(move_axis(x, axis, -1), {x.size() / inputs, inputs});
  Value y = matmul(rows, options.transpose() ? weights : matrix_transpose(weights));
  if (options.bias_term()) y = y + layer.parameter({outputs}, options.bias_filler());

  Shape shape(x.shape().begin(), x.shape().begin() + axis);
  shape.push_back(outputs);
  return {reshape(y, shape)};
}

Tops embed_layer(Layer& layer) {
  const proto::EmbedParameter& options = layer.options().embed_param();
  if (options.num_output() == 0 || options.input_dim() == 0) {
    fail("embed_param needs a num_output and an input_dim of at least 1");
  }
  const Value table =
      layer.parameter({options.input_dim(), options.num_output()}, options.weight_filler());
  const Value y = take_rows(table, layer.checked_labels(layer.bottom(), options.input_dim(), {}));
  return {options.bias_term() ? y + layer.parameter({options.num_output()}, options.bias_filler())
                              : y};
}

Tops scale_layer(Layer& layer) {
  const proto::ScaleParameter& options = layer.options().scale_param();
  const Value scale = given_or_learned(layer, options, 1);
  const Value y = layer.bottom() * lined_up(layer, scale, options.axis(), "scale");
  if (!options.bias_term()) return {y};
  const Value bias = layer.parameter(scale.shape(), options.bias_filler());
  return {y + lined_up(layer, bias, options.axis(), "bias")};
}

Tops bias_layer(Layer& layer) {
  const proto::BiasParameter& options = layer.options().bias_param();
  return {layer.bottom() +
          lined_up(layer, given_or_learned(layer, options, 0), options.axis(), "bias")};
}

Tops parameter_layer(Layer& layer) {
  const auto& dims = layer.options().parameter_param().shape().dim();
  return {layer.parameter({dims.begin(), dims.end()}, constant_filler(0))};
}

}  // namespace anygpu::caffe
