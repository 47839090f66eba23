// Layers that change the resolution of images. Both come from forks of Caffe.
#include "ops/resizing.h"

#include <algorithm>

#include "caffe/layers/geometry.h"
#include "caffe/layers/registry.h"
#include "ops/arrays.h"
#include "support/error.h"
#include "support/integers.h"

namespace anygpu::caffe {
namespace {

Shape space_of(const Value& images) {
  return {images.extent(2), images.extent(3)};
}

Shape upsampling_scales(const proto::UpsampleParameter& options, int64_t usual) {
  if (options.has_scale_h() != options.has_scale_w()) fail("give both scale_h and scale_w");
  const int64_t scale = options.has_scale() ? options.scale() : usual;
  Shape scales =
      options.has_scale_h() ? Shape{options.scale_h(), options.scale_w()} : Shape{scale, scale};
  if (scales[0] == 0 || scales[1] == 0) fail("scale must be at least 1");
  return scales;
}

Shape upsampled_space(const Layer& layer, const Shape& scales) {
  const proto::UpsampleParameter& o = layer.options().upsample_param();
  if (o.has_upsample_h() != o.has_upsample_w()) fail("give both upsample_h and upsample_w");
  if (o.has_upsample_h()) return {o.upsample_h(), o.upsample_w()};
  return {layer.images().extent(2) * scales[0] - (o.pad_out_h() ? 1 : 0),
          layer.images().extent(3) * scales[1] - (o.pad_out_w() ? 1 : 0)};
}

const proto::LayerParameter& source_of_mask(const Layer& layer) {
  const auto& layers = layer.net().layers;
  const auto source = std::ranges::find_if(layers, [&](const NetLayer& other) {
    return other.options->type() == "Pooling" && other.options->top_size() == 2 &&
           other.options->top(1) == layer.options().bottom(1);
  });
  if (source == layers.end() || layer.bottom(1).shape() != layer.images().shape()) {
    fail("its mask {} must be the second top of a Pooling layer, and shaped like {}",
         layer.describe_bottom(1), layer.describe_bottom(0));
  }
  return *source->options;
}

// Each pixel checks whether it was the maximum of a window that covers it. If several match, the
// last one wins.
Value scattered(const Value& x, const Value& mask, const std::vector<Window>& windows,
                const Shape& space) {
  const Value own_index = flat_indices(space, DType::float32);
  Value y = full({}, 0);
  for (int64_t up = ceil_div(windows[0].size, windows[0].stride); up-- > 0;) {
    for (int64_t left = ceil_div(windows[1].size, windows[1].stride); left-- > 0;) {
      const auto per_pixel = [&](Value pooled) {
        for (int i = 0; i < 2; ++i) {
          const int64_t distance = (i == 0 ? up : left) * windows[i].stride - windows[i].before;
          pooled = shifted(repeat(pooled, 2 + i, windows[i].stride), 2 + i, distance, space[i], -1);
        }
        return pooled;
      };
      y = where(equal(per_pixel(mask), own_index), per_pixel(x), y);
    }
  }
  return y;
}

// SegNet's: puts each element where max pooling found its own.
Value unpooled(const Layer& layer) {
  const proto::LayerParameter& pooling = source_of_mask(layer);
  const Shape before = space_of(layer.net().blobs.at(pooling.bottom(0)).value);
  const Shape space =
      upsampled_space(layer, upsampling_scales(layer.options().upsample_param(), 2));
  if (element_count(space) < element_count(before)) {
    fail("its {}x{} output is smaller than what \"{}\" pooled; give upsample_h: {} upsample_w: {}",
         space[0], space[1], pooling.name(), before[0], before[1]);
  }
  const Value& x = layer.bottom();
  const int64_t planes = x.extent(0) * x.extent(1);
  const Value placed =
      scattered(x, layer.bottom(1), stated_windows(pooling.pooling_param(), before), before);
  const Value flat =
      shifted(reshape(placed, {planes, element_count(before)}), 1, 0, element_count(space), 0);

  // An element that a later one overwrote gets the gradient too.
  const Value indices =
      reshape(cast(layer.bottom(1), DType::int32), {planes, element_count(space_of(x))});
  const auto rule = [=](const Value& gradient, const std::vector<Value>& inputs) {
    return std::vector{reshape(gather(gradient, indices, 1), inputs[1].shape())};
  };
  return reshape(with_gradient(flat, {x}, rule), {x.extent(0), x.extent(1), space[0], space[1]});
}

Shape interpolated_space(const Layer& layer, Shape space) {
  const proto::InterpParameter& options = layer.options().interp_param();
  if (layer.bottoms().size() == 2) return space_of(layer.bottom(1));
  const bool has_factor = options.has_shrink_factor() || options.has_zoom_factor();
  if (!has_factor) return {options.height(), options.width()};
  if (options.shrink_factor() < 1 || options.zoom_factor() < 1) {
    fail("zoom_factor and shrink_factor must be at least 1");
  }
  for (int64_t& size : space) {
    size = (size - 1) / options.shrink_factor() * options.zoom_factor() + 1;
  }
  return space;
}

}  // namespace

Tops upsample_layer(Layer& layer) {
  if (layer.bottoms().size() == 2) return {unpooled(layer)};
  const Shape scales = upsampling_scales(layer.options().upsample_param(), 1);
  const Value y = repeat(repeat(layer.images(), 2, scales[0]), 3, scales[1]);
  if (upsampled_space(layer, scales) != space_of(y)) {
    fail("without a mask as its second bottom, Upsample takes only a scale");
  }
  return {y};
}

Tops interp_layer(Layer& layer) {
  const proto::InterpParameter& options = layer.options().interp_param();
  const int64_t first = -int64_t{options.pad_beg()};
  const int64_t cut = first - options.pad_end();
  if (options.pad_beg() > 0 || options.pad_end() > 0 ||
      cut >= std::ranges::min(space_of(layer.images()))) {
    fail("pad_beg and pad_end must be 0 or negative, and leave something of {}",
         layer.describe_bottom());
  }
  Value x = layer.bottom();
  for (const int axis : {2, 3}) x = narrow(x, axis, first, x.extent(axis) - cut);
  const Shape space = interpolated_space(layer, space_of(x));
  if (std::ranges::min(space) < 1) {
    fail("interp_param needs a zoom_factor, a shrink_factor, or a height and a width");
  }
  return {resize_linear(resize_linear(x, 2, space[0]), 3, space[1])};
}

}  // namespace anygpu::caffe
