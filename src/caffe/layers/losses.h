// What the loss layers share.
#pragma once

#include "caffe/layers/layer.h"

namespace anygpu::caffe {

// One loss for each prediction. The first `batch_axes` axes are the batch.
struct Losses {
  Value each;
  Value counted;  // false for an ignored prediction; empty if none is ignored
  int batch_axes = 1;
};

// Their sum, divided as the options ask, or else as `usual` says.
Value normalized(const Losses& losses, const proto::LossParameter& options,
                 proto::LossParameter::NormalizationMode usual);

// Has the value of `shown`, and the gradient of `differentiated`.
Value with_gradient_of(const Value& shown, const Value& differentiated);

}  // namespace anygpu::caffe
