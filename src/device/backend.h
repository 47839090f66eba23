// What a back end offers to the registry.
#pragma once

#include <optional>

#include "device/device.h"

namespace anygpu {

struct DeviceList {
  struct Entry {
    DeviceInfo info;
    std::string same_card_as = {};  // the id under which a better driver lists this card, if any
    std::string pci_address = {};   // empty where the driver does not tell
    // A variable that hides some of its maker's cards from another API, and that this one ignores.
    std::string ignored_variable = {};
  };

  std::vector<Entry> devices = {};
  std::vector<std::string> problems = {};        // why a driver or a device was left out
  std::vector<std::string> broken_drivers = {};  // the problems of drivers that crashed or hung
};

class Backend {
 public:
  virtual ~Backend() = default;

  // The ids of its devices begin with this name, in lower case.
  virtual std::string_view name() const = 0;

  // The same list every time. It must not leave a driver loaded in this process.
  virtual DeviceList list() const = 0;

  // Neither tests nor tunes the device.
  virtual std::shared_ptr<Device> open(const DeviceInfo& device) const = 0;

  // A text that changes whenever the device, its driver or the driver's settings do. Nothing for a
  // device without a driver, which needs neither a known-answer test nor a child process.
  virtual std::optional<std::string> driver_fingerprint(std::string_view /*id*/) const {
    return std::nullopt;
  }
};

}  // namespace anygpu
