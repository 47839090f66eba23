#include "caffe/run/declared_shapes.h"

#include "caffe/io/blobs.h"
#include "caffe/io/proto_files.h"
#include "caffe/run/inspection.h"

namespace anygpu::caffe {
namespace {

int64_t unless_zero(uint32_t size) {
  return size == 0 ? kUnknown : int64_t{size};
}

// [batch, channels, height, width], before the transformation.
Shape stored_shape(const proto::LayerParameter& layer) {
  if (layer.type() == "ImageData") {
    const proto::ImageDataParameter& o = layer.image_data_param();
    return {o.batch_size(), o.is_color() ? 3 : 1, unless_zero(o.new_height()),
            unless_zero(o.new_width())};
  }
  if (layer.type() == "MemoryData") {
    const proto::MemoryDataParameter& o = layer.memory_data_param();
    return {o.batch_size(), unless_zero(o.channels()), unless_zero(o.height()),
            unless_zero(o.width())};
  }
  if (layer.type() == "WindowData") {
    return {layer.window_data_param().batch_size(), 3, kUnknown, kUnknown};
  }
  return {layer.data_param().batch_size(), kUnknown, kUnknown, kUnknown};
}

void learn_from(const proto::TransformationParameter& transform, Shape& shape) {
  if (transform.mean_value_size() > 1) shape[1] = transform.mean_value_size();
  std::error_code ignored;
  if (std::filesystem::exists(transform.mean_file(), ignored)) {
    proto::BlobProto blob;
    read_binary(transform.mean_file(), "a mean file", blob);
    const Shape mean = shape_of(blob);
    if (mean.size() >= 3) std::copy(mean.end() - 3, mean.end(), shape.begin() + 1);
  }
  if (transform.crop_size() > 0) shape[2] = shape[3] = transform.crop_size();
}

}  // namespace

bool reads_data(const proto::LayerParameter& layer) {
  const std::string& type = layer.type();
  return type == "Data" || type == "ImageData" || type == "HDF5Data" || type == "MemoryData" ||
         type == "WindowData";
}

std::optional<Shape> declared_shape(const proto::LayerParameter& layer, int top) {
  if (layer.type() == "HDF5Data") return std::nullopt;
  Shape shape = stored_shape(layer);
  if (shape[0] == 0) shape[0] = kUnknown;
  if (top > 0) return Shape{shape[0]};
  learn_from(layer.transform_param(), shape);
  return shape;
}

}  // namespace anygpu::caffe
