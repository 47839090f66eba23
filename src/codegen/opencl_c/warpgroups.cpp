#include "codegen/opencl_c/warpgroups.h"

#include <fmt/ranges.h>

namespace anygpu::codegen::opencl_c {
namespace {

constexpr std::string_view kHiddenEnd = " sm_90a*/";
constexpr int kWarpgroupCapability = 90;

std::string hidden(std::string_view instructions) {
  return fmt::format("\"{}{}{}\"", kHiddenStart, instructions, kHiddenEnd);
}

// A matrix in local memory with the 128-byte swizzle: its address, the distance between its panels,
// and the 1,024 bytes between groups of 8 lines, each in units of 16 bytes.
std::string descriptor(std::string_view start, std::string_view panel_bytes) {
  return fmt::format(
      "\"l\"(as_ulong((uint2)(((uint)(size_t){} >> 4 & 0x3fffu) | {} << 12, 0x40000040u)))", start,
      panel_bytes);
}

// sums = (accumulates ? sums : 0) + a * b, for 64 rows and a depth of 16. `left` has the inputs for
// a, and `transposes` the instruction's last operands.
std::string multiply(std::string_view type, int columns, const std::vector<std::string>& left,
                     std::string_view transposes) {
  const int count = columns / 2;
  std::string before;
  std::string after;
  std::vector<std::string> sums;
  std::vector<std::string> outputs;
  for (int i = 0; i < count; ++i) {
    before += fmt::format("{} float s{} = sums[{}].s{};", i % 4 == 0 ? "\n " : "", i, i / 4, i % 4);
    after += fmt::format("{} sums[{}].s{} = s{};", i % 4 == 0 ? "\n " : "", i / 4, i % 4, i);
    sums.push_back(fmt::format("%{}", i));
    outputs.push_back(fmt::format("\"+f\"(s{})", i));
  }
  const std::string a = left.size() == 1 ? fmt::format("%{}", count + 2)
                                         : fmt::format("{{%{}, %{}, %{}, %{}}}", count + 2,
                                                       count + 3, count + 4, count + 5);
  const std::string instruction = fmt::format(
      "{{ .reg .pred p; setp.ne.s32 p, %{0}, 0; "
      "wgmma.mma_async.sync.aligned.m64n{1}k16.f32.{2}.{2} "
      "{{{3}}}, {4}, %{5}, p, 1, 1, {6}; }}",
      count, columns, type, fmt::join(sums, ", "), a, count + 1, transposes);
  return fmt::format(
      "{}\n  asm volatile({}\n    : {}\n    : \"r\"(accumulates), {}, {} : \"memory\");{}", before,
      hidden(instruction), fmt::join(outputs, ", "), descriptor("b", "panel_bytes"),
      fmt::join(left, ", "), after);
}

void add_multiplies(Functions& all, std::string_view name, std::string_view type, int columns) {
  // The digits tell whether each operand has its lines across the depth, and not along it.
  for (const int left : {0, 1}) {
    for (const int right : {0, 1}) {
      all.push_back(
          {"void", fmt::format("warpgroup_multiply_{}_{}_{}{}", name, columns, left, right),
           "float4* sums, local const uchar* a, local const uchar* b, int panel_bytes, "
           "int accumulates",
           kWarpgroupCapability,
           multiply(type, columns, {descriptor("a", "16")}, fmt::format("{}, {}", left, right))});
    }
  }
  all.push_back({"void", fmt::format("warpgroup_multiply_{}_{}_registers", name, columns),
                 "float4* sums, uint4 a, local const uchar* b, int panel_bytes, int accumulates",
                 kWarpgroupCapability,
                 multiply(type, columns,
                          {R"("r"(a.s0))", R"("r"(a.s1))", R"("r"(a.s2))", R"("r"(a.s3))"}, "1")});
}

void blank_out(std::string& text, std::string_view part) {
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at)) {
    text.replace(at, part.size(), part.size(), ' ');
  }
}

}  // namespace

void add_warpgroup_functions(Functions& all) {
  const auto add_instruction = [&](const char* name, std::string_view instruction) {
    all.push_back({"void", name, "void", kWarpgroupCapability,
                   fmt::format("\n  asm volatile({} ::: \"memory\");", hidden(instruction))});
  };
  add_instruction("publish_copies", "fence.proxy.async.shared::cta;");
  add_instruction("begin_multiplies", "wgmma.fence.sync.aligned;");
  add_instruction("commit_multiplies", "wgmma.commit_group.sync.aligned;");
  add_instruction("await_multiplies_0", "wgmma.wait_group.sync.aligned 0;");
  add_instruction("await_multiplies_1", "wgmma.wait_group.sync.aligned 1;");
  // Keeps the compiler from moving a use of the sums across the instructions around it.
  all.push_back({"float4", "awaited", "float4 sums", kWarpgroupCapability, R"(
  float w = sums.s0, x = sums.s1, y = sums.s2, z = sums.s3;
  asm volatile("" : "+f"(w), "+f"(x), "+f"(y), "+f"(z) :: "memory");
  return (float4)(w, x, y, z);)"});
  for (const int columns : {32, 64, 128, 256}) {
    add_multiplies(all, "bf16", "bf16", columns);
    add_multiplies(all, "fp16", "f16", columns);
  }
}

std::optional<std::string> with_warpgroups_enabled(std::string binary) {
  constexpr std::string_view kTarget = ".target sm_90";
  const size_t target = binary.find(kTarget);
  if (target == std::string::npos) return std::nullopt;
  if (binary[target + kTarget.size()] != 'a') binary.insert(target + kTarget.size(), "a");
  blank_out(binary, kHiddenStart);
  blank_out(binary, kHiddenEnd);
  return binary;
}

}  // namespace anygpu::codegen::opencl_c
