// Arrays as Caffe's files hold them.
#pragma once

#include <vector>

#include "caffe/schema/blobs.pb.h"
#include "graph/types.h"

namespace anygpu::caffe {

// Fails unless every dimension is positive and the number of elements is within the limit.
Shape checked_shape(Shape shape);
Shape shape_of(const proto::BlobShape& shape);
Shape shape_of(const proto::BlobProto& blob);

// Fails unless the blob has this shape. Older files give every blob four axes.
std::vector<float> values_of(const proto::BlobProto& blob, const Shape& shape);

proto::BlobProto make_blob(const Shape& shape, const std::vector<float>& values);

}  // namespace anygpu::caffe
