#include "ops/color_spaces.h"

#include <array>

#include "ops/arrays.h"

namespace anygpu {
namespace {

std::array<Value, 3> color_channels(const Value& x) {
  return {narrow(x, -1, 0, 1), narrow(x, -1, 1, 1), narrow(x, -1, 2, 1)};
}

}  // namespace

Value rgb_to_hsv(const Value& x) {
  const auto [red, green, blue] = color_channels(x);
  const Value value = max(x, {-1});
  const Value chroma = value - reduce(Reduction::min, x, {-1});
  const Value angle =
      where(equal(value, red), green - blue,
            where(equal(value, green), blue - red + 2 * chroma, red - green + 4 * chroma));
  const Value turns = angle / where(less(0, chroma), 6 * chroma, 1);
  const Value saturation = where(less(0, value), chroma / where(less(0, value), value, 1), 0);
  return concat({turns - floor(turns), saturation, value}, -1);
}

Value hsv_to_rgb(const Value& x) {
  const auto [hue, saturation, value] = color_channels(x);
  const Value sixths = 6 * hue + (5 - 2 * iota({3}, 0, x.dtype()));
  const Value sector = sixths - 6 * floor(sixths / 6);
  return value * (1 - saturation * minimum(maximum(minimum(sector, 4 - sector), 0), 1));
}

Value rgb_to_grayscale(const Value& x) {
  const auto [red, green, blue] = color_channels(x);
  return 0.2989 * red + 0.587 * green + 0.114 * blue;
}

}  // namespace anygpu
