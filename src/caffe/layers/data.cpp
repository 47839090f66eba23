// The layers that read labelled images, Data and ImageData, and their transform_param.
#include "caffe/io/blobs.h"
#include "caffe/io/databases.h"
#include "caffe/io/proto_files.h"
#include "caffe/layers/layer.h"
#include "caffe/layers/registry.h"
#include "data/pipeline/image_source.h"
#include "data/pipeline/record_source.h"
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

// Applies the layer's transform_param to a batch of images of any type, and gives floats.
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

using Records = std::unique_ptr<data::RecordSource>;

template <typename Options>
void check_options(const Layer& layer, const Options& options, std::string_view name) {
  if (options.source().empty()) fail("{} needs a source", name);
  if (options.batch_size() == 0) fail("{} needs a batch_size of at least 1", name);
  if (options.has_scale() || options.has_mean_file() || options.has_crop_size() ||
      options.has_mirror()) {
    layer.workspace().note(fmt::format(
        "{}: as in Caffe, scale, mean_file, crop_size and mirror do nothing in {}; move "
        "them to transform_param",
        layer.location(), name));
  }
}

std::optional<uint64_t> seed_if(bool is_needed, const Layer& layer) {
  return is_needed ? std::optional(layer.workspace().random()) : std::nullopt;
}

// Images of different sizes must be cropped on the host before they can form a batch. With a mean
// image they must have one size, and are cropped on the device together with the mean.
Records with_one_size(Records records, const Layer& layer) {
  const proto::TransformationParameter& transform = layer.options().transform_param();
  if (transform.crop_size() == 0 || transform.has_mean_file()) return records;
  return data::cropped(std::move(records), transform.crop_size(),
                       seed_if(layer.is_training(), layer));
}

data::Colors colors_of(const proto::TransformationParameter& transform) {
  if (transform.force_color() && transform.force_gray()) {
    fail("give force_color or force_gray, not both");
  }
  if (transform.force_color()) return data::Colors::bgr;
  return transform.force_gray() ? data::Colors::grey : data::Colors::as_stored;
}

Tops feed(Layer& layer, Records records, int64_t batch_size) {
  const Feeder& feeder =
      layer.feed_from(batches_of(std::move(records), layer.batch_size(batch_size)));
  return {transform_images(layer, feeder.feeds()[0]), feeder.tops()[1]};
}

}  // namespace

Tops data_layer(Layer& layer) {
  const proto::DataParameter& options = layer.options().data_param();
  check_options(layer, options, "data_param");
  if (const data::SourceOpener& open = layer.workspace().open_source) {
    return feed(layer, open(options.source()), options.batch_size());
  }
  Records records = open_database(options.source(), colors_of(layer.options().transform_param()));
  return feed(layer, with_one_size(std::move(records), layer), options.batch_size());
}

Tops image_data_layer(Layer& layer) {
  const proto::ImageDataParameter& options = layer.options().image_data_param();
  check_options(layer, options, "image_data_param");
  if ((options.new_height() == 0) != (options.new_width() == 0)) {
    fail("give both new_height and new_width, or neither");
  }
  auto images = data::read_image_list(options.source(), options.root_folder());
  data::ImageReading reading = {options.is_color() ? data::Colors::bgr : data::Colors::grey,
                                options.new_height(), options.new_width(),
                                seed_if(options.shuffle(), layer)};
  if (options.rand_skip() > 0) {
    reading.skipped = layer.workspace().random() % options.rand_skip() % images.size();
  }
  Records records = data::read_images(std::move(images), reading);
  return feed(layer, with_one_size(std::move(records), layer), options.batch_size());
}

}  // namespace anygpu::caffe
