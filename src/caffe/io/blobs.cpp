#include "caffe/io/blobs.h"

#include <algorithm>

#include "support/error.h"

namespace anygpu::caffe {
namespace {

bool has_four_named_axes(const proto::BlobProto& blob) {
  return blob.has_num() || blob.has_channels() || blob.has_height() || blob.has_width();
}

}  // namespace

Shape checked_shape(Shape shape) {
  constexpr size_t kMaxAxes = 32;
  if (shape.size() > kMaxAxes) {
    fail("a shape has {} axes, and as in Caffe the limit is {}", shape.size(), kMaxAxes);
  }
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 1; })) {
    fail("every dimension of the shape {} must be at least 1", to_string(shape));
  }
  element_count(shape);
  return shape;
}

Shape shape_of(const proto::BlobShape& shape) {
  return checked_shape({shape.dim().begin(), shape.dim().end()});
}

Shape shape_of(const proto::BlobProto& blob) {
  if (!has_four_named_axes(blob)) return shape_of(blob.shape());
  return checked_shape({blob.num(), blob.channels(), blob.height(), blob.width()});
}

std::vector<float> values_of(const proto::BlobProto& blob, const Shape& shape) {
  Shape wanted = shape;
  if (has_four_named_axes(blob) && wanted.size() < 4) {
    wanted.insert(wanted.begin(), 4 - wanted.size(), 1);
  }
  if (shape_of(blob) != wanted) {
    fail("the file has the shape {} where the net needs {}", to_string(shape_of(blob)),
         to_string(shape));
  }
  std::vector<float> values(blob.data().begin(), blob.data().end());
  if (values.empty()) values.assign(blob.double_data().begin(), blob.double_data().end());
  if (std::ssize(values) != element_count(shape)) {
    fail("the file has {} values for the shape {}", values.size(), to_string(shape));
  }
  return values;
}

proto::BlobProto make_blob(const Shape& shape, const std::vector<float>& values) {
  proto::BlobProto blob;
  blob.mutable_shape()->mutable_dim()->Add(shape.begin(), shape.end());
  blob.mutable_data()->Add(values.begin(), values.end());
  return blob;
}

}  // namespace anygpu::caffe
