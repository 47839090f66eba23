// Measuring how long a model's step takes.
#pragma once

#include <memory>

#include "caffe/io/model.h"
#include "device/device.h"

namespace anygpu::caffe {

struct TimingOptions {
  Phase phase = Phase::train;
  int iterations = 50;  // in each timed block
  bool profile = false;
};

struct Timing {
  bool trains = false;  // false if a step is the forward pass alone
  int64_t batch_size = 0;
  Precision precision = Precision::fp32;
  double step_ms = 0;  // from the median block
  int launches = 0;
  int64_t peak_bytes = 0;
  std::vector<LaunchTime> profile;
};

// A step is the forward pass, the backward pass and an SGD update with momentum and weight decay.
// In the TEST phase, or without a loss, it is the forward pass. Input blobs hold random data.
Timing time_model(const Model& model, const std::shared_ptr<Device>& device,
                  const TimingOptions& options);

}  // namespace anygpu::caffe
