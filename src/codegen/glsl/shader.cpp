#include "codegen/glsl/shader.h"

#include <fmt/core.h>

#include "codegen/glsl/dialect.h"
#include "codegen/glsl/functions.h"
#include "support/hash.h"
#include "support/text.h"

namespace anygpu::codegen::glsl {
namespace {

constexpr std::string_view kPreludeText = R"(#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_EXT_spirv_intrinsics : require
#extension GL_KHR_memory_scope_semantics : require
#ifdef HAS_NARROW_STORAGE
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#endif
#define INFINITY uintBitsToFloat(0x7f800000u)
#define NAN uintBitsToFloat(0x7fc00000u)
// SPIR-V's execution mode SignedZeroInfNanPreserve.
#define PRESERVE(bits) spirv_execution_mode(capabilities = [4466], 4461, bits)
#ifdef PRESERVES_FLOAT32
PRESERVE(32);
#endif
#ifdef KEEPS_DENORMALS
spirv_execution_mode(capabilities = [4464], 4459, 32);  // DenormPreserve
#endif

)";

constexpr std::string_view kPreserveFloat64 = "#ifdef PRESERVES_FLOAT64\nPRESERVE(64);\n#endif\n";

// The numbers are SPIR-V's, from SPV_KHR_cooperative_matrix. A pitch counts quads of words there.
// The last two operands of a load or a store make it coherent within the work-group.
constexpr std::string_view kMatrixDefinitions = R"(#extension GL_KHR_shader_subgroup_basic : require
#pragma use_vulkan_memory_model
const int kSubgroup = 3, kLeft = 0, kRight = 1, kSums = 2, kRows = {0}, kColumns = {1}, kDepth = {2};
#define MATRIX(component, rows, columns, use) \
  spirv_type(extensions = ["SPV_KHR_cooperative_matrix"], capabilities = [6022], id = 4456, \
             component, kSubgroup, rows, columns, use)
#define LeftMatrix MATRIX({3}, kRows, kDepth, kLeft)
#define RightMatrix MATRIX({3}, kDepth, kColumns, kRight)
#define Sums MATRIX({4}, kRows, kColumns, kSums)
#define PLACE int in_columns, uint pitch, spirv_literal int access, int scope
spirv_instruction(id = 4457) LeftMatrix left_matrix(spirv_by_reference uvec4 first, PLACE);
spirv_instruction(id = 4457) RightMatrix right_matrix(spirv_by_reference uvec4 first, PLACE);
spirv_instruction(id = 4458) void store_matrix(spirv_by_reference uvec4 first, Sums sums, PLACE);
spirv_instruction(id = 4459) Sums multiply_matrices(LeftMatrix left, RightMatrix right, Sums sums);
spirv_instruction(id = 80) Sums filled_sums(float value);
#define load_left(first, pitch, along_depth) left_matrix(first, 1 - along_depth, pitch / 8u, 0x30, 2)
#define load_right(first, pitch, along_depth) right_matrix(first, along_depth, pitch / 8u, 0x30, 2)
#define zero_sums() filled_sums(0.0f)
#define store_sums(first, pitch, sums) store_matrix(first, sums, 0, pitch / 4u, 0x28, 2)
#define subgroup_barrier() subgroupBarrier()
)";

std::string matrix_definitions(const MatrixUse& use) {
  if (use.empty()) return "";
  const Component operands = use.dtype == DType::float16 ? Component::float16 : Component::bfloat16;
  return fmt::format(fmt::runtime(kMatrixDefinitions), use.unit.rows, use.unit.columns,
                     use.unit.depth, static_cast<int>(operands),
                     static_cast<int>(Component::float32));
}

std::string argument_blocks(const Arguments& arguments) {
  std::string pushed = "  int first_group;\n";
  std::string uniform;
  for (const std::string& name : arguments.addresses) uniform += "  uint64_t " + name + ";\n";
  for (size_t i = 0; i < arguments.integers.size(); ++i) {
    (i < kPushedIntegers ? pushed : uniform) += "  int " + arguments.integers[i] + ";\n";
  }
  return concatenate("layout(push_constant) uniform Pushed {\n", pushed,
                     "};\nlayout(binding = 0) uniform Arguments {\n", uniform, "};\n");
}

// Removes the declarations of local arrays from `statements`, and returns them.
std::string take_local_arrays(std::string& statements) {
  const std::string start = concatenate("  ", kShared, " ");
  std::string arrays;
  for (size_t at = statements.find(start); at != std::string::npos;
       at = statements.find(start, at)) {
    const size_t length = statements.find('\n', at) + 1 - at;
    arrays += statements.substr(at + 2, length - 2);
    statements.erase(at, length);
  }
  return arrays;
}

}  // namespace

std::string prelude(const Features& features) {
  std::string text = "#version 460\n";
  if (features.has_narrow_storage) text += "#define HAS_NARROW_STORAGE\n";
  if (features.preserves_float32) text += "#define PRESERVES_FLOAT32\n";
  if (features.preserves_float64) text += "#define PRESERVES_FLOAT64\n";
  if (features.keeps_denormals) text += "#define KEEPS_DENORMALS\n";
  return text.append(kPreludeText);
}

KernelSource shader_source(const KernelFunction& function, Arguments arguments) {
  for (size_t i = 0; i < function.sizes; ++i) {
    arguments.integers.push_back(fmt::format("size{}", i));
  }
  std::string statements = function.statements;
  std::string text = matrix_definitions(function.matrices);
  if (statements.find("double") != std::string::npos) text += kPreserveFloat64;
  text += definitions_for(statements) + argument_blocks(arguments) + take_local_arrays(statements);
  if (function.scratch_words > 0) {
    text += fmt::format("{} uint scratch[{}];\n", kShared, function.scratch_words);
  }
  const std::string item = function.matrices.empty()
                               ? "gl_LocalInvocationID.x"
                               : fmt::format("gl_SubgroupID * {} + gl_SubgroupInvocationID",
                                             function.matrices.unit.subgroup_size);
  text += fmt::format("layout(local_size_x = {}) in;\nvoid main() {{\n  int item = int({});\n",
                      function.group_size, item);
  text.append(statements).append("}\n");
  return {fmt::format("{}_{}", function.label, content_hash(text).substr(0, 12)), text};
}

}  // namespace anygpu::codegen::glsl
