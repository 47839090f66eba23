#include "backends/opencl/driver/probe.h"

#include <cstdlib>

#include "backends/opencl/driver/properties.h"
#include "support/error.h"
#include "support/printable.h"
#include "support/text.h"

namespace anygpu::opencl {
namespace {

// The one list of fields that both the writer and the reader follow.
template <typename Archive>
void transfer(Archive& archive, DriverReport& report) {
  const auto each = [&](auto&... fields) { (archive(fields), ...); };
  size_t devices = report.devices.size();
  size_t problems = report.problems.size();
  each(report.platform_count, report.is_broken, devices, problems);
  report.devices.resize(devices);
  report.problems.resize(problems);
  for (ListedDevice& device : report.devices) {
    DeviceInfo& info = device.info;
    each(device.pci_address, device.platform_index, device.device_index, info.name, info.vendor,
         info.platform, info.version, info.driver, info.kind, info.shares_host_memory,
         info.memory_bytes, info.max_buffer_bytes, info.local_memory_bytes, info.compute_units,
         info.max_group_size, info.vector_width, info.warp_size, info.compute_capability,
         info.has_float64);
  }
  for (std::string& problem : report.problems) each(problem);
}

// A number is a line. A text is its length, and then its bytes.
struct Writer {
  std::string bytes;

  template <typename Number>
  void operator()(Number number) {
    bytes += fmt::format("{}\n", static_cast<int64_t>(number));
  }

  void operator()(const std::string& text) { bytes += fmt::format("{}\n{}", text.size(), text); }
};

struct Reader {
  std::string_view rest;

  std::string take(size_t count) {
    if (count > rest.size()) fail("a driver's report is damaged");
    std::string taken(rest.substr(0, count));
    rest.remove_prefix(count);
    return taken;
  }

  template <typename Number>
  void operator()(Number& number) {
    number = static_cast<Number>(std::strtoll(take(rest.find('\n')).c_str(), nullptr, 10));
    take(1);
  }

  void operator()(std::string& text) {
    size_t length = 0;
    (*this)(length);
    text = take(length);
  }
};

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
  const auto [ending, text] = driver.kind == Driver::Kind::preloaded
                                  ? os::run_here(task)
                                  : run_driver_task(task, {kProbeTask.name, driver.name()});
  if (ending == os::Ending::returned) return decode_report(text);
  DriverReport report;
  report.is_broken = ending != os::Ending::threw;
  const char* role = driver.kind == Driver::Kind::vendor ? "driver" : "loader";
  report.problems.push_back(fmt::format("the OpenCL {} {} {}{}", role, driver.name(),
                                        report.is_broken ? "" : "cannot be used: ", text));
  return report;
}

std::vector<cl_device_id> devices_of(cl_platform_id platform) {
  return list_ids<cl_device_id>([&](cl_uint room, cl_device_id* ids, cl_uint* count) {
    const cl_int status =
        api().clGetDeviceIDs.unchecked(platform, CL_DEVICE_TYPE_ALL, room, ids, count);
    if (status != CL_DEVICE_NOT_FOUND) check(status, "clGetDeviceIDs");
  });
}

std::string encode(DriverReport report) {
  Writer writer;
  transfer(writer, report);
  return writer.bytes;
}

DriverReport decode_report(std::string_view bytes) {
  DriverReport report;
  Reader reader{bytes};
  transfer(reader, report);
  return report;
}

}  // namespace anygpu::opencl
