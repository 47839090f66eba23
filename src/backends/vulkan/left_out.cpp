#include "backends/vulkan/backend.h"
#include "support/error.h"

namespace anygpu::vulkan {
namespace {

constexpr const char* kLeftOut = "this build of anygpu has no Vulkan";

class MissingBackend final : public Backend {
 public:
  std::string_view name() const override { return "Vulkan"; }
  DeviceList list() const override { return {.problems = {kLeftOut}}; }
  std::shared_ptr<Device> open(const DeviceInfo& /*device*/) const override {
    throw Error(kLeftOut);
  }
};

}  // namespace

constinit const DriverTaskHandler kProbeTask = {
    "probe-vulkan", [](const std::string&) -> std::string { throw Error(kLeftOut); }};

const Backend& backend() {
  static const MissingBackend instance;
  return instance;
}

}  // namespace anygpu::vulkan
