#pragma once

#include "compiler/compile.h"
#include "device/device.h"

namespace anygpu {

struct Loaded {
  std::unique_ptr<Executable> executable;
  int64_t peak_bytes = 0;  // of the ports' tensors and the temporaries
  std::vector<Cost> kernel_costs = {};
  LoopSchedule itinerary = LoopSchedule();

  // A launch within a loop counts for all of its steps. Leaves the outputs undefined.
  std::vector<LaunchTime> profile() const;
};

// Allocates nothing and builds nothing.
Plan plan_ports(const Device& device, const std::vector<Port>& ports, Precision precision);

int64_t temporary_bytes(const Plan& plan);

// Completes the addresses of the caller's tensors with those of the plan's other slots.
void add_temporaries(std::vector<Address>& addresses, const Plan& plan,
                     const std::vector<std::shared_ptr<Buffer>>& slabs);

// Gives the plan memory, and builds its kernels. addresses[i] is where the tensor of port i lives.
Loaded load_plan(Device& device, const Plan& plan, std::vector<Address> addresses);

// Both steps, and between them a check that the plan alone fits the device.
Loaded load_ports(Device& device, const std::vector<Port>& ports, std::vector<Address> addresses,
                  Precision precision);

}  // namespace anygpu
