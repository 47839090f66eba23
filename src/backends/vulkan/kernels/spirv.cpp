#include "backends/vulkan/kernels/spirv.h"

#include <algorithm>
#include <map>

#include <glslang/Public/ResourceLimits.h>
#include <glslang/Public/ShaderLang.h>
#include <glslang/SPIRV/GlslangToSpv.h>

#include "codegen/glsl/dialect.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu::vulkan {
namespace {

// The numbers are those of the SPIR-V specification.
enum Opcode : uint32_t {
  kExtension = 10,
  kExtInstImport = 11,
  kExtInst = 12,
  kCapability = 17,
  kTypeVoid = 19,
  kTypeFloat = 22,
  kDecorate = 71,
  kFAdd = 129,
  kFSub = 131,
  kFMul = 133,
  kFDiv = 136,
  kTypeCooperativeMatrix = 4456,
};

constexpr uint32_t kNoContraction = 42;
constexpr uint32_t kFma = 50;
constexpr uint32_t kFloat16Capability = 9;
constexpr uint32_t kBfloat16Capability = 5116;
constexpr uint32_t kBfloat16MatrixCapability = 5118;
constexpr uint32_t kBfloat16Encoding = 0;

struct Instruction {
  uint32_t opcode;
  Spirv operands;

  bool operator==(const Instruction&) const = default;
};

// A module as a list of instructions, for the changes that GLSL cannot express.
class Module {
 public:
  explicit Module(const Spirv& words) : header_(words.begin(), words.begin() + kHeaderWords) {
    for (auto at = words.begin() + kHeaderWords; at != words.end(); at += *at >> 16U) {
      instructions_.push_back({*at & 0xffffU, {at + 1, at + (*at >> 16U)}});
    }
  }

  Spirv words() const {
    Spirv all = header_;
    for (const auto& [opcode, operands] : instructions_) {
      all.push_back(static_cast<uint32_t>(operands.size() + 1) << 16U | opcode);
      all.insert(all.end(), operands.begin(), operands.end());
    }
    return all;
  }

  // Otherwise a driver may turn (x + y) - y into x. GLSL's `precise` would need every variable
  // to be marked.
  void forbid_contraction() {
    std::vector<Instruction> decorations;
    for (const auto& [opcode, operands] : instructions_) {
      if (opcode == kFAdd || opcode == kFSub || opcode == kFMul || opcode == kFDiv ||
          (opcode == kExtInst && operands[3] == kFma)) {
        decorations.push_back({kDecorate, {operands[1], kNoContraction}});
      }
    }
    instructions_.insert(first(kDecorate), decorations.begin(), decorations.end());
  }

  // See codegen::glsl::Component.
  void resolve_matrix_components() {
    std::map<uint32_t, uint32_t> types;
    for (const Instruction& each : instructions_) {
      if (each.opcode == kTypeCooperativeMatrix) types[each.operands[1]] = 0;
    }
    for (auto& [component, type] : types) {
      type = declare(static_cast<codegen::glsl::Component>(component));
    }
    for (Instruction& each : instructions_) {
      if (each.opcode == kTypeCooperativeMatrix) each.operands[1] = types.at(each.operands[1]);
    }
  }

 private:
  static constexpr int kHeaderWords = 5;
  static constexpr int kIdBound = 3;

  std::vector<Instruction>::iterator first(Opcode opcode) {
    return std::ranges::find(instructions_, opcode, &Instruction::opcode);
  }

  void require(uint32_t capability) {
    const Instruction wanted{kCapability, {capability}};
    if (std::ranges::count(instructions_, wanted) == 0) {
      instructions_.insert(instructions_.begin(), wanted);
    }
  }

  void require_extension(std::string_view name) {
    Spirv text(name.size() / sizeof(uint32_t) + 1);
    std::ranges::copy(name, reinterpret_cast<char*>(text.data()));
    instructions_.insert(first(kExtInstImport), {kExtension, text});
  }

  // Makes the type the first of the module, so that it comes before its uses. Returns its id.
  uint32_t declare(codegen::glsl::Component component) {
    using enum codegen::glsl::Component;
    Instruction type{kTypeFloat, {0, component == float32 ? 32U : 16U}};
    if (component == float16) require(kFloat16Capability);
    if (component == bfloat16) {
      type.operands.push_back(kBfloat16Encoding);
      require(kBfloat16Capability);
      require(kBfloat16MatrixCapability);
      require_extension("SPV_KHR_bfloat16");
    }
    const auto known = std::ranges::find_if(instructions_, [&](const Instruction& each) {
      return each.opcode == kTypeFloat && each.operands.size() == type.operands.size() &&
             each.operands[1] == type.operands[1];
    });
    type.operands[0] = known != instructions_.end() ? known->operands[0] : header_[kIdBound]++;
    if (known != instructions_.end()) instructions_.erase(known);
    instructions_.insert(first(kTypeVoid), type);
    return type.operands[0];
  }

  Spirv header_;
  std::vector<Instruction> instructions_;
};

}  // namespace

Spirv compile_glsl(const std::string& source) {
  [[maybe_unused]] static const bool is_initialized = glslang::InitializeProcess();
  constexpr int kVersion = 460;
  const auto messages = static_cast<EShMessages>(EShMsgSpvRules | EShMsgVulkanRules);
  glslang::TShader shader(EShLangCompute);
  const char* text = source.c_str();
  shader.setStrings(&text, 1);
  shader.setEnvInput(glslang::EShSourceGlsl, EShLangCompute, glslang::EShClientVulkan, 100);
  shader.setEnvClient(glslang::EShClientVulkan, glslang::EShTargetVulkan_1_2);
  shader.setEnvTarget(glslang::EShTargetSpv, glslang::EShTargetSpv_1_5);
  if (!shader.parse(GetDefaultResources(), kVersion, false, messages)) {
    fail("glslang refused the source:\n{}", trimmed(shader.getInfoLog()));
  }
  glslang::TProgram program;
  program.addShader(&shader);
  if (!program.link(messages))
    fail("glslang could not link it:\n{}", trimmed(program.getInfoLog()));
  Spirv words;
  glslang::GlslangToSpv(*program.getIntermediate(EShLangCompute), words);
  Module module(words);
  module.forbid_contraction();
  module.resolve_matrix_components();
  return module.words();
}

std::string compiler_version() {
  const glslang::Version version = glslang::GetVersion();
  return fmt::format("glslang {}.{}.{}, passes 1", version.major, version.minor, version.patch);
}

}  // namespace anygpu::vulkan
