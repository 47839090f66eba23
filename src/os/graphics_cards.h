#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace anygpu::os {

constexpr uint32_t kAmd = 0x1002;
constexpr uint32_t kIntel = 0x8086;
constexpr uint32_t kNvidia = 0x10de;

struct GraphicsCard {
  std::string pci_address;  // "0000:01:00.0"
  uint32_t vendor = 0;
  uint32_t model = 0;
  std::string kernel_driver;  // "amdgpu"; empty if none is bound
  std::string render_node;    // "/dev/dri/renderD128"; empty if it has none
};

// Lists the display controllers on the PCI bus. Only Linux and Windows are supported.
std::vector<GraphicsCard> graphics_cards();

// A file in /dev through which drivers reach a card.
struct DeviceNode {
  std::string path;
  std::string group;
  bool is_accessible = false;  // to this process, for reading and writing
};

std::vector<DeviceNode> gpu_device_nodes();

}  // namespace anygpu::os
