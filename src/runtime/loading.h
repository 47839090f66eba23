#pragma once

#include "compiler/compile.h"
#include "device/device.h"

namespace anygpu {

struct Loaded {
  std::unique_ptr<Executable> executable;
  int64_t peak_bytes = 0;  // of the ports' tensors and the temporaries
  std::vector<Cost> kernel_costs = {};
};

// Compiles the ports, checks that the plan fits the device, and gives it memory. addresses[i] is
// where the tensor of ports[i] lives.
Loaded load_ports(Device& device, const std::vector<Port>& ports, std::vector<Address> addresses,
                  Precision precision);

}  // namespace anygpu
