// The device that needs no driver and compiles nothing.
#pragma once

#include "device/backend.h"

namespace anygpu::cpu {

// The instruction sets that this processor runs, the best first.
std::vector<std::string> instruction_sets();

// Its id is "cpu", `version` names the instruction set, and `compute_units` counts the threads.
// ANYGPU_CPU_THREADS and ANYGPU_CPU_INSTRUCTIONS override those two.
DeviceInfo device_info();

// Uses the instruction set and the number of threads in `info`.
std::shared_ptr<Device> open_device(const DeviceInfo& info);

const Backend& backend();

}  // namespace anygpu::cpu
