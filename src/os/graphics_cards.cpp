#ifndef _WIN32

#include "os/graphics_cards.h"

#include <cstdlib>

#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/system_files.h"

namespace anygpu::os {
namespace {

namespace fs = std::filesystem;

constexpr uint32_t kDisplayClass = 0x03;

uint32_t number_in(const fs::path& file) {
  return static_cast<uint32_t>(std::strtoul(read_text_or_empty(file).c_str(), nullptr, 16));
}

GraphicsCard card_at(const fs::path& folder) {
  std::error_code unbound;
  GraphicsCard card{
      .pci_address = folder.filename().string(),
      .vendor = number_in(folder / "vendor"),
      .model = number_in(folder / "device"),
      .kernel_driver = fs::read_symlink(folder / "driver", unbound).filename().string(),
      .render_node = {}};
  for (const fs::path& node : entries_of(folder / "drm")) {
    const std::string name = node.filename().string();
    if (name.starts_with("renderD")) card.render_node = "/dev/dri/" + name;
  }
  return card;
}

DeviceNode node_at(const std::string& path) {
  DeviceNode node{.path = path, .group = {}};
  const fs::path file = system_path(path);
  node.is_accessible = access(file.c_str(), R_OK | W_OK) == 0;
  struct stat status {};
  if (stat(file.c_str(), &status) != 0) return node;
  const group* owners = getgrgid(status.st_gid);
  node.group = owners != nullptr ? owners->gr_name : std::to_string(status.st_gid);
  return node;
}

}  // namespace

std::vector<GraphicsCard> graphics_cards() {
  std::vector<GraphicsCard> cards;
  for (const fs::path& folder : entries_of(system_path("/sys/bus/pci/devices"))) {
    if (number_in(folder / "class") >> 16U == kDisplayClass) cards.push_back(card_at(folder));
  }
  return cards;
}

std::vector<DeviceNode> gpu_device_nodes() {
  std::vector<DeviceNode> nodes;
  const auto add = [&](const std::string& folder, std::string_view prefix) {
    for (const fs::path& file : entries_of(system_path(folder))) {
      const std::string name = file.filename().string();
      std::error_code error;
      if (!name.starts_with(prefix) || fs::is_directory(file, error)) continue;
      nodes.push_back(node_at(folder + name));
    }
  };
  add("/dev/dri/", "renderD");
  for (const char* prefix : {"kfd", "nvidia", "mali", "kgsl", "dxg"}) add("/dev/", prefix);
  return nodes;
}

}  // namespace anygpu::os

#endif
