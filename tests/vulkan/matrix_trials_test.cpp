#include "runtime/matrix_trials.h"

#include <gtest/gtest.h>

#include "backends/built_in.h"

namespace anygpu {
namespace {

DeviceInfo small_gpu() {
  DeviceInfo device = built_in_backends().at("vulkan0");
  device.kind = DeviceKind::gpu;
  device.compute_units = 1;
  return device;
}

TEST(MatrixTrial, PassesAndIsTimed) {
  const DeviceInfo device = small_gpu();
  ASSERT_EQ(device.matrix_unit.kind, MatrixUnit::Kind::cooperative);
  for (const bool is_attention : {false, true}) {
    const MatrixTrial trial = run_matrix_trial(*gpu_backend_of(device.id), device, {is_attention});
    EXPECT_EQ(trial.mismatch, "");
    EXPECT_GT(trial.speed_up, 0);
  }
}

TEST(MatrixTrial, FindsAUnitThatIsNotWhatItsDriverSays) {
  DeviceInfo device = small_gpu();
  device.matrix_unit.subgroup_size *= 2;
  const MatrixTrial trial = run_matrix_trial(*gpu_backend_of(device.id), device, {});
  EXPECT_NE(trial.mismatch.find("is right"), std::string::npos) << trial.mismatch;
  EXPECT_EQ(trial.speed_up, 0);
}

}  // namespace
}  // namespace anygpu
