// Usage: dump_kernels FOLDER [MODEL...]
// Writes the kernels that the GPU would get for a training step of each model and of a transformer,
// for a large matmul (as large_matmul.cl), and for a convolution with each tile that measuring may
// choose, without building or running them. A Vulkan GPU also gets the steps in float16.
//
// Usage: dump_kernels --matrix-units FOLDER MODEL...
// Writes the kernels that use each of kMatrixTargets' units, in a folder of its own.
//
// Usage: dump_kernels --every-target FOLDER MODEL...
// Writes one listing of launches for each model, precision and target in kTargets. It needs no
// driver. scripts/diff_kernels compares the listings of two builds.
#include <algorithm>
#include <array>

#include <fmt/ranges.h>

#include "autodiff/gradients.h"
#include "caffe/run/timing.h"
#include "codegen/generic_kernels.h"
#include "codegen/glsl/dialect.h"
#include "codegen/launches.h"
#include "codegen/opencl_c/dialect.h"
#include "codegen/opencl_c/functions.h"
#include "codegen/tile_sets.h"
#include "device/choice.h"
#include "device/dry_device.h"
#include "graph/attention.h"
#include "ops/arrays.h"
#include "ops/nn.h"
#include "os/files.h"
#include "runtime/bound_graph.h"
#include "runtime/devices.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu {
namespace {

using Launches = std::vector<codegen::Launch>;

bool is_vulkan(const DeviceInfo& info) {
  return info.id.starts_with("vulkan");
}

std::shared_ptr<Device> recording_device(const DeviceInfo& info, const codegen::GpuTarget& target,
                                         Launches& launches) {
  const auto record = [&, generic = std::make_shared<codegen::GenericKernels>()](
                          const Plan& plan, const std::vector<Address>& addresses) {
    const std::vector<Place> places = placement_of(plan, addresses).places;
    const auto& dialect = is_vulkan(info) ? codegen::glsl::dialect() : codegen::opencl_c::dialect();
    std::ranges::move(generate_launches(plan, places, target, dialect, generic.get()),
                      std::back_inserter(launches));
  };
  return open_dry_device(info, target, record);
}

void load_product(const std::shared_ptr<Device>& device, const Shape& left, const Shape& right,
                  const std::function<Value(const Value&, const Value&)>& multiply) {
  Arena arena(device);
  const Tensor a = arena.allocate("a", {left});
  const Tensor b = arena.allocate("b", {right});
  const Value product = multiply(a.value(), b.value());
  const BoundGraph program(device, {{arena.allocate("c", product.type()), product}}, {a, b});
}

// A step of Adam on GPT-2, with one of its blocks.
void load_transformer(const std::shared_ptr<Device>& device, int64_t tokens, Precision precision) {
  constexpr int64_t kWords = 50257;
  constexpr int64_t kWidth = 768;
  constexpr int64_t kHeads = 12;
  Arena arena(device);
  std::vector<Tensor> weights;
  const auto weight = [&](const Shape& shape) {
    return weights.emplace_back(arena.allocate("weight", {shape})).value();
  };
  const auto dense = [&](const Value& x, int64_t outputs) {
    return matmul(x, weight({x.extent(1), outputs})) + weight({outputs});
  };
  const auto normal = [&](const Value& x) {
    return standardize(x, {1}, 1e-5).value * weight({kWidth}) + weight({kWidth});
  };
  const Tensor ids = arena.allocate("ids", {{tokens}, DType::int32});
  const Value table = weight({kWords, kWidth});
  Value x = gather(table, broadcast_to(with_unit_axis(ids.value(), 1), {tokens, kWidth}), 0);
  x = x + weight({tokens, kWidth});
  const Value parts =
      reshape(dense(normal(x), 3 * kWidth), {1, tokens, 3 * kHeads, kWidth / kHeads});
  const auto part = [&](int64_t i) { return narrow(parts, 2, i * kHeads, kHeads); };
  const Value attended = attention({{.scale = 0.125, .diagonal = 0}}, {part(0), part(1), part(2)});
  x = x + dense(reshape(attended, x.shape()), kWidth);
  const Value hidden = dense(normal(x), 4 * kWidth);
  x = x + dense(hidden * sigmoid(1.6 * (hidden + 0.045 * hidden * hidden * hidden)), kWidth);
  const Value scores = matmul(normal(x), matrix_transpose(table));
  const Value loss = total(softmax_cross_entropy(scores, with_unit_axis(ids.value(), 1), 1));
  const Values all = gradients(loss, map_to_vector(weights, &Tensor::value));
  std::vector<Assignment> updates;
  for (size_t i = 0; i < all.size(); ++i) {
    const Tensor means = arena.allocate("means", all[i].type());
    const Tensor squares = arena.allocate("squares", all[i].type());
    const Value mean = 0.9 * means.value() + 0.1 * all[i];
    const Value square = 0.99 * squares.value() + 0.01 * all[i] * all[i];
    updates.insert(updates.end(),
                   {{means, mean},
                    {squares, square},
                    {weights[i], weights[i].value() - mean / (sqrt(square) + 1e-8)}});
  }
  const BoundGraph program(device, updates, {ids}, {}, precision);
}

void load_steps(const std::shared_ptr<Device>& device, const std::vector<std::string>& models,
                Precision precision) {
  for (const std::string& model : models) {
    caffe::time_model({model, {}, 0, {}, precision}, device, {.iterations = 1});
  }
  // The second length gets generic kernels.
  for (const int64_t tokens : {1024, 333}) load_transformer(device, tokens, precision);
}

// A file of OpenCL C compiles alone. One of GLSL lacks the device's prelude.
void write_kernels(const std::filesystem::path& folder, const Launches& launches, bool is_glsl) {
  for (const codegen::Launch& launch : launches) {
    os::write_file_atomically(folder / (launch.name + (is_glsl ? ".comp" : ".cl")),
                              (is_glsl ? "" : codegen::opencl_c::prelude()) + launch.source,
                              os::Durability::crash);
  }
}

void record_every_tile(const DeviceInfo& info, Launches& launches) {
  for (const codegen::TileSet& set : codegen::guessed_tile_sets(info)) {
    for (const codegen::Tile& tile : set.tiles) {
      const codegen::GpuTarget forced(info,
                                      [&](const ProductShape&) { return codegen::Tiling{tile}; });
      load_product(recording_device(info, forced, launches), {16, 28, 28, 128}, {3, 3, 128, 128},
                   [](const Value& images, const Value& filters) {
                     return convolution(images, filters, std::vector<Window>(2, {3, 1, 1, 1}));
                   });
    }
  }
}

void dump(const std::filesystem::path& folder, const std::vector<std::string>& models) {
  // Not by find_device(), whose known-answer test would run kernels.
  DeviceInfo info = look_up_device("gpu", list_devices()).value();
  // RADV gives a card that is not there no memory.
  if (info.memory_bytes == 0) info.memory_bytes = 4 * (info.max_buffer_bytes = int64_t{2} << 30);
  const bool has_unit = info.matrix_unit.kind != MatrixUnit::Kind::none;
  info.matrix_unit.float16 = {has_unit, has_unit};
  const codegen::GpuTarget target(info);
  Launches launches;
  const auto device = recording_device(info, target, launches);
  load_steps(device, models, Precision::fp32);
  if (is_vulkan(info)) load_steps(device, models, Precision::fp16);
  load_product(device, {4096, 4096}, {4096, 4096}, matmul);
  launches.push_back(launches.back());
  launches.back().name = "large_matmul";
  record_every_tile(info, launches);
  write_kernels(folder, launches, is_vulkan(info));
  fmt::print("{}\n", describe(info));
}

struct DescribedTarget {
  const char* name;
  const char* vendor;
  DeviceKind kind;
  int compute_units;
  int64_t local_kibibytes;
  int vector_width;
  int warp_size;
  int compute_capability;
};

// Between them, these use every core of the product generator and every form of its helpers.
constexpr std::array<DescribedTarget, 5> kTargets = {{
    {"h100", "NVIDIA", DeviceKind::gpu, 132, 48, 1, 32, 90},
    {"t4", "NVIDIA", DeviceKind::gpu, 40, 48, 1, 32, 75},
    {"rx580", "AMD", DeviceKind::gpu, 36, 32, 1, 0, 0},
    {"mali", "ARM", DeviceKind::gpu, 10, 32, 4, 0, 0},
    {"cpu_driver", "", DeviceKind::cpu, 8, 256, 8, 0, 0},
}};

DeviceInfo info_of(const DescribedTarget& target) {
  DeviceInfo info;
  info.name = target.name;
  info.vendor = target.vendor;
  info.kind = target.kind;
  info.memory_bytes = int64_t{32} << 30;
  info.max_buffer_bytes = int64_t{4} << 30;
  info.local_memory_bytes = target.local_kibibytes << 10;
  info.compute_units = target.compute_units;
  info.max_group_size = 256;
  info.vector_width = target.vector_width;
  info.warp_size = target.warp_size;
  info.compute_capability = target.compute_capability;
  return info;
}

const std::vector<std::pair<DescribedTarget, MatrixUnit>> kMatrixTargets = {
    {{"gfx1100", "AMD", DeviceKind::gpu, 48, 64, 1, 32, 0},
     {MatrixUnit::Kind::wmma, 16, 16, 16, 32}},
    {{"gfx1200", "AMD", DeviceKind::gpu, 32, 64, 1, 32, 0},
     {MatrixUnit::Kind::wmma_gfx12, 16, 16, 16, 32}},
    {{"acm-g10", "Intel", DeviceKind::gpu, 512, 64, 1, 0, 0}, {MatrixUnit::Kind::xmx, 8, 8, 16, 8}},
    {{"pvc", "Intel", DeviceKind::gpu, 1024, 128, 1, 0, 0},
     {MatrixUnit::Kind::xmx, 8, 16, 16, 16}}};

// The models in bfloat16, and only the transformer in float16.
void dump_matrix_units(const std::filesystem::path& folder,
                       const std::vector<std::string>& models) {
  for (const auto& [described, unit] : kMatrixTargets) {
    DeviceInfo info = info_of(described);
    info.matrix_unit = unit;
    info.matrix_unit.float16 = info.matrix_unit.bfloat16 = {true, true};
    const codegen::GpuTarget target(info);
    Launches launches;
    const auto device = recording_device(info, target, launches);
    load_steps(device, models, Precision::bf16);
    load_transformer(device, 1024, Precision::fp16);
    std::erase_if(launches, [](const codegen::Launch& each) { return each.subgroup_size == 0; });
    std::filesystem::create_directory(folder / info.name);
    write_kernels(folder / info.name, launches, false);
  }
}

std::string listing_of(const DeviceInfo& info, const caffe::Model& model) {
  const codegen::GpuTarget target(info);
  Launches launches;
  caffe::time_model(model, recording_device(info, target, launches), {.iterations = 1});
  std::string listing = codegen::opencl_c::prelude();
  for (const codegen::Launch& launch : launches) {
    listing += fmt::format("// {}: {} groups, buffers {}, integers {}, table {}\n{}\n",
                           join(launch.origins, ", "), launch.groups, launch.buffers,
                           launch.integers, launch.table, launch.source);
  }
  return listing;
}

void dump_every_target(const std::filesystem::path& folder,
                       const std::vector<std::filesystem::path>& models) {
  for (const DescribedTarget& target : kTargets) {
    for (const Precision precision : {Precision::fp32, Precision::tf32, Precision::bf16}) {
      for (const std::filesystem::path& model : models) {
        const std::string name =
            fmt::format("{}-{}-{}.cl", model.stem().string(), target.name, name_of(precision));
        os::write_file_atomically(folder / name,
                                  listing_of(info_of(target), {model, {}, 0, {}, precision}),
                                  os::Durability::crash);
      }
    }
  }
}

}  // namespace
}  // namespace anygpu

int main(int argc, char** argv) {
  try {
    if (argc < 2)
      anygpu::fail("usage: dump_kernels [--every-target | --matrix-units] FOLDER [MODEL...]");
    if (argc > 2 && std::string_view(argv[1]) == "--every-target") {
      anygpu::dump_every_target(argv[2], {argv + 3, argv + argc});
    } else if (argc > 2 && std::string_view(argv[1]) == "--matrix-units") {
      anygpu::dump_matrix_units(argv[2], {argv + 3, argv + argc});
    } else {
      anygpu::dump(argv[1], {argv + 2, argv + argc});
    }
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return 1;
  }
}
