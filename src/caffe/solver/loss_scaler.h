#pragma once

#include "autodiff/loss_scaling.h"
#include "caffe/net/pass.h"

namespace anygpu::caffe {

// Keeps a loss scale on the device, and applies it to a solver's steps.
class LossScaler {
 public:
  explicit LossScaler(Arena& arena);

  LossScale scale() const { return {factor_.value(), good_steps_.value()}; }

  const Tensor& factor_tensor() const { return factor_; }

  // Makes `update` depend on finite gradients, and adapt the scale.
  void guard(Work& update, const Unscaled& step) const;

  // Both wait for the device.
  float factor() const { return factor_.read()[0]; }
  int32_t good_steps() const { return good_steps_.read<int32_t>()[0]; }

  void restore(float factor, int32_t good_steps) const;

 private:
  Tensor factor_;
  Tensor good_steps_;
};

}  // namespace anygpu::caffe
