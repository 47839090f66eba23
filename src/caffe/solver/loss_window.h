#pragma once

#include <optional>

#include "caffe/pass.h"

namespace anygpu::caffe {

// The losses of the last few iterations, kept on the device.
class LossWindow {
 public:
  LossWindow(Arena& arena, int64_t size);

  // Makes the work overwrite the oldest loss.
  void add_to(Work& work, const Value& loss) const;

  // Before each run of that work.
  void advance(Program& program);

  // Waits for the device. `newest` counts as one more iteration.
  float mean(std::optional<float> newest = {}) const;

 private:
  int64_t size_;
  Tensor losses_;
  Feed slot_;
  int64_t count_ = 0;
};

}  // namespace anygpu::caffe
