// Usage: dump_kernels FOLDER [MODEL...]
// Writes the kernels that the GPU would get for a training step of each model, and for a large
// matmul (as large_matmul.cl), without building or running them.
#include <algorithm>

#include "caffe/timing.h"
#include "graph/primitives.h"
#include "opencl/kernels/launches.h"
#include "os/files.h"
#include "runtime/devices.h"
#include "runtime/program.h"
#include "support/error.h"

namespace anygpu {
namespace {

class Nothing final : public Executable {
 public:
  void run() override {}
  int launch_count() const override { return 0; }
  std::vector<LaunchTime> profile() override { return {}; }
};

class RecordingDevice final : public Device {
 public:
  explicit RecordingDevice(const DeviceInfo& info) : info_(info), tuning_(info) {}

  const DeviceInfo& info() const override { return info_; }
  const Target& target() const override { return tuning_; }
  std::shared_ptr<Buffer> allocate(int64_t) override { return std::make_shared<Buffer>(); }
  void write(const Address&, std::span<const std::byte>) override {}
  void read(const Address&, std::span<std::byte>) override {}
  void finish() override {}

  std::unique_ptr<Executable> load(const Plan& plan,
                                   const std::vector<Address>& addresses) override {
    std::map<const Buffer*, int> numbers;
    std::vector<opencl::Place> places;
    for (const auto& [buffer, offset] : addresses) {
      places.push_back({numbers.emplace(buffer.get(), numbers.size()).first->second, offset});
    }
    for (const opencl::Launch& launch : generate_launches(plan, places, tuning_))
      launches.push_back(launch);
    return std::make_unique<Nothing>();
  }

  std::vector<opencl::Launch> launches;

 private:
  DeviceInfo info_;
  opencl::Tuning tuning_;
};

void dump(const std::filesystem::path& folder, const std::vector<std::string>& models) {
  const auto device = std::make_shared<RecordingDevice>(find_device("gpu"));
  for (const std::string& model : models) {
    caffe::time_model({model, {}, 0, {}}, device, {.iterations = 1});
  }
  Arena arena(device);
  const TensorType matrix{{4096, 4096}};
  const Tensor a = arena.allocate("a", matrix);
  const Tensor b = arena.allocate("b", matrix);
  const Program product(device, {{arena.allocate("c", matrix), matmul(a.value(), b.value())}},
                        {a, b});
  device->launches.back().name = "large_matmul";

  for (const opencl::Launch& launch : device->launches) {
    os::write_file_atomically(folder / (launch.name + ".cl"), opencl::prelude() + launch.source);
  }
  fmt::print("{}\n", describe(device->info()));
}

}  // namespace
}  // namespace anygpu

int main(int argc, char** argv) {
  try {
    if (argc < 2) anygpu::fail("usage: dump_kernels FOLDER [MODEL...]");
    anygpu::dump(argv[1], {argv + 2, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return 1;
  }
}
