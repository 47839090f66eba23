// What `anygpu doctor` finds out about a machine.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "backends/opencl/driver/discovery.h"
#include "doctor/packages.h"
#include "doctor/suite.h"
#include "os/graphics_cards.h"
#include "runtime/devices.h"

namespace anygpu::doctor {

enum class CardState : uint8_t {
  working,
  hidden,        // on purpose, by a variable
  display_only,  // a server's or a virtual machine's display adapter
  failing,
};

struct CardReport {
  os::GraphicsCard card;
  std::string name;
  std::vector<std::string> device_ids;
  CardState state = CardState::working;
  std::string finding;  // why it is not working
  Remedy remedy;
};

struct DeviceReport {
  DeviceInfo info;
  std::string pci_address;
  std::string same_card_as;
  std::string failure;  // empty if it passed the tests
  double gigaflops = 0;
  std::vector<Measurement> trials;  // only in a full examination
};

struct Report {
  std::string system;
  Distribution distribution;
  std::map<std::string, std::string> variables;
  std::vector<os::DeviceNode> nodes;
  opencl::Discovery discovery;
  DeviceList vulkan;
  std::vector<DeviceReport> devices;
  std::vector<CardReport> cards;
  Selection automatic;

  const DeviceReport& device(std::string_view id) const;

  // How many cards have no working driver, plus how many devices failed a test or a trial.
  int fault_count() const;
};

struct Examination {
  bool is_full = false;
  std::string device = {};  // the one to run the suite on; without it, every GPU
};

// Probes and tests afresh, and leaves no file behind. To that end it redirects this process's
// caches, so it must be the first and the last thing that the process does with a device.
Report examine(const Examination& examination);
extern const DriverTaskHandler kDeviceTask;

// Matches the machine's cards with the report's tested devices, and finds out why one has none.
std::vector<CardReport> examine_cards(const std::vector<os::GraphicsCard>& cards,
                                      const Report& report);

std::string text_of(const Report& report);

}  // namespace anygpu::doctor
