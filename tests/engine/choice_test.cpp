#include "device/choice.h"

#include "engine/harness.h"

namespace anygpu::testing {
namespace {

DeviceInfo device(std::string id, std::string name, DeviceKind kind, int64_t gibibytes,
                  bool shares_host_memory = false) {
  DeviceInfo info;
  info.id = std::move(id);
  info.vendor = name.substr(0, name.find(' '));
  info.name = std::move(name);
  info.kind = kind;
  info.memory_bytes = gibibytes << 30;
  info.shares_host_memory = shares_host_memory;
  return info;
}

class Choice : public ::testing::Test {
 protected:
  static std::string chosen(std::string_view name, const std::vector<DeviceInfo>& devices) {
    const auto found = look_up_device(name, devices);
    return found ? found->id : "none";
  }
  std::string chosen(std::string_view name) const { return chosen(name, all_); }

  const DeviceInfo cpu_ = device("opencl0:0", "Intel Xeon E5-1650 v2", DeviceKind::cpu, 64, true);
  const DeviceInfo built_in_ = device("cpu", "Intel Xeon", DeviceKind::cpu, 32, true);
  const DeviceInfo integrated_ = device("opencl0:1", "Intel HD 530", DeviceKind::gpu, 32, true);
  const DeviceInfo amd_ = device("opencl1:0", "AMD FirePro D500", DeviceKind::gpu, 3);
  const DeviceInfo twin_ = device("opencl1:1", "AMD FirePro D500", DeviceKind::gpu, 3);
  const DeviceInfo nvidia_ = device("opencl2:0", "NVIDIA GTX 760", DeviceKind::gpu, 2);
  const DeviceInfo emulator_ = device("opencl3:0", "FPGA Emulator", DeviceKind::other, 64);
  const std::vector<DeviceInfo> all_ = {cpu_,    integrated_, amd_,     twin_,
                                        nvidia_, emulator_,   built_in_};
};

TEST_F(Choice, PrefersADiscreteGpuThenAnyGpuThenTheBuiltInDevice) {
  EXPECT_EQ(chosen("auto"), amd_.id);
  EXPECT_EQ(chosen("gpu"), amd_.id);
  EXPECT_EQ(chosen("auto", {cpu_, integrated_}), integrated_.id);
  EXPECT_EQ(chosen("auto", {emulator_, cpu_, built_in_}), built_in_.id);
}

TEST_F(Choice, UnderstandsEveryFormOfName) {
  EXPECT_EQ(chosen("cpu"), built_in_.id);
  EXPECT_EQ(chosen("gpu:0"), integrated_.id);
  EXPECT_EQ(chosen("GPU:2"), twin_.id);
  EXPECT_EQ(chosen("cuda0"), nvidia_.id);
  EXPECT_EQ(chosen("opencl1:1"), twin_.id);
  EXPECT_EQ(chosen("firepro"), amd_.id);
  EXPECT_EQ(chosen("Intel"), integrated_.id);
}

TEST_F(Choice, NeverReplacesANamedDevice) {
  for (const char* name :
       {"gpu:4", "gpu:-1", "gpu:", "cuda1", "opencl1", "opencl9:0", "mali", ""}) {
    EXPECT_EQ(chosen(name), "none") << name;
  }
  EXPECT_EQ(chosen("gpu", {cpu_, built_in_}), "none");
  EXPECT_EQ(chosen("cpu", {cpu_, amd_}), "none");
}

TEST_F(Choice, ListsWhatThereIs) {
  EXPECT_EQ(no_device_message("opencl0:3", {cpu_, amd_, built_in_}, amd_.id),
            "no device \"opencl0:3\". This machine has:\n"
            "  opencl0:0  Intel Xeon E5-1650 v2 (CPU)\n"
            "  opencl1:0  AMD FirePro D500 (GPU, 3 GiB)   <- default\n"
            "  cpu        Intel Xeon (CPU)");
  EXPECT_EQ(describe(amd_), "opencl1:0 AMD FirePro D500 (GPU, 3 GiB)");
}

}  // namespace
}  // namespace anygpu::testing
