// The distribution, and which of its packages hold the drivers for a card.
#pragma once

#include <cstdint>
#include <string>

#include "os/graphics_cards.h"

namespace anygpu::doctor {

// Derived distributions count as the one whose packages they use.
enum class Family : uint8_t { debian, ubuntu, fedora, arch, windows, macos, other };

struct Distribution {
  std::string name;  // "Debian GNU/Linux 12 (bookworm)"; empty if this is not Linux
  Family family = Family::other;
  std::string codename;  // of the Debian or Ubuntu release that it builds on
};

Distribution this_distribution();

struct Remedy {
  std::string command;  // empty where no one command helps
  std::string note;
};

// The card is AMD's, Intel's or NVIDIA's.
Remedy how_to_install_driver(const os::GraphicsCard& card, const Distribution& distribution);

// Mesa's Vulkan driver, with the loader. It is empty for a card that Mesa does not serve well.
Remedy how_to_install_vulkan(const os::GraphicsCard& card, const Distribution& distribution);

}  // namespace anygpu::doctor
