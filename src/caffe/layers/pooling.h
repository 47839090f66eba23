#pragma once

#include "caffe/schema/net.pb.h"
#include "graph/op.h"

namespace anygpu::caffe {

// The windows as the options give them, padded equally on both sides. `space` is the input's height
// and width.
std::vector<Window> stated_windows(const proto::PoolingParameter& options, const Shape& space);

}  // namespace anygpu::caffe
