// The options that shape a sliding window, which Convolution and Pooling spell in the same ways.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "caffe/schema/net.pb.h"
#include "graph/op.h"

namespace anygpu::caffe {

// Reads one property of a window, which the field `name` gives once or per axis, or else NAME_h and
// NAME_w give. Fails if it is absent and has no `fallback`, or is below `min_value`.
Shape window_option(const google::protobuf::Message& options, const std::string& name, int axes,
                    std::optional<int64_t> fallback, int64_t min_value);

[[noreturn]] void fail_to_fit(const std::vector<Window>& windows, const Shape& sizes,
                              std::string_view input);

// The windows as the options give them, padded equally on both sides. `space` is the input's height
// and width.
std::vector<Window> stated_windows(const proto::PoolingParameter& options, const Shape& space);

}  // namespace anygpu::caffe
