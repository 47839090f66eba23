#include "engine/harness.h"
#include "runtime/known_answer.h"
#include "support/error.h"

namespace anygpu::testing {
namespace {

class UnavailableGpu final : public codegen::GpuBackend {
 public:
  explicit UnavailableGpu(std::string reason) : reason_(std::move(reason)) {}

  std::string_view name() const override { return "unavailable"; }
  DeviceList list() const override { return {}; }
  std::optional<std::string> driver_fingerprint(std::string_view id) const override {
    return std::string(id);
  }
  std::shared_ptr<codegen::GpuDevice> open_gpu(
      const DeviceInfo& /*device*/, codegen::GpuTarget::Override /*tilings*/) const override {
    fail("{}", reason_);
  }

 private:
  std::string reason_;
};

TEST(Warpgroups, AreTestedAgainAfterAFailureThatGaveNoAnswer) {
  DeviceInfo hopper;
  hopper.id = "unavailable0";
  hopper.kind = DeviceKind::gpu;
  hopper.local_memory_bytes = 48 << 10;
  hopper.max_group_size = 1024;
  hopper.warp_size = 32;
  hopper.compute_capability = 90;
  for (const char* reason : {"the card is full", "the card is busy"}) {
    ::testing::internal::CaptureStderr();
    EXPECT_FALSE(has_working_warpgroups(UnavailableGpu(reason), hopper));
    const std::string warning = ::testing::internal::GetCapturedStderr();
    EXPECT_NE(warning.find(reason), std::string::npos) << warning;
  }
}

}  // namespace
}  // namespace anygpu::testing
