#include "caffe/databases.h"
#include "caffe/layers/batch_feeder.h"
#include "caffe/layers/catalog.h"
#include "caffe/layers/transform.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

std::unique_ptr<data::RecordSource> open_records(const Layer& layer) {
  const proto::DataParameter& options = layer.options().data_param();
  if (options.source().empty()) fail("data_param needs a source");
  if (const SourceOpener& open = layer.workspace().open_source) return open(options.source());
  if (options.backend() != proto::DataParameter::LMDB) {
    fail(
        "LevelDB, which is the default backend, is not supported yet; if \"{}\" is an LMDB, add "
        "`backend: LMDB`",
        options.source());
  }
  return open_database(options.source());
}

}  // namespace

Tops data_layer(Layer& layer) {
  const proto::DataParameter& options = layer.options().data_param();
  if (options.batch_size() == 0) fail("data_param needs a batch_size of at least 1");
  if (options.has_scale() || options.has_mean_file() || options.has_crop_size() ||
      options.has_mirror()) {
    layer.workspace().note(layer.place() +
                           ": as in Caffe, scale, mean_file, crop_size and mirror do nothing in "
                           "data_param; move them to transform_param");
  }
  auto feeder = std::make_unique<BatchFeeder>(
      open_records(layer), layer.batch_size(options.batch_size()), layer.place());
  Tops tops = {transform_images(layer, feeder->images()), feeder->labels()};
  layer.add_feeder(std::move(feeder));
  return tops;
}

}  // namespace anygpu::caffe
