#pragma once

#include <cstdint>
#include <string>

namespace anygpu::doctor {

// Derived distributions count as the one whose packages they use.
enum class Family : uint8_t { debian, ubuntu, fedora, arch, windows, other };

struct Distribution {
  std::string name;  // "Debian GNU/Linux 12 (bookworm)"; empty if this is not Linux
  Family family = Family::other;
  std::string codename;  // of the Debian or Ubuntu release that it builds on
};

Distribution this_distribution();

}  // namespace anygpu::doctor
