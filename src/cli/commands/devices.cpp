// The device_query and doctor commands.
#include "runtime/devices.h"

#include <fmt/core.h>

#include "cli/commands/commands.h"
#include "cli/output/console.h"
#include "cli/output/json_results.h"
#include "doctor/report.h"
#include "os/files.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu::cli {
namespace {

std::string device_details(const DeviceInfo& device, bool is_default) {
  const std::vector<std::pair<const char*, std::string>> rows = {
      {"Vendor", device.vendor},
      {"Platform", device.platform},
      {"Version", device.version},
      {"Driver", device.driver},
      {"Compute units", std::to_string(device.compute_units)},
      {"Memory", format_bytes(device.memory_bytes)},
      {"Largest buffer", format_bytes(device.max_buffer_bytes)},
      {"Local memory", format_bytes(device.local_memory_bytes)},
      {"Largest group", std::to_string(device.max_group_size)},
  };
  std::string text = describe(device) + (is_default ? "   <- default\n" : "\n");
  for (const auto& [label, value] : rows) text += fmt::format("  {:<16}{}\n", label, value);
  return text;
}

}  // namespace

void run_device_query(const DeviceArguments& arguments) {
  std::vector<DeviceInfo> devices = flagged_devices(arguments.device);
  if (devices.empty()) devices = list_devices();
  const Selection automatic = select_device("auto");
  const std::string& default_id = automatic.device.id;
  if (!automatic.reason.empty()) say("The default is cpu, because " + automatic.reason);
  for (const std::string& warning : automatic.warnings) say("warning: " + warning);
  if (arguments.json) return print_result(devices_json(devices, default_id));
  for (const DeviceInfo& device : devices) {
    print_result(device_details(device, device.id == default_id));
  }
}

void run_doctor(const DoctorArguments& arguments) {
  if (arguments.full) {
    // A folder that cannot be written to is better found before the minutes of waiting.
    const os::ScopedRemoval probe(os::temporary_sibling(arguments.output));
    with_context("--output", [&] { os::write_file_atomically(probe.path(), ""); });
  }
  const doctor::Report report = doctor::examine({arguments.full, arguments.device});
  print_result(arguments.json ? doctor_json(report, ANYGPU_VERSION)
                              : fmt::format("anygpu {}\n{}", ANYGPU_VERSION, text_of(report)));
  if (arguments.full) {
    os::write_file_atomically(arguments.output, anonymous_doctor_json(report, ANYGPU_VERSION));
    say(fmt::format("Wrote \"{}\". Please attach it to a report, whether your card works or not",
                    arguments.output));
  }
  if (const int count = report.fault_count(); count > 0) {
    fail("{} not work; the report says what to do",
         count == 1 ? "one card or device does" : fmt::format("{} cards or devices do", count));
  }
}

}  // namespace anygpu::cli
