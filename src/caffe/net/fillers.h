// Caffe's fillers, which initialise parameters.
#pragma once

#include <random>
#include <vector>

#include "caffe/schema/common.pb.h"
#include "ops/random.h"

namespace anygpu::caffe {

proto::FillerParameter constant_filler(float value);

std::vector<float> fill(const proto::FillerParameter& filler, const Shape& shape,
                        std::mt19937_64& random);

bool is_random(const proto::FillerParameter& filler);

// Builds the graph that draws a random filler's values on the device.
Value draw(const proto::FillerParameter& filler, const Shape& shape, const RandomKey& key);

}  // namespace anygpu::caffe
