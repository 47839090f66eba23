#include "caffe/layers/transform.h"

#include "caffe/io/blobs.h"
#include "caffe/io/proto_files.h"
#include "ops/arrays.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

using TransformOptions = proto::TransformationParameter;

// The part of each image that a pass sees.
class ImageCrop {
 public:
  ImageCrop(Layer& layer, const Shape& images) {
    const TransformOptions& options = layer.options().transform_param();
    const int64_t crop = options.crop_size();
    if (crop > images[2] || crop > images[3]) {
      fail("crop_size {} is larger than its {}x{} images", crop, images[2], images[3]);
    }
    height_ = crop == 0 ? images[2] : crop;
    width_ = crop == 0 ? images[3] : crop;
    const bool moves = layer.is_training() && (height_ < images[2] || width_ < images[3]);
    if (moves || options.mirror())
      choose_pixels(images, moves, options.mirror(), layer.random_key());
  }

  // `x` has the images' height and width.
  Value apply(const Value& x) const {
    if (!pixels_) {
      const Value rows = narrow(x, 2, (x.extent(2) - height_) / 2, height_);
      return narrow(rows, 3, (x.extent(3) - width_) / 2, width_);
    }
    const Value planes = reshape(x, {x.extent(0), x.extent(1), x.extent(2) * x.extent(3)});
    return reshape(gather(planes, pixels_, 2), {pixels_.extent(0), x.extent(1), height_, width_});
  }

 private:
  void choose_pixels(const Shape& images, bool moves, bool mirrors, const RandomKey& key) {
    const Shape per_image = {images[0], 1, 1};
    const auto offset = [&](int64_t slack, uint32_t stream) {
      const int64_t centered = slack / 2;
      return moves ? random_integers(key.derive(stream), per_image, slack + 1)
                   : full(per_image, static_cast<double>(centered), DType::int32);
    };
    Value columns = iota({1, 1, width_}, 2);
    if (mirrors) {
      const Value is_flipped = less(random_uniform(key.derive(2), per_image), 0.5);
      columns = where(is_flipped, static_cast<double>(width_ - 1) - columns, columns);
    }
    columns = columns + offset(images[3] - width_, 1);
    const Value rows = iota({1, height_, 1}, 1) + offset(images[2] - height_, 0);
    pixels_ =
        reshape(rows * static_cast<double>(images[3]) + columns, {images[0], 1, height_ * width_});
  }

  int64_t height_;
  int64_t width_;
  Value pixels_;  // indices within a plane; empty for a central crop
};

Value mean_image(Layer& layer, const Shape& images) {
  const std::string& path = layer.options().transform_param().mean_file();
  proto::BlobProto blob;
  read_binary(path, "a mean file", blob);
  const Shape shape = {1, images[1], images[2], images[3]};
  return with_context(fmt::format("mean_file \"{}\"", path), [&] {
    const bool omits_batch_axis = blob.shape().dim_size() == 3;
    return layer.constant(
        shape, values_of(blob, {shape.begin() + (omits_batch_axis ? 1 : 0), shape.end()}));
  });
}

Value channel_means(Layer& layer, int64_t channels) {
  const auto& means = layer.options().transform_param().mean_value();
  if (means.size() == 1) return full({}, means[0]);
  if (means.size() != channels) {
    fail("give mean_value once, or once for each of the {} channels", channels);
  }
  return layer.constant({1, channels, 1, 1}, {means.begin(), means.end()});
}

}  // namespace

Value transform_images(Layer& layer, const Value& images) {
  const TransformOptions& options = layer.options().transform_param();
  if (options.has_mean_file() && !options.mean_value().empty()) {
    fail("give mean_file or mean_value, not both");
  }
  const ImageCrop crop(layer, images.shape());
  Value x = cast(crop.apply(images), DType::float32);
  if (options.has_mean_file()) x = x - crop.apply(mean_image(layer, images.shape()));
  if (!options.mean_value().empty()) x = x - channel_means(layer, x.extent(1));
  return options.scale() == 1 ? x : x * options.scale();
}

}  // namespace anygpu::caffe
