// What a data layer's options tell about its tops, when its files cannot be read.
#pragma once

#include <optional>

#include "caffe/schema/net.pb.h"
#include "graph/types.h"

namespace anygpu::caffe {

// Whether the layer's tops come from outside the net.
bool reads_data(const proto::LayerParameter& layer);

// Dimensions that depend on the files are kUnknown. The result is empty if even the rank does.
std::optional<Shape> declared_shape(const proto::LayerParameter& layer, int top);

}  // namespace anygpu::caffe
