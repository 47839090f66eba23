#include "caffe/io/blobs.h"
#include "caffe/layers/registry.h"
#include "caffe/net/fillers.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

// A repeated field that is given either once for all tops or once for each.
template <typename Repeated>
auto for_top(const Layer& layer, const Repeated& field, std::string_view name, int top) {
  if (field.size() != 1 && field.size() != layer.options().top_size()) {
    fail("give {} once, or once per top", name);
  }
  return field[field.size() == 1 ? 0 : top];
}

Shape top_shape(Layer& layer, Shape shape) {
  if (!shape.empty()) shape[0] = layer.batch_size(shape[0]);
  return checked_shape(std::move(shape));
}

Shape top_shape(Layer& layer, const proto::BlobShape& shape) {
  return top_shape(layer, Shape(shape.dim().begin(), shape.dim().end()));
}

Shape dummy_shape(Layer& layer, int top) {
  const proto::DummyDataParameter& o = layer.options().dummy_data_param();
  if (o.num_size() + o.channels_size() + o.height_size() + o.width_size() == 0) {
    return top_shape(layer, for_top(layer, o.shape(), "shape", top));
  }
  if (!o.shape().empty()) fail("give shape, or num, channels, height and width, not both");
  return top_shape(
      layer,
      Shape{for_top(layer, o.num(), "num", top), for_top(layer, o.channels(), "channels", top),
            for_top(layer, o.height(), "height", top), for_top(layer, o.width(), "width", top)});
}

Value dummy_top(Layer& layer, int top) {
  const auto& fillers = layer.options().dummy_data_param().data_filler();
  const proto::FillerParameter filler =
      fillers.empty() ? constant_filler(0) : for_top(layer, fillers, "data_filler", top);
  const Shape shape = dummy_shape(layer, top);
  if (is_random(filler)) return draw(filler, shape, layer.random_key().derive(top));
  if (filler.type() == "constant") return full(shape, filler.value());
  return layer.constant(shape, fill(filler, shape, layer.workspace().random));
}

}  // namespace

Tops input_layer(Layer& layer) {
  const proto::LayerParameter& options = layer.options();
  Tops tops;
  for (int top = 0; top < options.top_size(); ++top) {
    const Shape shape =
        top_shape(layer, for_top(layer, options.input_param().shape(), "shape", top));
    tops.push_back(layer.input(options.top(top), shape));
  }
  return tops;
}

Tops dummy_data_layer(Layer& layer) {
  Tops tops;
  for (int top = 0; top < layer.options().top_size(); ++top) tops.push_back(dummy_top(layer, top));
  return tops;
}

}  // namespace anygpu::caffe
