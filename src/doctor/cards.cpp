#include <algorithm>
#include <array>
#include <filesystem>

#include "doctor/packages.h"
#include "doctor/report.h"
#include "support/error.h"
#include "support/text.h"
#include "support/vectors.h"

namespace anygpu::doctor {
namespace {

using Card = os::GraphicsCard;

struct Vendor {
  uint32_t vendor;
  const char* name;
  const char* library_names;  // parts of the names of the drivers that can serve its cards
};

constexpr std::array<Vendor, 3> kVendors = {{
    {os::kAmd, "AMD", "amdocl mesa rusticl"},
    {os::kIntel, "Intel", "igdrcl rusticl"},
    {os::kNvidia, "NVIDIA", "nvidia"},
}};

const Vendor* vendor_of(const Card& card) {
  const auto* vendor = std::ranges::find(kVendors, card.vendor, &Vendor::vendor);
  return vendor == kVendors.end() ? nullptr : vendor;
}

// For a card that no driver names.
std::string name_of(const Card& card) {
  const std::map<uint32_t, const char*> known = {
      {0x1002'67df, "AMD Radeon RX 470 to 590"}, {0x1002'6fdf, "AMD Radeon RX 470 to 590"},
      {0x1002'6810, "AMD FirePro D300"},         {0x1002'679e, "AMD FirePro D500"},
      {0x1002'687f, "AMD Radeon RX Vega"},       {0x1002'73bf, "AMD Radeon RX 6800 or 6900"},
      {0x8086'1912, "Intel HD Graphics 530"},    {0x8086'56a0, "Intel Arc A770"},
  };
  const auto found = known.find(card.vendor << 16U | card.model);
  if (found != known.end()) return found->second;
  const Vendor* vendor = vendor_of(card);
  return vendor != nullptr ? fmt::format("{} graphics", vendor->name) : "Display adapter";
}

std::vector<opencl::ProbedDriver> drivers_for(const Card& card, const Report& report) {
  std::vector<opencl::ProbedDriver> drivers = report.discovery.drivers;
  std::erase_if(drivers, [&](const opencl::ProbedDriver& each) {
    const std::string name = std::filesystem::path(each.driver.name()).filename().string();
    return std::ranges::none_of(
        split(vendor_of(card)->library_names, ' '),
        [&](const std::string& part) { return contains_ignoring_case(name, part); });
  });
  return drivers;
}

// The variable that keeps an NVIDIA card from this process, if there is one.
std::optional<std::string> hiding_variable(const Card& card, const Report& report) {
  if (card.vendor != os::kNvidia) return std::nullopt;
  const bool others_are_listed = std::ranges::any_of(report.devices, [](const DeviceReport& each) {
    return contains_ignoring_case(each.info.vendor, "nvidia");
  });
  const auto cuda = report.variables.find("CUDA_VISIBLE_DEVICES");
  if (cuda != report.variables.end()) {
    const bool names_none = cuda->second.empty() || cuda->second.starts_with('-');
    if (others_are_listed || (names_none && !drivers_for(card, report).empty())) return cuda->first;
  }
  constexpr const char* kContainer = "NVIDIA_VISIBLE_DEVICES";
  if (others_are_listed && report.variables.contains(kContainer)) return kContainer;
  return std::nullopt;
}

struct Diagnosis {
  std::string finding;
  Remedy remedy;
};

std::optional<Diagnosis> lack_of_access(const Card& card, const Report& report) {
  const bool is_nvidia = card.vendor == os::kNvidia;
  const bool uses_rocm = std::ranges::any_of(drivers_for(card, report), [](const auto& each) {
    return contains_ignoring_case(each.driver.name(), "amdocl");
  });
  std::vector<std::string> needed = {is_nvidia ? "/dev/nvidiactl" : card.render_node};
  if (uses_rocm) needed.emplace_back("/dev/kfd");
  for (const std::string& path : needed) {
    const auto node = std::ranges::find(report.nodes, path, &os::DeviceNode::path);
    if (node == report.nodes.end()) {
      if (path.empty() || is_nvidia) continue;
      return Diagnosis{path + " is missing",
                       {{}, fmt::format("Start a container with --device {}.", path)}};
    }
    if (node->is_accessible) continue;
    // Joining root's group would grant far more than the card.
    const Remedy remedy =
        node->group == "root"
            ? Remedy{"sudo setfacl -m u:$USER:rw " + path, "This lasts until the next restart."}
            : Remedy{fmt::format("sudo usermod -aG {} $USER", node->group), "Then log in again."};
    return Diagnosis{"you have no permission to use " + path, remedy};
  }
  return std::nullopt;
}

// A driver that is there, and still does not list the card.
Diagnosis of_silent_driver(const Card& card, const Report& report,
                           const std::vector<opencl::ProbedDriver>& drivers) {
  Diagnosis diagnosis{{}, how_to_install_driver(card, report.distribution)};
  std::vector<std::string> findings;
  for (const auto& [driver, probed] : drivers) {
    findings.push_back(probed.problems.empty() ? driver.name() + " does not list it"
                                               : probed.problems.front());
    if (!contains_ignoring_case(driver.name(), "rusticl") || probed.is_broken) continue;
    const std::string wanted = opencl::rusticl_name_for(card);
    const auto given = report.variables.find("RUSTICL_ENABLE");
    if (given != report.variables.end() && !contains_ignoring_case(given->second, wanted)) {
      return {"RUSTICL_ENABLE does not name " + wanted, {"unset RUSTICL_ENABLE", {}}};
    }
    if (card.vendor == os::kAmd) diagnosis.remedy.note = "Rusticl needs Mesa 23.1 for AMD cards.";
  }
  diagnosis.finding = join(findings, "; ");
  diagnosis.remedy.note =
      trimmed("If that is installed already, update it. " + diagnosis.remedy.note);
  return diagnosis;
}

Diagnosis diagnose_on_windows(const Card& card, const Report& report) {
  const Remedy remedy = how_to_install_driver(card, report.distribution);
  if (card.kernel_driver.empty() || card.kernel_driver == "BasicDisplay") {
    return {"Windows has only its basic display driver for it", remedy};
  }
  std::vector<std::string> findings = report.discovery.problems;
  findings.insert(findings.begin(), "its display driver offers no OpenCL or Vulkan");
  return {join(findings, "; "), remedy};
}

Diagnosis diagnose(const Card& card, const Report& report) {
  if (report.distribution.family == Family::windows) return diagnose_on_windows(card, report);
  if (card.kernel_driver == "vfio-pci") {
    return {"it is reserved for a virtual machine",
            {{}, "Unbind it from vfio-pci to use it here."}};
  }
  if (card.kernel_driver.empty() && card.vendor != os::kNvidia) {
    Remedy remedy = how_to_install_driver(card, report.distribution);
    remedy.note = "The kernel must drive it too: \"sudo dmesg\" tells whether firmware is missing.";
    return {"no kernel driver is bound to it", remedy};
  }
  const auto drivers = drivers_for(card, report);
  const std::optional<Diagnosis> access = lack_of_access(card, report);
  if (!drivers.empty()) return access ? *access : of_silent_driver(card, report, drivers);

  Diagnosis diagnosis{"no OpenCL or Vulkan driver serves it",
                      how_to_install_driver(card, report.distribution)};
  std::string& note = diagnosis.remedy.note;
  if (const std::string command = how_to_install_vulkan(card, report.distribution).command;
      !command.empty()) {
    note += " Mesa's Vulkan driver serves it too: " + command + ".";
  }
  if (access) {
    note += fmt::format(
        " Also, {}. {}", access->finding,
        access->remedy.command.empty() ? access->remedy.note : "Run: " + access->remedy.command);
  }
  if (report.variables.contains("OCL_ICD_VENDORS")) {
    note += " OCL_ICD_VENDORS is set, which hides every driver that it does not name.";
  }
  note = trimmed(note);
  return diagnosis;
}

// Under both APIs.
std::vector<opencl::KnownDevice> devices_of(const Card& card, const std::vector<Card>& cards,
                                            const Report& report) {
  const auto vulkan = map_to_vector(report.vulkan.devices, [](const DeviceList::Entry& entry) {
    return opencl::KnownDevice{{entry.info, entry.pci_address}, 0, entry.same_card_as};
  });
  return concatenated(devices_on(card, cards, report.discovery.devices),
                      devices_on(card, cards, vulkan));
}

CardReport examine_card(const Card& card, const std::vector<Card>& cards, const Report& report) {
  CardReport result{card, name_of(card), {}, CardState::failing, {}, {}};
  for (const opencl::KnownDevice& device : devices_of(card, cards, report)) {
    if (result.device_ids.empty()) result.name = device.info.name;
    result.device_ids.push_back(device.info.id);
    if (report.device(device.info.id).failure.empty()) result.state = CardState::working;
  }
  if (result.state == CardState::working) return result;
  if (!result.device_ids.empty()) {
    result.finding = "its driver fails the tests";
    if (vendor_of(card) != nullptr)
      result.remedy = how_to_install_driver(card, report.distribution);
    const bool names_site = report.distribution.family == Family::windows;
    result.remedy.note =
        (names_site ? result.remedy.note : "Update the driver.") +
        " If that does not help, report it with the file from \"anygpu doctor --full\".";
  } else if (vendor_of(card) == nullptr) {
    result.state = CardState::display_only;
    result.finding = "no driver for computing is known for it";
  } else if (const auto variable = hiding_variable(card, report)) {
    result.state = CardState::hidden;
    result.finding = "hidden by " + *variable;
  } else {
    Diagnosis diagnosis = diagnose(card, report);
    result.finding = std::move(diagnosis.finding);
    result.remedy = std::move(diagnosis.remedy);
  }
  return result;
}

}  // namespace

std::vector<CardReport> examine_cards(const std::vector<Card>& cards, const Report& report) {
  std::vector<CardReport> results;
  results.reserve(cards.size());
  for (const Card& card : cards) results.push_back(examine_card(card, cards, report));
  return results;
}

}  // namespace anygpu::doctor
