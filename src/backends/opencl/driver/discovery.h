// The devices of all drivers, under names that stay the same from run to run.
#pragma once

#include <string>
#include <vector>

#include "backends/opencl/driver/probe.h"
#include "device/device_info.h"
#include "os/graphics_cards.h"

namespace anygpu::opencl {

struct ProbedDriver {
  Driver driver;
  DriverReport report;
};

struct KnownDevice : ListedDevice {
  size_t driver_index = 0;
  std::string same_card_as;  // the id under which a better driver lists this card; mostly empty
};

struct Discovery {
  std::vector<ProbedDriver> drivers;
  std::vector<KnownDevice> devices;
  std::vector<std::string> problems;  // why a driver, a platform or a device was left out

  const KnownDevice& device(std::string_view id) const;
};

// A driver that fails hides none of the others. Until a driver is loaded into this process, it may
// set RUSTICL_ENABLE.
Discovery discover();

// What discover() found when this was first called.
const Discovery& discovered();

// The devices that are this card, under any driver.
std::vector<KnownDevice> devices_on(const os::GraphicsCard& card,
                                    const std::vector<os::GraphicsCard>& all_cards,
                                    const std::vector<KnownDevice>& devices);

// What RUSTICL_ENABLE must name for the card; empty unless it is AMD's or Intel's.
std::string rusticl_name_for(const os::GraphicsCard& card);

struct FoundDevice {
  cl_platform_id platform = nullptr;
  cl_device_id handle = nullptr;
  DeviceInfo info;
};

// Loads the device's driver, and no other.
FoundDevice find_by_id(std::string_view id);

}  // namespace anygpu::opencl
