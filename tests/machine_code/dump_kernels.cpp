// Usage: dump_kernels FOLDER [MODEL...]
// Writes the kernels that the GPU would get for a training step of each model, for a large matmul
// (as large_matmul.cl), and for a convolution with each tile that measuring may choose, without
// building or running them.
#include <algorithm>

#include "caffe/timing.h"
#include "codegen/families.h"
#include "codegen/launches.h"
#include "device/dry_device.h"
#include "graph/primitives.h"
#include "os/files.h"
#include "runtime/devices.h"
#include "runtime/program.h"
#include "support/error.h"

namespace anygpu {
namespace {

using Launches = std::vector<opencl::Launch>;

std::shared_ptr<Device> recording_device(const DeviceInfo& info, const opencl::GpuTarget& tuning,
                                         Launches& launches) {
  const auto record = [&](const Plan& plan, const std::vector<Address>& addresses) {
    const std::vector<Place> places = placement_of(plan, addresses).places;
    std::ranges::move(generate_launches(plan, places, tuning), std::back_inserter(launches));
  };
  return open_dry_device(info, tuning, record);
}

void load_product(const std::shared_ptr<Device>& device, const Shape& left, const Shape& right,
                  const std::function<Value(const Value&, const Value&)>& multiply) {
  Arena arena(device);
  const Tensor a = arena.allocate("a", {left});
  const Tensor b = arena.allocate("b", {right});
  const Value product = multiply(a.value(), b.value());
  const Program program(device, {{arena.allocate("c", product.type()), product}}, {a, b});
}

void record_every_tile(const DeviceInfo& info, Launches& launches) {
  for (const opencl::TileSet& set : opencl::guessed_tile_sets(info)) {
    for (const opencl::Tile& tile : set.tiles) {
      const opencl::GpuTarget forced(info,
                                     [&](const ProductShape&) { return opencl::Tiling{tile}; });
      load_product(recording_device(info, forced, launches), {16, 28, 28, 128}, {3, 3, 128, 128},
                   [](const Value& images, const Value& filters) {
                     return convolution(images, filters, std::vector<Window>(2, {3, 1, 1, 1}));
                   });
    }
  }
}

void dump(const std::filesystem::path& folder, const std::vector<std::string>& models) {
  const DeviceInfo info = find_device("gpu");
  const opencl::GpuTarget tuning(info);
  Launches launches;
  const auto device = recording_device(info, tuning, launches);
  for (const std::string& model : models) {
    caffe::time_model({model, {}, 0, {}}, device, {.iterations = 1});
  }
  load_product(device, {4096, 4096}, {4096, 4096}, matmul);
  launches.back().name = "large_matmul";
  record_every_tile(info, launches);

  for (const opencl::Launch& launch : launches) {
    os::write_file_atomically(folder / (launch.name + ".cl"), opencl::prelude() + launch.source,
                              os::Survives::crash);
  }
  fmt::print("{}\n", describe(info));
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
