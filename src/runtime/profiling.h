// The times of launches, for `anygpu time`, ANYGPU_DEBUG=times and ANYGPU_TRACE.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "device/device.h"

namespace anygpu {

struct Rates {
  double tflops = 0;
  double gigabytes_per_second = 0;
};

struct LaunchProfile {
  explicit LaunchProfile(const LaunchTime& launch);

  std::string name;
  std::vector<std::string> layers;
  std::vector<std::string> products;  // BATCHxROWSxCOLUMNSxDEPTH
  double ms;
  int64_t flops;
  int64_t bytes;
  Rates rates;
};

nlohmann::ordered_json json_of(const Rates& rates);
nlohmann::ordered_json json_of(const LaunchProfile& launch);

// Lays the JSON of launches end to end, in Chrome's trace format, which Perfetto opens.
std::string launch_trace(const DeviceInfo& device, const nlohmann::ordered_json& launches);

inline constexpr const char* kTimesNeedOneDevice =
    "ANYGPU_DEBUG=times and ANYGPU_TRACE work on one device, and not on replicas";

// Whether each new plan is to be timed in its first run.
bool are_plans_timed();

// Prints the times or adds them to the trace file, as the user has asked.
void report_times(const DeviceInfo& device, const std::vector<LaunchTime>& launches);

}  // namespace anygpu
