// The layers that read labelled images: Data and ImageData.
#include "caffe/io/databases.h"
#include "caffe/layers/batch_feeder.h"
#include "caffe/layers/registry.h"
#include "caffe/layers/transform.h"
#include "data/pipeline/crop.h"
#include "data/pipeline/image_source.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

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
  auto feeder = std::make_unique<BatchFeeder>(
      batches_of(std::move(records), layer.batch_size(batch_size)), layer.location());
  Tops tops = {transform_images(layer, feeder->feeds()[0]), feeder->tops()[1]};
  layer.add_feeder(std::move(feeder));
  return tops;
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
