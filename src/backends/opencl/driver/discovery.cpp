#include "backends/opencl/driver/discovery.h"

#include <algorithm>
#include <set>

#include "backends/opencl/driver/probe_cache.h"
#include "backends/opencl/driver/properties.h"
#include "os/process.h"
#include "os/variables.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu::opencl {
namespace {

// A crash or a hang may not repeat, and must not rename other drivers' devices. A driver that just
// has no device takes no number: the usual loader skips it, or puts it last.
int numbers_taken_by(const DriverReport& report) {
  if (report.is_broken) return 1;
  return report.devices.empty() ? 0 : report.platform_count;
}

std::vector<KnownDevice> numbered_devices(const std::vector<ProbedDriver>& drivers) {
  std::vector<KnownDevice> devices;
  int first_platform = 0;
  for (size_t i = 0; i < drivers.size(); ++i) {
    for (const ListedDevice& listed : drivers[i].report.devices) {
      devices.push_back({listed, i, {}});
      devices.back().info.id =
          fmt::format("opencl{}:{}", first_platform + listed.platform_index, listed.device_index);
    }
    first_platform += numbers_taken_by(drivers[i].report);
  }
  return devices;
}

bool is_of(std::string_view platform, const KnownDevice& device) {
  return contains_ignoring_case(device.info.platform, platform);
}

// Mesa's rusticl lists no card unless it is told to. It is better than Clover, which comes with it.
void enable_rusticl_where_needed(std::vector<ProbedDriver>& drivers) {
  const auto rusticl = std::ranges::find_if(drivers, [](const ProbedDriver& each) {
    return contains_ignoring_case(each.driver.name(), "rusticl");
  });
  if (rusticl == drivers.end() || os::all_variables().contains("RUSTICL_ENABLE")) return;
  // A loaded driver may be starting its linker on another thread, which a change of the environment
  // would make fail. Drivers are probed in child processes, so the first discovery never meets one.
  if (is_any_driver_loaded()) return;
  const std::vector<os::GraphicsCard> cards = os::graphics_cards();
  const std::vector<KnownDevice> devices = numbered_devices(drivers);
  const auto is_rusticls = [&](const KnownDevice& device) {
    return &drivers[device.driver_index] == &*rusticl;
  };
  // The variable replaces rusticl's defaults, so it also names the cards that those serve.
  std::set<std::string> names;
  bool is_needed = false;
  for (const os::GraphicsCard& card : cards) {
    const std::string name = rusticl_name_for(card);
    const std::vector<KnownDevice> serving = devices_on(card, cards, devices);
    const auto is_mesas = [&](const KnownDevice& device) {
      return is_rusticls(device) || is_of("clover", device);
    };
    if (name.empty() || !std::ranges::all_of(serving, is_mesas)) continue;
    names.insert(name);
    is_needed = is_needed || std::ranges::none_of(serving, is_rusticls);
  }
  if (!is_needed) return;
  os::set_variable("RUSTICL_ENABLE", join({names.begin(), names.end()}, ","));
  rusticl->report = cached_probe(rusticl->driver);
}

// Lower is better: the maker's own driver, then rusticl, then the rest.
int rank_of(const KnownDevice& device) {
  if (is_of("clover", device) || is_of("portable computing", device)) return 2;
  return is_of("rusticl", device) ? 1 : 0;
}

// Clover tells no address. It serves only AMD's cards, and lists them in the same order as rusticl.
void give_clover_addresses(std::vector<KnownDevice>& devices) {
  std::vector<KnownDevice*> clovers;
  std::vector<std::string> addresses;
  for (KnownDevice& device : devices) {
    if (pci_vendor_of(device.info) != os::kAmd || device.info.kind != DeviceKind::gpu) continue;
    if (is_of("clover", device) && device.pci_address.empty()) clovers.push_back(&device);
    if (is_of("rusticl", device)) addresses.push_back(device.pci_address);
  }
  if (addresses.size() != clovers.size()) {
    addresses.clear();
    for (const os::GraphicsCard& card : os::graphics_cards()) {
      if (card.vendor == os::kAmd) addresses.push_back(card.pci_address);
    }
    if (addresses.size() != 1 || clovers.size() != 1) return;
  }
  for (size_t i = 0; i < clovers.size(); ++i) clovers[i]->pci_address = addresses[i];
}

// Two cards can share a name, so only the address tells. Devices of one platform that share an
// address are parts of a card, and stay apart.
void mark_duplicates(std::vector<KnownDevice>& devices) {
  for (KnownDevice& device : devices) {
    if (device.pci_address.empty()) continue;
    const KnownDevice* best = nullptr;
    for (const KnownDevice& other : devices) {
      if (other.pci_address != device.pci_address) continue;
      if (best == nullptr || rank_of(other) < rank_of(*best)) best = &other;
    }
    if (best == nullptr) continue;
    if (best->driver_index != device.driver_index ||
        best->platform_index != device.platform_index) {
      device.same_card_as = best->info.id;
    }
  }
}

std::optional<FoundDevice> load(const Driver& driver, const KnownDevice& known) {
  const std::vector<cl_platform_id> platforms = load_platforms(driver);
  if (known.platform_index >= std::ssize(platforms)) return std::nullopt;
  cl_platform_id platform = platforms[known.platform_index];
  const std::vector<cl_device_id> handles = devices_of(platform);
  if (known.device_index >= std::ssize(handles)) return std::nullopt;
  cl_device_id handle = handles[known.device_index];
  const DeviceInfo now = info_of(handle);
  const std::string address = pci_address_of(handle);
  const bool is_same = now.name == known.info.name && now.driver == known.info.driver &&
                       (address.empty() || address == known.pci_address);
  return is_same ? std::optional(FoundDevice{platform, handle, known.info}) : std::nullopt;
}

}  // namespace

const KnownDevice& Discovery::device(std::string_view id) const {
  for (const KnownDevice& known : devices) {
    if (known.info.id == id) return known;
  }
  fail("no driver lists the device {}", id);
}

Discovery discover() {
  Discovery discovery;
  for (const Driver& driver : installed_drivers()) {
    discovery.drivers.push_back({driver, cached_probe(driver)});
  }
  enable_rusticl_where_needed(discovery.drivers);
  discovery.devices = numbered_devices(discovery.drivers);
  give_clover_addresses(discovery.devices);
  mark_duplicates(discovery.devices);
  if (discovery.drivers.empty()) discovery.problems.push_back(why_no_driver_is_installed());
  for (const ProbedDriver& each : discovery.drivers) {
    std::ranges::copy(each.report.problems, std::back_inserter(discovery.problems));
  }
  return discovery;
}

const Discovery& discovered() {
  static const Discovery discovery = discover();
  return discovery;
}

std::vector<KnownDevice> devices_on(const os::GraphicsCard& card,
                                    const std::vector<os::GraphicsCard>& all_cards,
                                    const std::vector<KnownDevice>& devices) {
  const auto at = [](const std::string& address) {
    return [&address](const auto& each) { return each.pci_address == address; };
  };
  std::vector<KnownDevice> found;
  std::ranges::copy_if(devices, std::back_inserter(found), at(card.pci_address));
  if (!found.empty()) return found;

  // Where a driver tells no address, its Nth GPU of a maker is that maker's Nth unclaimed card.
  const auto position = std::ranges::count_if(all_cards, [&](const os::GraphicsCard& other) {
    return other.vendor == card.vendor && other.pci_address < card.pci_address &&
           std::ranges::none_of(devices, at(other.pci_address));
  });
  std::map<size_t, int> seen_by_driver;
  for (const KnownDevice& device : devices) {
    if (device.info.kind != DeviceKind::gpu || pci_vendor_of(device.info) != card.vendor) continue;
    if (std::ranges::any_of(all_cards, at(device.pci_address))) continue;
    if (seen_by_driver[device.driver_index]++ == position) found.push_back(device);
  }
  return found;
}

std::string rusticl_name_for(const os::GraphicsCard& card) {
  if (card.vendor == os::kAmd) return "radeonsi";
  return card.vendor == os::kIntel ? "iris" : "";
}

FoundDevice find_by_id(std::string_view id) {
  const KnownDevice& known = discovered().device(id);
  const Driver& driver = discovered().drivers[known.driver_index].driver;
  std::optional<FoundDevice> found;
  os::shield_from_signals([&] { found = load(driver, known); });  // this starts its threads
  if (found) return std::move(*found);
  forget_probe(driver);
  fail("the devices of {} have changed since they were listed; try again", driver.name());
}

}  // namespace anygpu::opencl
