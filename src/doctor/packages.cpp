#include "doctor/packages.h"

#include <algorithm>
#include <array>
#include <map>

#include "os/library.h"
#include "os/system_files.h"
#include "support/text.h"

namespace anygpu::doctor {
namespace {

std::map<std::string, std::string> release_fields() {
  std::string text = os::read_text_or_empty(os::system_path("/etc/os-release"));
  if (text.empty()) text = os::read_text_or_empty(os::system_path("/usr/lib/os-release"));
  std::erase_if(text, [](char letter) { return letter == '"' || letter == '\''; });
  std::map<std::string, std::string> fields;
  for (const std::string& line : split(text, '\n')) {
    const size_t sign = line.find('=');
    if (sign != std::string::npos) fields[line.substr(0, sign)] = line.substr(sign + 1);
  }
  return fields;
}

Family family_of(const std::string& ids) {
  for (const std::string& id : split(ids, ' ')) {
    if (id == "ubuntu") return Family::ubuntu;
    if (id == "debian") return Family::debian;
    if (id == "fedora") return Family::fedora;
    if (id == "arch") return Family::arch;
    if (id == "rhel") break;  // like Fedora, but without its OpenCL packages
  }
  return Family::other;
}

struct Packages {
  std::string what;
  std::string apt;
  std::string dnf;
  std::string pacman;
};

Remedy install(const Packages& packages, Family family, std::string note = {}) {
  switch (family) {
    case Family::debian:
    case Family::ubuntu:
      return {"sudo apt install " + packages.apt, std::move(note)};
    case Family::fedora:
      return {"sudo dnf install " + packages.dnf, std::move(note)};
    case Family::arch:
      return {"sudo pacman -S " + packages.pacman, std::move(note)};
    case Family::windows:
    case Family::macos:
    case Family::other:
      break;
  }
  return {{}, "Install your distribution's package of " + packages.what + "."};
}

Remedy install_mesa(Family family, std::string note) {
  return install({"Mesa's OpenCL driver", "mesa-opencl-icd", "mesa-libOpenCL", "opencl-mesa"},
                 family, std::move(note));
}

// The high byte of an Intel model number tells the generation.
bool is_in_series(const os::GraphicsCard& card, std::initializer_list<uint32_t> series) {
  return std::ranges::count(series, card.model >> 8U) > 0;
}

bool is_before_gen_8(const os::GraphicsCard& card) {
  return is_in_series(card, {0x00, 0x01, 0x04, 0x0a, 0x0c, 0x0d, 0x0f, 0x27, 0x29, 0x2a, 0x2e});
}

Remedy for_intel(const os::GraphicsCard& card, const Distribution& system) {
  if (is_before_gen_8(card)) {
    return {{},
            "No maintained OpenCL driver serves Intel graphics before Gen 8. Use --device cpu."};
  }
  const bool is_gen_8_to_11 =
      is_in_series(card, {0x16, 0x19, 0x22, 0x31, 0x3e, 0x45, 0x4e, 0x59, 0x5a, 0x87, 0x8a, 0x9b});
  const bool runtime_has_old_cards =
      std::ranges::count(std::array{"bullseye", "bookworm", "focal", "jammy", "noble"},
                         system.codename) > 0;
  if (is_gen_8_to_11 && !runtime_has_old_cards) {
    return install_mesa(
        system.family,
        "Intel's current driver has dropped Gen 8 to 11. Its legacy1 packages, from "
        "github.com/intel/compute-runtime, are the other choice.");
  }
  if (system.codename == "trixie") {
    return install_mesa(system.family,
                        "Debian 13 has no package of Intel's own driver. The packages from "
                        "github.com/intel/compute-runtime are the other choice.");
  }
  return install({"Intel's compute runtime", "intel-opencl-icd", "intel-compute-runtime",
                  "intel-compute-runtime"},
                 system.family);
}

Remedy for_nvidia(const os::GraphicsCard& card, Family family) {
  const bool has_module = card.kernel_driver == "nvidia";
  if (family == Family::ubuntu) {
    return {"sudo ubuntu-drivers install",
            "Restart afterwards. The OpenCL library is in the driver's libnvidia-compute package."};
  }
  Packages packages{"NVIDIA's driver, with its OpenCL library", "nvidia-opencl-icd",
                    "xorg-x11-drv-nvidia-cuda", "opencl-nvidia"};
  std::string note;
  if (family == Family::debian) note = "It is in Debian's non-free section. ";
  if (family == Family::fedora) note = "It comes from RPM Fusion. ";
  if (has_module) return install(packages, family, note + "Its version must match the module's.");
  packages.apt += " nvidia-driver";
  packages.dnf += " akmod-nvidia";
  return install(packages, family, note + "It needs NVIDIA's kernel module, and so a restart.");
}

Remedy for_windows(const os::GraphicsCard& card) {
  const std::map<uint32_t, const char*> sites = {{os::kAmd, "amd.com/support"},
                                                 {os::kIntel, "downloadcenter.intel.com"},
                                                 {os::kNvidia, "nvidia.com/drivers"}};
  return {{},
          std::string("Install the display driver from ") + sites.at(card.vendor) +
              ", and restart. It includes OpenCL, which the one from Windows Update may lack."};
}

}  // namespace

Distribution this_distribution() {
  if (os::system_version().starts_with("Windows")) return {{}, Family::windows, {}};
  if (os::system_version().starts_with("Darwin")) return {{}, Family::macos, {}};
  std::map<std::string, std::string> fields = release_fields();
  Distribution distribution{
      fields["PRETTY_NAME"], family_of(fields["ID"] + " " + fields["ID_LIKE"]), {}};
  for (const char* key : {"VERSION_CODENAME", "DEBIAN_CODENAME", "UBUNTU_CODENAME"}) {
    if (!fields[key].empty()) distribution.codename = fields[key];
  }
  return distribution;
}

Remedy how_to_install_driver(const os::GraphicsCard& card, const Distribution& distribution) {
  if (distribution.family == Family::windows) return for_windows(card);
  if (card.vendor == os::kNvidia) return for_nvidia(card, distribution.family);
  if (card.vendor == os::kIntel) return for_intel(card, distribution);
  return install_mesa(distribution.family,
                      "Vega and later cards can also use ROCm. For older ones, stay with Mesa.");
}

Remedy how_to_install_vulkan(const os::GraphicsCard& card, const Distribution& distribution) {
  const bool is_intel = card.vendor == os::kIntel;
  // RADV needs the kernel's amdgpu, and the oldest cards get radeon unless asked.
  const bool is_served =
      is_intel ? !is_before_gen_8(card) : card.vendor == os::kAmd && card.kernel_driver != "radeon";
  if (!is_served) return {};
  return install({"Mesa's Vulkan driver", "mesa-vulkan-drivers", "mesa-vulkan-drivers",
                  is_intel ? "vulkan-intel" : "vulkan-radeon"},
                 distribution.family);
}

}  // namespace anygpu::doctor
