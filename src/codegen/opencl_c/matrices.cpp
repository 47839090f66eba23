#include "codegen/opencl_c/matrices.h"

#include <fmt/core.h>

#include "support/text.h"

namespace anygpu::codegen::opencl_c {
namespace {

// Where a unit keeps the elements of its matrices, as expressions in `lane` and, for the sums, in
// the component `i`. EIGHT(line, k) is a row of the left operand or a column of the right one, from
// depth k on.
struct RegisterLayout {
  std::string left_type;
  std::string left;
  std::string right_type;
  std::string right;
  std::string sum_row;
  std::string sum_column;
  std::string barrier;
  std::string before_load;  // statements
};

std::string for_each_row(std::string_view pattern) {
  Lanes rows;
  for (int row = 0; row < 8; ++row) rows.push_back(fmt::format(fmt::runtime(pattern), row));
  return join(rows, ", ");
}

RegisterLayout layout_of(const MatrixUnit& unit) {
  const std::string whole_line = "EIGHT(lane % 16, 0), EIGHT(lane % 16, 8)";
  const std::string wave_barrier =
      "mem_fence(CLK_LOCAL_MEM_FENCE), __builtin_amdgcn_wave_barrier()";
  // A transposed operand arrives as halves, each in a register of its own. The scheduler would load
  // all operands ahead, and spill.
  const std::string in_order = "  if (!along_depth) __builtin_amdgcn_sched_barrier(0);\n";
  if (unit.kind == MatrixUnit::Kind::wmma) {
    return {"uint8",     whole_line,   "uint8", whole_line, "2 * i + lane / 16",
            "lane % 16", wave_barrier, in_order};
  }
  if (unit.kind == MatrixUnit::Kind::wmma_gfx12) {
    // The unit numbers the depth differently, but alike for both operands.
    const std::string half_line = "EIGHT(lane % 16, lane / 16 * 8)";
    return {"uint4",     half_line,    "uint4", half_line, "lane / 16 * 8 + i",
            "lane % 16", wave_barrier, in_order};
  }
  // Component m of Intel's left operand is row m, whose depth is spread over the lanes.
  const bool has_pairs = unit.subgroup_size == 8;
  return {has_pairs ? "uint8" : "ushort8",
          for_each_row(has_pairs ? "PAIR({}, 2 * lane)" : "ONE({}, lane)"),
          "uint8",
          whole_line,
          "i",
          "lane",
          "sub_group_barrier(CLK_LOCAL_MEM_FENCE)",
          ""};
}

std::string multiplication(const MatrixUse& use) {
  const bool is_half = use.dtype == DType::float16;
  const char* type = is_half ? "f16" : "bf16";
  std::string text;
  std::string call;
  if (use.unit.kind == MatrixUnit::Kind::xmx) {
    const char* left = use.unit.subgroup_size == 8 ? "int8" : "short8";
    const std::string name = fmt::format("intel_sub_group_{0}_{0}_matrix_mad_k16", type);
    // Not every release of the compiler declares it.
    text = fmt::format(
        "#ifndef {0}\nfloat8 __attribute__((overloadable)) {0}({1}, int8, float8);\n#endif\n", name,
        left);
    call = fmt::format("{}(as_{}(left), as_int8(right), sums)", name, left);
  } else {
    const bool is_gfx12 = use.unit.kind == MatrixUnit::Kind::wmma_gfx12;
    if (is_half) text = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n";
    call = fmt::format(
        "__builtin_amdgcn_wmma_f32_16x16x16_{0}_w32{1}(as_{2}{3}(left), as_{2}{3}(right), sums)",
        type, is_gfx12 ? "_gfx12" : "", is_half ? "half" : "short", is_gfx12 ? 8 : 16);
  }
  return fmt::format(
      "{}#undef multiply_matrices\n#define multiply_matrices(left, right, sums) {}\n", text, call);
}

constexpr std::string_view kDefinitions = R"(#ifndef HAS_MATRICES
#define HAS_MATRICES
typedef {left_type} LeftMatrix;
typedef {right_type} RightMatrix;
typedef float8 Sums;
#define ONE(line, k) first[along_depth ? (line) * pitch + (k) : (k) * pitch + (line)]
#define PAIR(line, k) \
  (along_depth ? *(local const uint*)&ONE(line, k) : ONE(line, k) | (uint)ONE(line, (k) + 1) << 16)
#define EIGHT(line, k) \
  (along_depth ? *(local const uint4*)&ONE(line, k) \
               : (uint4)(PAIR(line, k), PAIR(line, k + 2), PAIR(line, k + 4), PAIR(line, k + 6)))
LeftMatrix left_matrix(local const ushort* first, int pitch, int along_depth, int lane) {{
{before_load}  return (LeftMatrix)({left});
}}
RightMatrix right_matrix(local const ushort* first, int pitch, int along_depth, int lane) {{
{before_load}  return (RightMatrix)({right});
}}
void store_sum(local float* first, int pitch, int lane, int i, float sum) {{
  first[({sum_row}) * pitch + {sum_column}] = sum;
}}
#define load_left(first, pitch, along_depth) left_matrix(first, pitch, along_depth, item & {mask})
#define load_right(first, pitch, along_depth) right_matrix(first, pitch, along_depth, item & {mask})
#define zero_sums() (Sums)(0.0f)
#define store_sums(first, pitch, sums) ({stores})
#define subgroup_barrier() ({barrier})
#endif
)";

}  // namespace

bool uses_xmx(std::string_view source) {
  return source.find("_matrix_mad_k16") != std::string_view::npos;
}

std::string matrix_definitions(const MatrixUse& use) {
  if (use.empty()) return "";
  const RegisterLayout layout = layout_of(use.unit);
  const int mask = use.unit.subgroup_size - 1;
  const std::string store =
      fmt::format("store_sum(first, pitch, item & {}, {{0}}, (sums).s{{0}})", mask);
  return fmt::format(fmt::runtime(kDefinitions), fmt::arg("left_type", layout.left_type),
                     fmt::arg("left", layout.left), fmt::arg("right_type", layout.right_type),
                     fmt::arg("right", layout.right), fmt::arg("sum_row", layout.sum_row),
                     fmt::arg("sum_column", layout.sum_column), fmt::arg("mask", mask),
                     fmt::arg("stores", for_each_row(store)), fmt::arg("barrier", layout.barrier),
                     fmt::arg("before_load", layout.before_load)) +
         multiplication(use);
}

}  // namespace anygpu::codegen::opencl_c
