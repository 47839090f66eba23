// Turns layers of Caffe's V0 and V1 formats into today's.
#pragma once

#include <vector>

#include "caffe/schema/net.pb.h"

namespace anygpu::caffe {

struct UpgradedLayer {
  proto::LayerParameter options;
  int index;  // among the net's `layers`
};

// The net's `layers`, less V0's padding layers, which become their readers' `pad`.
std::vector<UpgradedLayer> upgraded_layers(const proto::NetParameter& net);

}  // namespace anygpu::caffe
