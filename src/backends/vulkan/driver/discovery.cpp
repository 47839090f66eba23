#include "backends/vulkan/driver/discovery.h"

#include <algorithm>

#include "backends/vulkan/backend.h"
#include "os/graphics_cards.h"
#include "os/library.h"
#include "os/process.h"
#include "os/system_files.h"
#include "os/variables.h"
#include "support/error.h"
#include "support/text.h"
#include "support/vectors.h"

namespace anygpu::vulkan {
namespace {

namespace fs = std::filesystem;

// The files through which Linux's loader finds the drivers.
std::vector<std::string> manifests() {
  const auto list = [](const char* name, const std::string& usual = "") {
    return split(os::environment(name).value_or(usual), ':');
  };
  std::vector<std::string> places = list("VK_DRIVER_FILES");
  if (places.empty()) places = list("VK_ICD_FILENAMES");
  if (places.empty()) {
    places = list("VK_ADD_DRIVER_FILES");
    const std::string home = os::environment("HOME").value_or("");
    for (const auto& folders : {list("XDG_CONFIG_HOME", home + "/.config"),
                                list("XDG_CONFIG_DIRS", "/etc/xdg"),
                                {"/etc"},
                                list("XDG_DATA_HOME", home + "/.local/share"),
                                list("XDG_DATA_DIRS", "/usr/local/share:/usr/share")}) {
      for (const std::string& folder : folders) {
        places.push_back(os::system_path(folder + "/vulkan/icd.d").string());
      }
    }
  }
  std::vector<std::string> files;
  for (const std::string& place : places) {
    for (const fs::path& file : concatenated(os::entries_of(place), {place})) {
      if (file.extension() == ".json" && os::is_present(file)) add_once(files, file.string());
    }
  }
  return files;
}

// Loaders before 1.3.207 know only the second name.
void restrict_drivers_to(const std::string& files) {
  for (const char* name : {"VK_DRIVER_FILES", "VK_ICD_FILENAMES"}) os::set_variable(name, files);
}

// An empty `manifest` stands for all drivers.
std::string scan(const std::string& manifest) {
  if (!manifest.empty()) restrict_drivers_to(manifest);
  DriverReport report;
  report.devices = map_to_vector(physical_devices(report.problems), &PhysicalDevice::listed);
  if (report.devices.empty() && report.problems.empty()) {
    report.problems.emplace_back("no Vulkan driver lists a device");
  }
  return encode(report);
}

DriverReport probe(const std::string& manifest, const std::string& identity) {
  const auto run = [&] {
    return report_of(run_driver_task([&] { return scan(manifest); }, {kProbeTask.name, manifest}),
                     manifest.empty() ? "the Vulkan loader" : "the Vulkan driver " + manifest);
  };
  // Without a file to watch, nothing would tell when the report is stale.
  return os::has_vendor_files() ? cached_report(identity + manifest, run) : run();
}

// The loader dies with the first bad driver, so then each is tried alone.
DriverReport probe_without_broken_drivers(Discovery& discovery) {
  const std::vector<std::string> all = manifests();
  DriverReport report = probe("", discovery.identity);
  if (!report.is_broken || all.empty()) return report;
  std::vector<std::string> working;
  report = {};
  for (const std::string& manifest : all) {
    const DriverReport own = probe(manifest, discovery.identity);
    if (own.is_broken) discovery.list.broken_drivers.push_back(own.problems.at(0));
    if (own.is_broken) report.problems.push_back(own.problems.at(0));
    if (!own.devices.empty()) working.push_back(manifest);
    report.devices = concatenated(std::move(report.devices), own.devices);
  }
  if (!working.empty()) restrict_drivers_to(join(working, ":"));
  return report;
}

// GPUs come first. Of two drivers for a card, RADV and NVIDIA's own are the faster.
auto order_of(const ListedDevice& device) {
  const bool is_preferred = device.info.platform == "radv" || device.info.platform == "NVIDIA";
  return std::tuple(device.info.kind, device.pci_address, !is_preferred, device.info.name,
                    device.info.platform, device.device_index);
}

// These keep cards from the makers' OpenCL drivers, and Vulkan ignores them.
std::string hiding_variable_of(const DeviceInfo& device) {
  const std::map<std::string, std::string> variables = os::all_variables();
  for (const auto& [vendor, name] : {std::pair{os::kNvidia, "CUDA_VISIBLE_DEVICES"},
                                     {os::kAmd, "ROCR_VISIBLE_DEVICES"},
                                     {os::kAmd, "GPU_DEVICE_ORDINAL"},
                                     {os::kIntel, "ZE_AFFINITY_MASK"}}) {
    if (vendor == pci_vendor_of(device) && variables.contains(name)) return name;
  }
  return {};
}

std::string identity_of(const fs::path& loader) {
  std::string identity = "Vulkan\n" + os::file_fingerprint(loader);
  for (const std::string& file : manifests()) identity += '\n' + os::file_fingerprint(file);
  for (const auto& [name, value] : driver_variables()) {
    identity += fmt::format("\n{}={}", name, value);
  }
  return identity;
}

Discovery discover() {
  Discovery discovery;
  const std::optional<fs::path> loader = os::find_library(os::vulkan_loader_name());
  if (os::has_vendor_files() && manifests().empty()) {
    discovery.list.problems.emplace_back("no Vulkan driver is installed");
    return discovery;
  }
  discovery.identity = identity_of(loader.value_or(""));
  DriverReport report = probe_without_broken_drivers(discovery);
  discovery.list.problems = report.problems;
  if (report.is_broken) discovery.list.broken_drivers = report.problems;
  discovery.devices = std::move(report.devices);
  std::ranges::sort(discovery.devices, {}, order_of);
  std::map<std::string, std::string> ids_by_address;
  for (ListedDevice& device : discovery.devices) {
    device.info.id = fmt::format("vulkan{}", discovery.list.devices.size());
    const auto [first, is_new] = ids_by_address.emplace(device.pci_address, device.info.id);
    discovery.list.devices.push_back({device.info,
                                      is_new || device.pci_address.empty() ? "" : first->second,
                                      device.pci_address, hiding_variable_of(device.info)});
  }
  return discovery;
}

}  // namespace

constinit const DriverTaskHandler kProbeTask = {"probe-vulkan", scan};

const ListedDevice& Discovery::device(std::string_view id) const {
  for (const ListedDevice& known : devices) {
    if (known.info.id == id) return known;
  }
  fail("no driver lists the device {}", id);
}

const Discovery& discovered() {
  static const Discovery discovery = discover();
  return discovery;
}

PhysicalDevice find_by_id(std::string_view id) {
  const ListedDevice& known = discovered().device(id);
  std::vector<std::string> problems;
  for (PhysicalDevice& device : physical_devices(problems)) {
    if (are_alike(device.listed, known) && device.listed.device_index == known.device_index) {
      return std::move(device);
    }
  }
  forget_report(discovered().identity);
  fail("Vulkan's devices have changed since they were listed; try again");
}

}  // namespace anygpu::vulkan
