// Finds the products that a front end's programs hold.
#pragma once

#include <functional>

#include "device/device.h"

namespace anygpu::tuner {

// All the products of one shape.
struct Product {
  ProductShape shape;
  Value alone;         // the first of them, cut out of its graph as an Experiment needs it
  std::string origin;  // of the first
  int count = 1;
};

// `make_programs` gets a dry device, which runs nothing. The products with most work come first.
std::vector<Product> find_products(
    const DeviceInfo& device,
    const std::function<void(const std::shared_ptr<Device>&)>& make_programs);

}  // namespace anygpu::tuner
