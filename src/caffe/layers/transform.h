#pragma once

#include "caffe/layers/layer.h"

namespace anygpu::caffe {

// Applies the layer's transform_param to a batch of images of any type, and gives floats.
Value transform_images(Layer& layer, const Value& images);

}  // namespace anygpu::caffe
