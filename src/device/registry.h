// Lists and selects devices across all back ends. backends/built_in.h has the one in use.
#pragma once

#include <functional>

#include "device/backend.h"

namespace anygpu {

constexpr std::string_view kAskTheDoctor = "\"anygpu doctor\" says what to do";

struct Selection {
  DeviceInfo device;
  std::string reason;                 // why `auto` is `cpu`, in one line; else empty
  std::vector<std::string> warnings;  // drivers and GPUs that were passed over, unless in `reason`
};

// Returns why the device is unusable, or nothing if it works.
using DeviceTest = std::function<std::optional<std::string>(const DeviceInfo&)>;

// Of one card under two back ends, the device to use.
using ApiChoice = std::function<DeviceInfo(const DeviceInfo& first, const DeviceInfo& second)>;

class Registry {
 public:
  // Devices are listed in the order of their back ends. One of those must offer `cpu`.
  explicit Registry(std::vector<const Backend*> backends) : backends_(std::move(backends)) {}

  // Touches no driver.
  const Backend& backend_of(std::string_view id) const;

  // All that the back ends list. A card that an earlier one has is marked as the same.
  DeviceList list() const;

  // Lists each card once: under its best driver, or under the back end that `choose` takes.
  std::vector<DeviceInfo> devices(const ApiChoice& choose = {}) const;

  // The card's best device under a back end, if it has one there.
  std::optional<DeviceInfo> same_card_under(const Backend& backend, std::string_view id) const;

  // Also finds the devices that devices() leaves out.
  std::optional<DeviceInfo> with_id(std::string_view id) const;

  // The same, and fails if there is none.
  DeviceInfo at(std::string_view id) const;

  // The best GPU that passes `test`, else `cpu`.
  Selection select_automatically(const DeviceTest& test, const ApiChoice& choose = {}) const;

  // Takes the names of look_up_device(). Only an id decides on the back end too. It never replaces
  // a named device by another: the error lists those that exist. Asking for `cpu` touches no
  // driver.
  Selection select(std::string_view name, const DeviceTest& test,
                   const ApiChoice& choose = {}) const;

 private:
  DeviceInfo under_chosen_api(const DeviceInfo& device, const ApiChoice& choose) const;
  DeviceInfo cpu() const;
  std::string why_there_is_no_gpu(std::vector<std::string> failures) const;

  std::vector<const Backend*> backends_;
};

}  // namespace anygpu
