// What a data layer's options tell about its tops, when its files cannot be read.
#pragma once

#include <optional>

#include "caffe/schema/net.pb.h"
#include "graph/types.h"

namespace anygpu::caffe {

// Whether the layer's tops come from outside the net.
bool reads_data(const proto::LayerParameter& layer);

// With kUnknown for the extents that only the files tell; empty if they tell the rank too.
std::optional<Shape> unread_shape(const proto::LayerParameter& layer, int top);

}  // namespace anygpu::caffe
