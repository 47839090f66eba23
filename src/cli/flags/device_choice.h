// Chooses devices from the flags, the environment and the solver.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "device/device_info.h"

namespace anygpu::cli {

// Empty where the flag was not given.
struct DeviceFlags {
  std::string name;  // --device: names separated by commas
  std::string gpus;  // -gpu: numbers separated by commas, or "all"
};

// What a solver file says. The flags and ANYGPU_DEVICE outrank it.
struct DevicePreference {
  bool cpu = false;
  std::optional<int> gpu;
};

struct DeviceChoice {
  DeviceInfo device;
  std::string announcement;  // names the device, and says why if it may be a surprise
};

DeviceChoice choose_device(const DeviceFlags& flags, const DevicePreference& preference = {});

// For a command that works on several. One that is named twice is opened twice.
std::vector<DeviceChoice> choose_devices(const DeviceFlags& flags,
                                         const DevicePreference& preference);

// The ranks of a machine take the named devices in turn, or else its GPUs.
DeviceChoice choose_device_for_rank(const DeviceFlags& flags, const DevicePreference& preference,
                                    int rank_on_machine);

// The devices that the flags name; none if neither flag was given.
std::vector<DeviceInfo> flagged_devices(const DeviceFlags& flags);

}  // namespace anygpu::cli
