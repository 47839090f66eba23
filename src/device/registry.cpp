#include "device/registry.h"

#include <algorithm>

#include "device/choice.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu {
namespace {

using Entries = std::vector<DeviceList::Entry>;

bool owns(const Backend& backend, std::string_view id) {
  return id.starts_with(lowercase(backend.name()));
}

Entries cards_by_maker_of(const DeviceInfo& device, Entries entries) {
  std::erase_if(entries, [&](const DeviceList::Entry& each) {
    return !each.same_card_as.empty() || each.info.kind != DeviceKind::gpu ||
           pci_vendor_of(each.info) != pci_vendor_of(device);
  });
  return entries;
}

// The id under which `earlier` lists the card of one of the entries `own`, or nothing. Where a
// driver tells no address, a maker's only card on each side is taken for the same.
std::string same_card_among(const Entries& earlier, const DeviceList::Entry& entry,
                            const Entries& own) {
  if (entry.info.kind != DeviceKind::gpu || entry.info.vendor.empty()) return {};
  const Entries theirs = cards_by_maker_of(entry.info, earlier);
  for (const DeviceList::Entry& other : theirs) {
    const bool have_addresses = !entry.pci_address.empty() && !other.pci_address.empty();
    if (have_addresses ? entry.pci_address == other.pci_address
                       : theirs.size() == 1 && cards_by_maker_of(entry.info, own).size() == 1) {
      return other.info.id;
    }
  }
  return {};
}

// Such a card may be one that the user has hidden, so only its id reaches it.
bool may_be_hidden(const DeviceList::Entry& entry) {
  return entry.same_card_as.empty() && !entry.ignored_variable.empty();
}

}  // namespace

const Backend& Registry::backend_of(std::string_view id) const {
  for (const Backend* backend : backends_) {
    if (owns(*backend, id)) return *backend;
  }
  fail("no back end has the device {}", id);
}

DeviceList Registry::list() const {
  DeviceList all;
  for (const Backend* backend : backends_) {
    DeviceList list = backend->list();
    const Entries earlier = all.devices;
    for (DeviceList::Entry entry : list.devices) {
      const std::string same = same_card_among(earlier, entry, list.devices);
      if (!same.empty()) entry.same_card_as = same;
      if (may_be_hidden(entry)) {
        all.problems.push_back(fmt::format("{} is used only if you name it, because {} is set",
                                           describe(entry.info), entry.ignored_variable));
      }
      all.devices.push_back(std::move(entry));
    }
    std::ranges::move(list.problems, std::back_inserter(all.problems));
    for (const std::string& problem : list.broken_drivers) {
      all.broken_drivers.push_back(problem + "; going without");
    }
  }
  return all;
}

DeviceInfo Registry::cpu() const {
  return backend_of(kBuiltInDevice).list().devices.at(0).info;
}

std::vector<DeviceInfo> Registry::devices(const ApiChoice& choose) const {
  std::vector<DeviceInfo> devices;
  for (const DeviceList::Entry& entry : list().devices) {
    if (entry.same_card_as.empty() && !may_be_hidden(entry)) {
      devices.push_back(under_chosen_api(entry.info, choose));
    }
  }
  return devices;
}

std::optional<DeviceInfo> Registry::same_card_under(const Backend& backend,
                                                    std::string_view id) const {
  const Entries all = list().devices;
  const auto card_of = [](const DeviceList::Entry& entry) -> const std::string& {
    return entry.same_card_as.empty() ? entry.info.id : entry.same_card_as;
  };
  const auto given = std::ranges::find(all, id, [](const auto& each) { return each.info.id; });
  for (const DeviceList::Entry& entry : all) {
    if (given != all.end() && card_of(entry) == card_of(*given) && owns(backend, entry.info.id)) {
      return entry.info;
    }
  }
  return std::nullopt;
}

DeviceInfo Registry::under_chosen_api(const DeviceInfo& device, const ApiChoice& choose) const {
  if (!choose || device.kind != DeviceKind::gpu) return device;
  const auto own = std::ranges::find(backends_, &backend_of(device.id));
  for (const Backend* later : std::span(own + 1, backends_.end())) {
    if (const auto other = same_card_under(*later, device.id)) return choose(device, *other);
  }
  return device;
}

std::optional<DeviceInfo> Registry::with_id(std::string_view id) const {
  for (const Backend* backend : backends_) {
    if (!owns(*backend, id)) continue;
    for (const DeviceList::Entry& entry : backend->list().devices) {
      if (entry.info.id == id) return entry.info;
    }
  }
  return std::nullopt;
}

DeviceInfo Registry::at(std::string_view id) const {
  if (auto device = with_id(id)) return std::move(*device);
  fail("no driver lists the device {}", id);
}

std::string Registry::why_there_is_no_gpu(std::vector<std::string> failures) const {
  const bool found_none = failures.empty();
  for (const Backend* backend : backends_) {
    if (found_none && backend->name() != kBuiltInDevice && !backend->list().devices.empty()) {
      failures.push_back(fmt::format("no {} driver lists a GPU", backend->name()));
    }
  }
  std::ranges::move(list().problems, std::back_inserter(failures));
  return fmt::format("no GPU is usable: {}. {}", join(failures, "; "), kAskTheDoctor);
}

Selection Registry::select_automatically(const DeviceTest& test, const ApiChoice& choose) const {
  const DeviceList all = list();
  std::vector<DeviceInfo> candidates = devices();
  std::vector<std::string> failures;
  while (const auto gpu = look_up_device("gpu", candidates)) {
    const std::optional<std::string> failure = test(*gpu);
    if (!failure) {
      std::ranges::copy(all.broken_drivers, std::back_inserter(failures));
      return {under_chosen_api(*gpu, choose), {}, failures};
    }
    failures.push_back(first_line_of(*failure));
    std::erase_if(candidates, [&](const DeviceInfo& each) { return each.id == gpu->id; });
    // The same card may work under another driver.
    for (const DeviceList::Entry& entry : all.devices) {
      if (entry.same_card_as == gpu->id) candidates.push_back(entry.info);
    }
  }
  return {cpu(), why_there_is_no_gpu(failures), {}};
}

Selection Registry::select(std::string_view name, const DeviceTest& test,
                           const ApiChoice& choose) const {
  const std::string key = lowercase(trimmed(name));
  if (key == kBuiltInDevice) return {cpu(), {}, {}};
  const bool is_automatic = key == "auto" || key == "gpu";
  if (!is_automatic) {
    if (const auto device = with_id(key)) return {*device, {}, list().broken_drivers};
    if (const auto card = look_up_device(key, devices())) {
      return {under_chosen_api(*card, choose), {}, list().broken_drivers};
    }
    // Each back end has its own name for a card.
    if (const auto card = look_up_device(key, devices(choose))) {
      return {*card, {}, list().broken_drivers};
    }
  }
  Selection best = select_automatically(test, choose);
  if (key == "auto" || (is_automatic && best.reason.empty())) return best;
  std::string message = no_device_message(name, devices(choose), best.device.id);
  if (!best.reason.empty()) message += "\nnote: " + best.reason;
  for (const std::string& warning : best.warnings) message += "\nnote: " + warning;
  throw Error(message);
}

}  // namespace anygpu
