// Measures variants of each product, and keeps the fastest for later runs.
#pragma once

#include "tuner/products.h"
#include "tuner/workbench.h"

namespace anygpu::tuner {

// Told of each product when its winner is safe. `trials` start with the default; they are empty if
// that failed, and `failure` says why.
using Progress = std::function<void(const Product& product, const std::vector<Trial>& trials,
                                    const std::string& failure)>;

// Those that have no winner yet.
std::vector<Product> untuned(const DeviceInfo& device, std::vector<Product> products);

// Fails if there is no cache to keep winners in.
void tune(const DeviceInfo& device, const std::vector<Product>& products, const Progress& progress);

}  // namespace anygpu::tuner
