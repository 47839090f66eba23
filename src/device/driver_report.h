// What a driver has listed, as it comes from a child process and as it is kept on disk.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "device/device_info.h"
#include "os/isolation.h"

namespace anygpu {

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

// The environment variables that can change what a driver lists or computes.
std::map<std::string, std::string> driver_variables();

// A report as bytes, and back. Bytes that are no report are an error.
std::string encode(DriverReport report);
DriverReport decode_report(std::string_view bytes);

// The report that a task returned in encoded form, or one that says how `driver` failed.
DriverReport report_of(const os::Outcome& outcome, const std::string& driver);

// Calls `probe` again after a restart, or a change of the system's libraries, the cards or their
// permissions. A report with problems is only kept for some minutes.
DriverReport cached_report(const std::string& key, const std::function<DriverReport()>& probe);
void forget_report(const std::string& key);

}  // namespace anygpu
