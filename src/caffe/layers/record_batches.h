#pragma once

#include <memory>

#include "caffe/layers/batch_feeder.h"
#include "data/pipeline/record_source.h"

namespace anygpu::caffe {

// Feeds images, [batch, channels, height, width], and labels. The first record gives the shape of
// all.
std::unique_ptr<BatchSource> batches_of(std::unique_ptr<data::RecordSource> records,
                                        int64_t batch_size);

}  // namespace anygpu::caffe
