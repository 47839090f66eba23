// The arithmetic of sliding windows, shared by pooling and convolution.
#pragma once

#include "compiler/ir/index.h"
#include "graph/op.h"
#include "support/integers.h"

namespace anygpu {

inline Index element_under_tap(const Window& window, const Index& position, const Index& tap) {
  return position * window.stride + tap * window.dilation - window.before;
}

// Without dilation, only every stride-th tap reads a given element, starting from its phase.
inline int64_t phases_of(const Window& window) {
  return window.dilation == 1 ? window.stride : 1;
}

// At most how many windows read one element.
inline int64_t taps_per_element(const Window& window) {
  return ceil_div(window.size, phases_of(window));
}

struct Tap {
  Index position;
  Index number;
};

// Candidate number `which` among the taps that may read `element`. It does read the element if the
// tap exists and the bounds that this adds hold.
inline Tap tap_over_element(const Window& window, const Index& element, const Index& which,
                            Bounds& bounds) {
  const Index padded = element + window.before;
  if (window.dilation == 1) {
    return {padded / window.stride - which, padded % window.stride + which * window.stride};
  }
  const Index start = padded - which * window.dilation;
  add_bound(bounds, start % window.stride, 1);
  return {start / window.stride, which};
}

}  // namespace anygpu
