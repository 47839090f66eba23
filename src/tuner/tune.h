// Measures variants of each product, and keeps the fastest for later runs.
#pragma once

#include "compiler/compile.h"
#include "tuner/products.h"
#include "tuner/trials.h"

namespace anygpu::tuner {

// The values of ANYGPU_TUNING: ignore what has been measured, use it, or measure new products too.
enum class Mode : uint8_t { off, on, measure };
Mode mode();

// Called for each product once its winner is stored. `trials` start with the default tiling. They
// are empty if that one failed, and `failure` says why.
using Progress = std::function<void(const Product& product, const std::vector<Trial>& trials,
                                    const std::string& failure)>;

// The products that have no winner yet.
std::vector<Product> untuned(const DeviceInfo& device, std::vector<Product> products);

// Fails if there is no cache to keep winners in.
void tune(codegen::GpuDevice& device, const std::vector<Product>& products,
          const Progress& progress);

// Tunes those of a graph's products that have no winner yet, if the device is a GPU.
void tune_graph(Device& device, const std::vector<Port>& ports, Precision precision);

}  // namespace anygpu::tuner
