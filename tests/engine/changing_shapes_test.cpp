// Generic kernels: few of them serve all shapes, and they give the bits of the specialized ones.
#include "autodiff/gradients.h"
#include "codegen/generic_kernels.h"
#include "codegen/launches.h"
#include "codegen/opencl_c/dialect.h"
#include "device/dry_device.h"
#include "engine/cases.h"
#include "engine/poses.h"
#include "graph/attention.h"
#include "ops/arrays.h"
#include "ops/nn.h"

namespace anygpu::testing {
namespace {

using Draw = std::function<Value(const Shape&)>;
using Step = std::function<Values(int64_t size, const Draw&)>;

Values with_gradients(const Value& result, const Values& weights) {
  const Value loss = total(result * result) / result.size();
  return concatenated({loss}, gradients(loss, weights));
}

Step transformer(int64_t width, int64_t heads) {
  return [=](int64_t length, const Draw& draw) {
    const Values weights = {draw({width, 3 * width}), draw({3 * width}), draw({width, width})};
    const Value x = draw({2 * length, width});
    const Value mixed = matmul(standardize(x, {1}, 1e-5).value, weights[0]) * 0.2 + weights[1];
    const Value parts = reshape(mixed, {2, length, 3 * heads, width / heads});
    const auto part = [&](int64_t i) { return narrow(parts, 2, i * heads, heads); };
    const Value attended = attention({{.scale = 0.3, .diagonal = 0}}, {part(0), part(1), part(2)});
    return with_gradients(x + tanh(matmul(reshape(attended, x.shape()), weights[2])), weights);
  };
}

Step convolutions(int64_t channels) {
  return [=](int64_t side, const Draw& draw) {
    const Values filters = {draw({3, 3, 4, channels}), draw({3, 3, 1, channels})};
    const std::vector<Window> same(2, {3, 1, 1, 1});
    const Value first = convolution(draw({2, side, side + 1, 4}), filters[0], same);
    const Value normal = standardize(first, {0, 1, 2}, 1e-3).value;
    const Value pooled = average_pool(tanh(normal), {1, 2}, {{3, 2, 1, 1}, {3, 2, 1, 1}}, true);
    return with_gradients(convolution(pooled, filters[1], same, channels), filters);
  };
}

// Its graphs have a history of their own.
std::shared_ptr<Device> new_device() {
  return std::make_shared<ForwardingDevice>(open_gpu(posed_info()));
}

std::vector<std::vector<float>> results_on(const std::shared_ptr<Device>& device, const Step& step,
                                           int64_t size, Precision precision, Author author) {
  Random random(5);
  Arena arena(device);
  std::vector<Tensor> inputs;
  const Values outputs = step(size, [&](const Shape& shape) {
    std::vector<float> values(element_count(shape));
    for (float& value : values) value = static_cast<float>(random.real(-1, 1));
    inputs.emplace_back(arena.allocate("input", {shape})).write(values);
    return inputs.back().value();
  });
  const auto assignments = map_to_vector(outputs, [&](const Value& x) {
    return Assignment{arena.allocate("output", x.type()), x};
  });
  BoundGraph(device, assignments, inputs, {}, precision, nullptr, author).run();
  return map_to_vector(assignments, [](const Assignment& x) { return x.tensor.read(); });
}

// An internal graph is always specialized.
void expect_same_bits(const Step& step, const Shape& sizes, Precision precision) {
  if (!tests_generated_kernels()) GTEST_SKIP() << "the cpu device compiles no kernels";
  const auto device = new_device();
  for (const int64_t size : sizes) {
    const auto generic = results_on(device, step, size, precision, Author::user);
    if (size != sizes.back() && sizes.size() <= 3) continue;
    EXPECT_TRUE(generic == results_on(device, step, size, precision, Author::internal)) << size;
  }
}

TEST(GenericKernels, GiveTheSameBitsAtSizesThatTheyWereNotBuiltFor) {
  expect_same_bits(transformer(8, 1), {8, 12, 19}, Precision::fp32);
}

TEST(GenericSweep, GivesTheSameBitsForATransformer) {
  expect_same_bits(transformer(128, 2), {64, 200, 77, 513, 65}, Precision::fp32);
}

TEST(GenericSweep, GivesTheSameBitsInBf16) {
  expect_same_bits(transformer(128, 2), {64, 200, 77, 513, 65}, Precision::bf16);
}

TEST(GenericSweep, GivesTheSameBitsForConvolutions) {
  expect_same_bits(convolutions(32), {16, 40, 21, 97, 34}, Precision::fp32);
}

// Generates kernels as a device of this kind would, and only notes their names.
class KernelCounter {
 public:
  KernelCounter(DeviceKind kind, int warp_size, int compute_capability)
      : info_{.id = "counter",
              .name = "",
              .vendor = "",
              .platform = "",
              .version = "",
              .driver = "",
              .kind = kind,
              .memory_bytes = int64_t{8} << 30,
              .max_buffer_bytes = int64_t{2} << 30,
              .local_memory_bytes = 48 << 10,
              .compute_units = 40,
              .max_group_size = 256,
              .warp_size = warp_size,
              .compute_capability = compute_capability},
        target_(info_),
        device_(open_dry_device(info_, target_,
                                [this](const Plan& plan, const auto&) { note(plan); })) {}

  ShapeHistory& history() { return device_->shape_history(); }

  // Returns how many new kernels this size needs.
  size_t run(const Step& step, int64_t size, Precision precision, int times = 1) {
    const size_t before = names_.size();
    Arena arena(device_);
    std::vector<Tensor> inputs;
    const Values outputs = step(size, [&](const Shape& shape) {
      return inputs.emplace_back(arena.allocate("input", {shape})).value();
    });
    const auto assignments = map_to_vector(outputs, [&](const Value& x) {
      return Assignment{arena.allocate("output", x.type()), x};
    });
    BoundGraph program(device_, assignments, inputs, {}, precision);
    for (int i = 0; i < times; ++i) program.run();
    return names_.size() - before;
  }

 private:
  void note(const Plan& plan) {
    const codegen::Dialect& dialect = codegen::opencl_c::dialect();
    const std::vector<Place> places(plan.slots.size());
    for (const codegen::Launch& launch :
         concatenated(generate_launches(plan, places, target_, dialect, &generic_),
                      launches_for_other_sizes(plan, target_, dialect, generic_))) {
      names_.insert(launch.name);
    }
  }

  DeviceInfo info_;
  codegen::GpuTarget target_;
  codegen::GenericKernels generic_;
  std::set<std::string> names_;
  std::shared_ptr<Device> device_;
};

// Of 40 random sizes, the last 30 may need `allowed` new kernels.
void expect_late_kernels(size_t allowed, const Step& step, int64_t least, int64_t most,
                         Precision precision) {
  for (const auto& [kind, warp_size, capability] :
       {std::tuple{DeviceKind::gpu, 32, 86}, {DeviceKind::gpu, 0, 0}, {DeviceKind::cpu, 0, 0}}) {
    KernelCounter counter(kind, warp_size, capability);
    Random random(7);
    size_t early = 0;
    size_t late = 0;
    for (int i = 0; i < 40; ++i)
      (i < 10 ? early : late) += counter.run(step, random.integer(least, most), precision);
    EXPECT_GT(early, 20U);
    EXPECT_LE(late, allowed) << "warps of " << warp_size
                             << (kind == DeviceKind::cpu ? ", on a CPU" : "");
  }
}

TEST(ChangingShapes, NeedNoNewKernelsForLengths) {
  expect_late_kernels(0, transformer(512, 8), 64, 512, Precision::fp32);
  expect_late_kernels(0, transformer(1024, 8), 64, 512, Precision::bf16);
}

TEST(ChangingShapes, NeedNoNewKernelsForSmallBatches) {
  const Step step = [](int64_t batch, const Draw& draw) {
    const Values weights = {draw({32, 32}), draw({32})};
    const Value hidden = matmul(draw({batch, 32}), weights[0]) + weights[1];
    return with_gradients(tanh(hidden - mean(hidden, {0})), weights);
  };
  KernelCounter counter(DeviceKind::gpu, 32, 86);
  for (const int64_t batch : {17, 19, 18, 20}) counter.run(step, batch, Precision::fp32);
  for (int64_t batch = 9; batch <= 16; ++batch) {
    EXPECT_EQ(counter.run(step, batch, Precision::fp32), 0U) << batch;
  }
}

TEST(ChangingShapes, GetGenericKernelsAtOnceWhereChangesAreExpected) {
  KernelCounter counter(DeviceKind::gpu, 32, 86);
  counter.history().expect_changes();
  const Step step = [](int64_t rows, const Draw& draw) {
    return Values{tanh(draw({rows, 24}) + draw({24}))};
  };
  EXPECT_EQ(counter.run(step, 50, Precision::fp32), 1U);
  EXPECT_EQ(counter.run(step, 77, Precision::fp32), 0U);
}

// A strided window has other bounds on odd sizes than on even ones, and a split sum other indices
// where its parts are whole rows. So a rare combination still comes late.
TEST(ChangingShapes, NeedFewNewKernelsForImageSizes) {
  expect_late_kernels(8, convolutions(32), 64, 200, Precision::fp32);
}

TEST(ChangingShapes, AreSpecializedOnceTheyStay) {
  KernelCounter counter(DeviceKind::gpu, 32, 86);
  const Step step = transformer(64, 1);
  for (const int64_t length : {100, 101, 102}) counter.run(step, length, Precision::fp32);
  EXPECT_EQ(counter.run(step, 103, Precision::fp32, 30), 0U);
  EXPECT_GT(counter.run(step, 103, Precision::fp32, 40), 0U);
  EXPECT_EQ(counter.run(step, 104, Precision::fp32, 40), 0U) << "the second time waits longer";
}

}  // namespace
}  // namespace anygpu::testing
