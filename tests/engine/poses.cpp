#include "engine/poses.h"

#include <algorithm>

#include "backends/built_in.h"
#include "os/process.h"
#include "runtime/devices.h"
#include "support/error.h"
#include "support/test_device.h"

namespace anygpu::testing {
namespace {

struct Pose {
  std::string_view name;
  DeviceKind kind;
  int compute_units;
  int max_group_size;
  int64_t local_kibibytes;
  int vector_width;
  int warp_size;
  int compute_capability = 0;
  bool has_warpgroups = false;
  std::string_view vendor = {};
};

constexpr auto kPoses = std::to_array<Pose>({
    {"gpu", DeviceKind::gpu, 132, 256, 48, 1, 32},
    {"small_gpu", DeviceKind::gpu, 1, 64, 16, 1, 0},
    {"cpu", DeviceKind::cpu, 2, 256, 32, 16, 0},
    {"serial", DeviceKind::cpu, 8, 1, 32, 4, 0},
    {"plain", DeviceKind::gpu, 4, 256, 0, 1, 0},
    {"plain_serial", DeviceKind::gpu, 4, 1, 0, 1, 0},
    {"turing", DeviceKind::gpu, 40, 256, 48, 1, 32, 75},
    {"simulated_ptx", DeviceKind::gpu, 1, 256, 48, 1, 32, 90},
    {"simulated_warpgroups", DeviceKind::gpu, 1, 256, 48, 1, 32, 90, true},
    {"intel", DeviceKind::gpu, 24, 256, 32, 1, 0, 0, false, "Intel"},
    {"ampere", DeviceKind::gpu, 84, 256, 48, 1, 32, 86},
    {"words", DeviceKind::gpu, 1, 64, 16, 1, 0},
    {"matrices", DeviceKind::gpu, 4, 256, 48, 1, 0},
    {"simulated_wmma", DeviceKind::gpu, 1, 256, 48, 1, 32},
    {"simulated_wmma_gfx12", DeviceKind::gpu, 1, 256, 48, 1, 32},
    {"simulated_xmx8", DeviceKind::gpu, 1, 256, 48, 1, 0},
    {"simulated_xmx16", DeviceKind::gpu, 1, 256, 48, 1, 0},
});

MatrixUnit posed_matrix_unit(std::string_view pose, const MatrixUnit& own) {
  using Kind = MatrixUnit::Kind;
  const std::map<std::string_view, MatrixUnit> units = {
      {"matrices", own},
      {"simulated_wmma", {Kind::wmma, 16, 16, 16, 32, true}},
      {"simulated_wmma_gfx12", {Kind::wmma_gfx12, 16, 16, 16, 32, true}},
      {"simulated_xmx8", {Kind::xmx, 8, 8, 16, 8, true}},
      {"simulated_xmx16", {Kind::xmx, 8, 16, 16, 16, true}}};
  if (!units.contains(pose)) return {};
  MatrixUnit unit = units.at(pose);
  if (unit.kind == Kind::none) fail("ANYGPU_TEST_POSE: this device has no matrix unit");
  unit.float16 = {true, true};
  unit.bfloat16 = {unit.has_bfloat16, unit.has_bfloat16};
  return unit;
}

class PoisonedDevice final : public ForwardingDevice {
 public:
  using ForwardingDevice::ForwardingDevice;

  std::shared_ptr<Buffer> allocate(int64_t bytes) override {
    std::shared_ptr<Buffer> buffer = ForwardingDevice::allocate(bytes);
    write({buffer, 0}, std::vector(bytes, std::byte{0xFF}));
    return buffer;
  }

  // A test's kernels must not depend on the tests before it.
  std::unique_ptr<Executable> load(const Plan& plan,
                                   const std::vector<Address>& addresses) override {
    Plan posed = plan;
    posed.shape_change.reset();
    // The third change has no kernels built for other sizes.
    if (os::environment("ANYGPU_TEST_GENERIC")) posed.shape_change = {{}, 3};
    return ForwardingDevice::load(posed, addresses);
  }
};

}  // namespace

bool tests_generated_kernels() {
  return test_device()->info().id != "cpu";
}

DeviceInfo posed_info() {
  DeviceInfo info = test_device()->info();
  const std::string name = os::environment("ANYGPU_TEST_POSE").value_or("native");
  if (name == "native") return info;
  const auto* pose = std::find_if(kPoses.begin(), kPoses.end(),
                                  [&](const Pose& known) { return known.name == name; });
  if (pose == kPoses.end()) fail("ANYGPU_TEST_POSE: no pose \"{}\"; see poses.h", name);
  info.kind = pose->kind;
  if (!pose->vendor.empty()) info.vendor = pose->vendor;
  info.shares_host_memory = pose->kind == DeviceKind::cpu;
  info.compute_units = pose->compute_units;
  info.vector_width = pose->vector_width;
  info.warp_size = pose->warp_size;
  info.compute_capability = pose->compute_capability;
  info.has_warpgroups = pose->has_warpgroups;
  info.matrix_unit = posed_matrix_unit(name, info.matrix_unit);
  info.has_narrow_storage = info.has_narrow_storage && name != "words";
  // A pose cannot lift the real device's limits.
  info.max_group_size = std::min(info.max_group_size, pose->max_group_size);
  info.local_memory_bytes = std::min(info.local_memory_bytes, pose->local_kibibytes * 1024);
  return info;
}

std::shared_ptr<codegen::GpuDevice> open_gpu(const DeviceInfo& info,
                                             codegen::GpuTarget::Override override) {
  return gpu_backend_of(info.id)->open_gpu(info, std::move(override));
}

std::shared_ptr<Device> open_posed_device(codegen::GpuTarget::Override override) {
  return std::make_shared<PoisonedDevice>(tests_generated_kernels()
                                              ? open_gpu(posed_info(), std::move(override))
                                              : open_device(posed_info()));
}

std::shared_ptr<Device> posed_device() {
  static const auto* const device = new std::shared_ptr<Device>(open_posed_device());
  return *device;
}

}  // namespace anygpu::testing
