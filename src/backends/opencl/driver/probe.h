// Asks one driver what it has, without trusting it.
#pragma once

#include <string>
#include <vector>

#include "backends/opencl/driver/drivers.h"
#include "device/device_info.h"

namespace anygpu::opencl {

struct ListedDevice {
  DeviceInfo info;
  std::string pci_address;  // empty where the driver does not tell
  int platform_index = 0;   // among its driver's platforms
  int device_index = 0;     // among its platform's devices
};

struct DriverReport {
  int platform_count = 0;
  bool is_broken = false;  // it crashed or hung
  std::vector<ListedDevice> devices;
  std::vector<std::string> problems;  // why the driver, a platform or a device was left out
};

// Loads the driver in a child process. The devices have no ids yet.
DriverReport probe(const Driver& driver);
extern const DriverTaskHandler kProbeTask;

std::vector<cl_device_id> devices_of(cl_platform_id platform);

// A report as bytes, and back. Bytes that are no report are an error.
std::string encode(DriverReport report);
DriverReport decode_report(std::string_view bytes);

}  // namespace anygpu::opencl
