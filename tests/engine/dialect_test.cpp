// The generators must leave every spelling of a shading language to the dialect.
#include "codegen/dialect.h"

#include <tuple>

#include <fmt/ranges.h>

#include "codegen/launches.h"
#include "compiler/compile.h"
#include "engine/harness.h"
#include "graph/operators.h"
#include "ops/sorting.h"

namespace anygpu::codegen {
namespace {

// Spells everything as "@(...)", around the texts that the generator passed in.
class BlankDialect final : public Dialect {
 public:
  std::string compute_type(DType) const override { return word(); }
  std::string storage_type(DType, int) const override { return word(); }
  int max_lanes(DType) const override { return 16; }
  std::string condition_type() const override { return word(); }
  std::string literal(double, DType) const override { return word(); }
  std::string convert(DType, const std::string& operand) const override { return word(operand); }
  std::string scalar_op(ScalarOp, DType, Lanes arguments) const override { return word(arguments); }
  std::string all_of(const Lanes& conditions) const override { return word(conditions); }
  std::string any_of(const Lanes& conditions) const override { return word(conditions); }
  bool contracts() const override { return true; }
  std::string multiply_add(DType, int, const std::string& sums, const std::string& scalar,
                           const std::string& vector) const override {
    return word(sums, scalar, vector);
  }
  std::string vector(DType, int, const Lanes& components) const override {
    return word(components);
  }
  std::string zero(DType, int) const override { return word(); }
  std::string component(const std::string& vector, int, int) const override { return word(vector); }
  std::string half(const std::string& vector, int) const override { return word(vector); }
  std::string load(const Location&, DType, int) const override { return word(); }
  std::string store(const Location&, DType, int, const std::string& value) const override {
    return word(value);
  }
  std::string load(const ScratchElement&) const override { return word(); }
  std::string store(const ScratchElement&, const std::string& value) const override {
    return word(value);
  }
  std::string atomic_or(const ScratchElement&, const std::string& bits) const override {
    return word(bits);
  }
  std::string constant(const std::string& type, const std::string& name,
                       const std::string& value) const override {
    return word(type, name, value);
  }
  std::string local_array(const std::string& name, DType, int, int64_t, int) const override {
    return word(name);
  }
  std::string local_view(const View&, const std::string& offset) const override {
    return word(offset);
  }
  std::string barrier() const override { return word(); }
  bool barrier_awaits_loads() const override { return false; }
  std::string unroll(int) const override { return word(); }
  int unrolled_lines() const override { return 8; }
  std::string function(std::string_view, int) const override { return word(); }
  std::string address(const Location&) const override { return word(); }
  std::string group_index(int, bool) const override { return word(); }
  KernelSource single_kernel(KernelFunction function, const std::vector<View>&,
                             const std::string&) const override {
    return {function.label, function.statements};
  }
  KernelSource batched_kernel(KernelFunction function, size_t) const override {
    return {function.label, function.statements};
  }
  std::string table_word(size_t) const override { return word(); }
  std::string buffer_view(const View&, size_t, const std::string& offset) const override {
    return word(offset);
  }

 private:
  template <typename... Texts>
  static std::string word(const Texts&... texts) {
    return fmt::format("@{}", std::tie(texts...));
  }
};

std::string text_for(const DeviceInfo& device, Precision precision) {
  const Value images = input("images", {{8, 32, 32, 64}});
  const Value filters = input("filters", {{3, 3, 64, 64}});
  const Value keys = input("keys", {{100'000}});
  const Value features = convolution(images, filters, std::vector<Window>(2, {3, 1, 1, 1}));
  const GpuTarget target(device);
  const Plan plan = compile({{images, {}},
                             {filters, {}},
                             {keys, {}},
                             {{}, reduce(Reduction::sum, exp(features), {0, 1, 2})},
                             {{}, reduce(Reduction::sum, filters, {3})},
                             {{}, filters * 2},
                             {{}, sort(keys, 0).values}},
                            target, precision);
  std::string text;
  for (const Launch& launch :
       generate_launches(plan, std::vector<Place>(plan.slots.size()), target, BlankDialect())) {
    text += launch.name + " " + launch.source;
  }
  return text;
}

TEST(Dialect, SpellsAllThatIsParticularToALanguage) {
  DeviceInfo device;
  device.kind = DeviceKind::gpu;
  device.max_buffer_bytes = int64_t{1} << 30;
  device.max_group_size = 256;
  std::string text = text_for(device, Precision::fp16);  // without local memory
  device.local_memory_bytes = 48 << 10;
  device.warp_size = 32;
  device.compute_capability = 90;
  for (const Precision precision : {Precision::fp32, Precision::tf32, Precision::bf16}) {
    text += text_for(device, precision);
  }
  // Batched launches, Winograd, tensor cores, both histograms, scatters and tree reductions.
  for (const char* sign :
       {"several", "int tile =", "warp_row", "own_bit", "counts[", "position", "member <"}) {
    EXPECT_NE(text.find(sign), std::string::npos) << sign;
  }
  for (const char* spelling :
       {"global", "local", "barrier", "get_", "as_", "atomic", "#pragma", "float2", "float4",
        "uint4", "uchar", "ushort", "(uint)", "(int)", "*(", "*)", ".s0", ".lo"}) {
    EXPECT_EQ(text.find(spelling), std::string::npos) << spelling;
  }
}

}  // namespace
}  // namespace anygpu::codegen
