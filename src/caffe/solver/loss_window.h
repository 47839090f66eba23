#pragma once

#include <optional>

#include "caffe/net/pass.h"

namespace anygpu::caffe {

// The losses of the last few iterations, kept on the device.
class LossWindow {
 public:
  LossWindow(Arena& arena, int64_t size);

  // Makes the work overwrite the oldest loss.
  void add_to(Work& work, const Value& loss) const;

  // Call this before each run of that work.
  void advance(BoundGraph& graph);

  // Waits for the device. `newest` counts as one more iteration.
  float mean(std::optional<float> newest = {}) const;

  // The oldest first. Waits for the device.
  std::vector<float> recent() const;
  void restore(std::vector<float> recent);

  // How many iterations have run since the loss was first NaN or infinite, that one included.
  // Waits for the device.
  int32_t steps_since_divergence() const { return steps_since_divergence_.read<int32_t>()[0]; }

 private:
  int64_t size_;
  Tensor losses_;
  Tensor steps_since_divergence_;
  Feed slot_;
  int64_t count_ = 0;
};

}  // namespace anygpu::caffe
