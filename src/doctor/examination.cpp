#include <algorithm>
#include <cmath>

#include "backends/built_in.h"
#include "backends/vulkan/backend.h"
#include "device/choice.h"
#include "doctor/report.h"
#include "os/files.h"
#include "os/library.h"
#include "os/process.h"
#include "os/variables.h"
#include "runtime/api_choice.h"
#include "runtime/ceilings.h"
#include "runtime/known_answer.h"
#include "support/error.h"
#include "support/vectors.h"

namespace anygpu::doctor {
namespace {

namespace fs = std::filesystem;

// A report is attached to public bug reports, and a mirror's address may hold a password.
std::map<std::string, std::string> relevant_variables() {
  std::map<std::string, std::string> variables = driver_variables();
  for (const auto& [name, value] : os::all_variables()) {
    if (name.starts_with("ANYGPU_") && name != "ANYGPU_DATA_MIRROR") variables[name] = value;
  }
  std::erase_if(variables, [](const auto& variable) {
    const auto has = [&](const char* word) {
      return variable.first.find(word) != std::string::npos;
    };
    return has("TOKEN") || has("KEY") || has("SECRET") || has("PASS") || has("AUTH");
  });
  return variables;
}

// Ours, and those of the drivers.
void redirect_caches_to(const fs::path& folder) {
  os::create_private_directory(folder);
  for (const char* name :
       {"ANYGPU_CACHE_DIR", "XDG_CACHE_HOME", "POCL_CACHE_DIR", "CUDA_CACHE_PATH",
        "MESA_SHADER_CACHE_DIR", "NEO_CACHE_DIR", "__GL_SHADER_DISK_CACHE_PATH"}) {
    os::set_variable(name, folder.string());
  }
  if (os::environment("ANYGPU_DUMP_DIR")) os::set_variable("ANYGPU_DUMP_DIR", folder.string());
}

// Gives its FLOPS.
std::string test_here(const std::string& id) {
  const auto device = built_in_backends().backend_of(id).open(built_in_backends().at(id));
  run_known_answer_test(device);
  return std::to_string(std::llround(measure_flops(device, Precision::fp32)));
}

DeviceReport test(const DeviceInfo& info) {
  const os::Outcome outcome = run_on(info, kDeviceTask, info.id);
  DeviceReport report;
  report.info = info;
  if (outcome.ending == os::Ending::returned) {
    report.gigaflops = static_cast<double>(std::stoll(outcome.text)) / 1e9;
  } else {
    report.failure = describe_failure(outcome);
  }
  return report;
}

std::vector<DeviceReport> test_all() {
  return map_to_vector(built_in_backends().list().devices, [](const DeviceList::Entry& entry) {
    DeviceReport report = test(entry.info);
    report.pci_address = entry.pci_address;
    report.same_card_as = entry.same_card_as;
    return report;
  });
}

std::vector<DeviceInfo> devices_for_suite(const Report& report, const std::string& name) {
  std::vector<DeviceInfo> devices = map_to_vector(report.devices, &DeviceReport::info);
  if (!name.empty()) {
    return {
        built_in_backends().select(name, [](const DeviceInfo&) { return std::nullopt; }).device};
  }
  std::erase_if(devices, [](const DeviceInfo& device) { return device.kind != DeviceKind::gpu; });
  return devices.empty() ? std::vector{report.automatic.device} : devices;
}

}  // namespace

constinit const DriverTaskHandler kDeviceTask = {"test-device", test_here};

const DeviceReport& Report::device(std::string_view id) const {
  for (const DeviceReport& each : devices) {
    if (each.info.id == id) return each;
  }
  fail("the device {} was not examined", id);
}

int Report::fault_count() const {
  const auto is_failing_without_card = [&](const DeviceReport& each) {
    if (each.failure.empty()) return std::ranges::any_of(each.trials, &Measurement::has_failed);
    return std::ranges::none_of(cards, [&](const CardReport& card) {
      return std::ranges::count(card.device_ids, each.info.id) > 0;
    });
  };
  return static_cast<int>(std::ranges::count(cards, CardState::failing, &CardReport::state) +
                          std::ranges::count_if(devices, is_failing_without_card));
}

Report examine(const Examination& examination) {
  // The environment changes below, and a loaded driver may be handing it to its linker.
  if (is_any_driver_loaded()) fail("the doctor must run before any device is opened");
  Report report;
  report.system = os::system_version();
  report.distribution = this_distribution();
  report.variables = relevant_variables();
  report.nodes = os::gpu_device_nodes();

  const DiskCache choices = api_choices();  // the user's own, which are only read
  const os::ScopedRemoval scratch(os::temporary_sibling(fs::temp_directory_path() / "anygpu"));
  redirect_caches_to(scratch.path());
  os::set_variable("ANYGPU_DEBUG", "");  // it would print, and slow the speed test
  report.discovery = opencl::discovered();
  const auto rusticl = os::environment("RUSTICL_ENABLE");
  if (rusticl) report.variables.emplace("RUSTICL_ENABLE", *rusticl + " (set by anygpu)");
  report.vulkan = vulkan::backend().list();
  report.devices = test_all();
  report.cards = examine_cards(os::graphics_cards(), report);
  report.automatic = built_in_backends().select_automatically(
      [&](const DeviceInfo& device) -> std::optional<std::string> {
        if (report.device(device.id).failure.empty()) return std::nullopt;
        return device.id + " failed its tests";
      },
      [&](const DeviceInfo& opencl, const DeviceInfo& vulkan) {
        return report.device(vulkan.id).failure.empty() ? kept_api(choices, opencl, vulkan)
                                                        : opencl;
      });
  if (!examination.is_full) return report;
  for (const DeviceInfo& device : devices_for_suite(report, examination.device)) {
    const auto id_of = [](const DeviceReport& each) { return each.info.id; };
    std::ranges::find(report.devices, device.id, id_of)->trials = run_suite(device);
  }
  return report;
}

}  // namespace anygpu::doctor
