// The options that shape a sliding window, which Convolution and Pooling spell in the same ways.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "caffe/schema/net.pb.h"
#include "graph/op.h"

namespace anygpu::caffe {

// One property of a window: `values` once or per axis, or else as NAME_h and NAME_w.
struct WindowOption {
  std::string_view name;
  Shape values;
  std::optional<int64_t> height = {};
  std::optional<int64_t> width = {};

  // Fails if the option is absent and has no `fallback`, or is below `min_value`.
  Shape per_axis(int axes, std::optional<int64_t> fallback, int64_t min_value) const;
};

inline std::optional<int64_t> if_given(bool is_given, uint32_t value) {
  return is_given ? std::optional<int64_t>(value) : std::nullopt;
}

[[noreturn]] void fail_to_fit(const std::vector<Window>& windows, const Shape& sizes,
                              std::string_view input);

// The windows as the options give them, padded equally on both sides. `space` is the input's height
// and width.
std::vector<Window> stated_windows(const proto::PoolingParameter& options, const Shape& space);

}  // namespace anygpu::caffe
