// The trials of `anygpu doctor --full`: conformance with the cpu device, and speed.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "device/device_info.h"
#include "device/driver_task.h"

namespace anygpu::doctor {

// The unit of a conformance trial, whose value is its largest error.
constexpr std::string_view kErrorUnit = "relative error";

struct Trial {
  std::string name;
  std::string_view unit;
  std::function<double()> run;  // opens the device, and fails if a result is wrong
};

std::vector<Trial> conformance_trials(const DeviceInfo& device);
std::vector<Trial> speed_trials(const DeviceInfo& device);

struct Measurement {
  std::string name;
  std::string_view unit;
  double value = 0;
  double seconds = 0;  // mostly those of the driver's compiler
  std::string failure = {};

  bool has_failed() const { return !failure.empty(); }
};

// Runs each trial in a process of its own, so that a crash costs only that one.
std::vector<Measurement> run_suite(const DeviceInfo& device);
extern const DriverTaskHandler kTrialTask;

// Runs a task that opens the device. If that has a driver, it does so in a child process.
os::Outcome run_on(const DeviceInfo& device, const DriverTaskHandler& task,
                   const std::string& argument);

}  // namespace anygpu::doctor
