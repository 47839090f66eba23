#pragma once

#include "caffe/io/net_definition.h"

namespace anygpu::caffe::interactive {

struct PlannedLayer {
  LayerDefinition definition;
  bool is_inserted = false;
};

// The layers that the net's state includes. As in Caffe, a Split layer follows each top that has
// several uses, so that each use has a diff of its own. Programs see those layers and their names.
std::vector<PlannedLayer> layers_with_splits(const NetDefinition& net);

}  // namespace anygpu::caffe::interactive
