#include "backends/opencl/driver/probe.h"

#include "backends/opencl/driver/properties.h"
#include "support/error.h"
#include "support/printable.h"
#include "support/text.h"

namespace anygpu::opencl {
namespace {

template <typename Action>
void noting_problems(DriverReport& report, std::string_view place, Action action) {
  try {
    with_context(place, action);
  } catch (const Error& error) {
    report.problems.emplace_back(error.what());
  }
}

void scan_platform(cl_platform_id platform, int index, DriverReport& report) {
  const std::string name = trimmed(query_all<std::string>(api().clGetPlatformInfo, platform,
                                                          cl_platform_info{CL_PLATFORM_NAME}));
  const auto devices = with_context(name, [&] { return devices_of(platform); });
  if (devices.empty()) fail("{} lists no device", name);
  for (int i = 0; i < std::ssize(devices); ++i) {
    noting_problems(report, fmt::format("{}, device {}", name, i), [&] {
      report.devices.push_back({info_of(devices[i]), pci_address_of(devices[i]), index, i});
      report.devices.back().info.platform = printable(name);
    });
  }
}

DriverReport scan(const Driver& driver) {
  DriverReport report;
  const std::vector<cl_platform_id> platforms = load_platforms(driver);
  report.platform_count = static_cast<int>(platforms.size());
  for (int i = 0; i < report.platform_count; ++i) {
    noting_problems(report, driver.name(), [&] { scan_platform(platforms[i], i, report); });
  }
  if (platforms.empty()) {
    report.problems.push_back(driver.kind == Driver::Kind::vendor
                                  ? driver.name() + " lists no device"
                                  : "an OpenCL loader is installed, but no driver is registered");
  }
  return report;
}

std::string scan_named(const std::string& name) {
  for (const Driver& driver : installed_drivers()) {
    if (driver.name() == name) return encode(scan(driver));
  }
  fail("it is no longer installed");
}

}  // namespace

constinit const DriverTaskHandler kProbeTask = {"probe", scan_named};

DriverReport probe(const Driver& driver) {
  const auto task = [&] { return encode(scan(driver)); };
  // A preloaded library may be at work already, and would then not survive a fork.
  const os::Outcome outcome = driver.kind == Driver::Kind::preloaded
                                  ? os::run_here(task)
                                  : run_driver_task(task, {kProbeTask.name, driver.name()});
  const char* role = driver.kind == Driver::Kind::vendor ? "driver" : "loader";
  return report_of(outcome, fmt::format("the OpenCL {} {}", role, driver.name()));
}

std::vector<cl_device_id> devices_of(cl_platform_id platform) {
  return list_ids<cl_device_id>([&](cl_uint room, cl_device_id* ids, cl_uint* count) {
    const cl_int status =
        api().clGetDeviceIDs.unchecked(platform, CL_DEVICE_TYPE_ALL, room, ids, count);
    if (status != CL_DEVICE_NOT_FOUND) check(status, "clGetDeviceIDs");
  });
}

}  // namespace anygpu::opencl
