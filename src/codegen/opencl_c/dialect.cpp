#include "codegen/opencl_c/dialect.h"

#include <cmath>
#include <map>

#include <fmt/core.h>

#include "codegen/opencl_c/functions.h"
#include "codegen/opencl_c/matrices.h"
#include "support/hash.h"
#include "support/text.h"

namespace anygpu::codegen::opencl_c {
namespace {

std::string pointer_type(const View& view, DType dtype, int lanes = 1) {
  return concatenate(view.space == Space::global ? "global " : "local ",
                     view.is_writable ? "" : "const ", storage_type(dtype, lanes), "*");
}

KernelSource kernel_source(const KernelFunction& function, const Lanes& parameters) {
  std::string rest = fmt::format("(\n    {}) {{\n", join(parameters, ",\n    "));
  if (function.scratch_words > 0) {
    rest += fmt::format("  local float scratch[{}]{};\n", function.scratch_words,
                        function.has_wide_scratch ? " __attribute__((aligned(8)))" : "");
  }
  rest += "  const int item = get_local_id(0);\n" + function.statements + "}\n";
  std::string size = fmt::format("reqd_work_group_size({}, 1, 1)", function.group_size);
  if (const MatrixUnit& unit = function.matrices.unit; unit.kind == MatrixUnit::Kind::xmx) {
    size += fmt::format(", intel_reqd_sub_group_size({})", unit.subgroup_size);
  }
  const std::string matrices = matrix_definitions(function.matrices);
  const std::string name =
      fmt::format("{}_{}", function.label, content_hash(size + matrices + rest).substr(0, 12));
  return {name, fmt::format("{}{}kernel __attribute__(({}))\nvoid {}{}", definitions_for(rest),
                            matrices, size, name, rest)};
}

// A view is a pointer, and a load is an lvalue.
class OpenClC final : public Dialect {
 public:
  std::string compute_type(DType dtype) const override {
    if (is_16_bit_float(dtype)) return "float";
    return dtype == DType::boolean ? "int" : storage_type(dtype, 1);
  }

  std::string storage_type(DType dtype, int lanes) const override {
    return opencl_c::storage_type(dtype, lanes);
  }

  int max_lanes(DType /*dtype*/) const override { return 16; }

  std::string condition_type() const override { return "int"; }

  std::string literal(double value, DType dtype) const override {
    if (!is_float(dtype)) {
      const uint64_t bits = integer_bits(value, dtype);
      if (dtype == DType::uint64) return fmt::format("{}ul", bits);
      if (dtype == DType::int64)
        return value == lowest_of(dtype) ? "LONG_MIN"
                                         : fmt::format("{}l", static_cast<int64_t>(bits));
      if (value == INT32_MIN) return "INT_MIN";
      return fmt::format("{}{}", static_cast<int64_t>(value), dtype == DType::uint32 ? "u" : "");
    }
    const bool is_double = dtype == DType::float64;
    if (!std::isfinite(value)) {
      return fmt::format("{}{}", is_double ? "(double)" : "",
                         std::isnan(value) ? "NAN"
                         : value > 0       ? "INFINITY"
                                           : "-INFINITY");
    }
    std::string digits =
        is_double ? fmt::format("{}", value) : fmt::format("{}", static_cast<float>(value));
    if (digits.find_first_of(".e") == std::string::npos) digits += ".0";
    return is_double ? digits : digits + "f";
  }

  std::string convert(DType dtype, const std::string& operand) const override {
    return concatenate("(", compute_type(dtype), ")", operand);
  }

  std::string scalar_op(ScalarOp op, DType dtype, Lanes arguments) const override {
    return scalar_op_text(op, dtype, std::move(arguments));
  }

  std::string all_of(const Lanes& conditions) const override {
    return "(" + join(conditions, ") & (") + ")";
  }

  std::string any_of(const Lanes& conditions) const override {
    return "(" + join(conditions, ") | (") + ")";
  }

  bool contracts() const override { return true; }

  std::string multiply_add(DType /*dtype*/, int /*lanes*/, const std::string& sums,
                           const std::string& scalar, const std::string& vector) const override {
    return concatenate(sums, " += ", scalar, " * ", vector, ";");
  }

  std::string vector(DType dtype, int lanes, const Lanes& components) const override {
    return fmt::format("({})({})", storage_type(dtype, lanes), join(components, ", "));
  }

  std::string zero(DType /*dtype*/, int /*lanes*/) const override { return "0.0f"; }

  std::string component(const std::string& vector, int lane, int lanes) const override {
    return lanes == 1 ? vector : fmt::format("{}.s{:x}", vector, lane);
  }

  std::string half(const std::string& vector, int which) const override {
    return vector + (which == 0 ? ".lo" : ".hi");
  }

  // vloadn cannot know that an address is aligned, and some drivers then load element by element.
  std::string load(const Location& from, DType dtype, int lanes) const override {
    if (from.view.space == Space::global && lanes == 1) return fmt::format("*({})", address(from));
    return concatenate("*(", pointer_type(from.view, dtype, lanes), ")(", address(from), ")");
  }

  std::string store(const Location& to, DType dtype, int lanes,
                    const std::string& value) const override {
    return fmt::format("{} = {};", load(to, dtype, lanes), value);
  }

  std::string load(const ScratchElement& from) const override {
    return fmt::format("((local {}*)(scratch + {}))[{}]", compute_type(from.dtype), from.first_word,
                       from.index);
  }

  std::string store(const ScratchElement& to, const std::string& value) const override {
    return fmt::format("{} = {};", load(to), value);
  }

  std::string atomic_or(const ScratchElement& to, const std::string& bits) const override {
    return fmt::format("atomic_or(&{}, {});", load(to), bits);
  }

  std::string constant(const std::string& type, const std::string& name,
                       const std::string& value) const override {
    return concatenate("const ", type, " ", name, " = ", value, ";");
  }

  std::string local_array(const std::string& name, DType dtype, int lanes, int64_t count,
                          int alignment) const override {
    return fmt::format(
        "local {} {}[{}]{};", storage_type(dtype, lanes), name, count,
        alignment > 0 ? fmt::format(" __attribute__((aligned({})))", alignment) : "");
  }

  std::string local_view(const View& view, const std::string& offset) const override {
    return fmt::format("{0} const {1} = ({0}){2}{3};", pointer_type(view, view.dtype), view.name,
                       view.array, offset.empty() ? "" : " + " + offset);
  }

  std::string barrier() const override { return "barrier(CLK_LOCAL_MEM_FENCE);"; }
  bool barrier_awaits_loads() const override { return false; }

  std::string unroll(int factor) const override {
    return factor == 0 ? "#pragma unroll" : fmt::format("#pragma unroll {}", factor);
  }

  // More gain 1% to 2%, and take NVIDIA's assembler twice as long.
  int unrolled_lines() const override { return 8; }

  std::string function(std::string_view name, int compute_capability) const override {
    return function_name(name, compute_capability);
  }

  std::string address(const Location& location) const override {
    std::string text = location.view.name;
    for (const std::string& offset : location.offsets)
      text.append(" + (").append(offset).append(")");
    return text;
  }

  std::string group_index(int group_size, bool is_split) const override {
    return is_split ? fmt::format("get_group_id(0) + get_global_offset(0) / {}", group_size)
                    : "get_group_id(0)";
  }

  KernelSource single_kernel(KernelFunction function, const std::vector<View>& tensors,
                             const std::string& group) const override {
    Lanes parameters;
    Lanes offsets;
    std::string prologue = fmt::format("  const int group = {};\n", group);
    for (const View& tensor : tensors) {
      parameters.push_back(pointer_type(tensor, tensor.dtype) + " restrict " + tensor.name);
      offsets.push_back(fmt::format("uint {}_offset", tensor.name));
      prologue += fmt::format("  {0} += {0}_offset;\n", tensor.name);
    }
    parameters.insert(parameters.end(), {join(offsets, ", "), "int count"});
    for (size_t i = 0; i < function.sizes; ++i) parameters.push_back(fmt::format("int size{}", i));
    function.statements.insert(0, prologue);
    return kernel_source(function, parameters);
  }

  KernelSource batched_kernel(KernelFunction function, size_t buffers) const override {
    Lanes parameters;
    for (size_t i = 0; i < buffers; ++i) {
      parameters.push_back(fmt::format("global uchar* buffer{}", i));
    }
    parameters.emplace_back("global const uint* restrict table");
    for (size_t i = 0; i < function.sizes; ++i) parameters.push_back(fmt::format("int size{}", i));
    function.statements.insert(0, "  global const uint* entry = table + table[get_group_id(0)];\n");
    return kernel_source(function, parameters);
  }

  std::string table_word(size_t word) const override { return fmt::format("entry[{}]", word); }

  std::string buffer_view(const View& view, size_t buffer,
                          const std::string& offset) const override {
    return fmt::format("{0} {1} = ({0})buffer{2} + ({3});", pointer_type(view, view.dtype),
                       view.name, buffer, offset);
  }
};

}  // namespace

const Dialect& dialect() {
  static const OpenClC instance;
  return instance;
}

std::string storage_type(DType dtype, int lanes) {
  if (is_16_bit_float(dtype)) return lanes == 1 ? "ushort" : storage_type(DType::uint32, lanes / 2);
  using enum DType;
  static const std::map<DType, std::string> kNames = {
      {boolean, "uchar"}, {int8, "char"},     {int16, "short"},   {int32, "int"},
      {int64, "long"},    {uint8, "uchar"},   {uint16, "ushort"}, {uint32, "uint"},
      {uint64, "ulong"},  {float32, "float"}, {float64, "double"}};
  return lanes > 1 ? kNames.at(dtype) + std::to_string(lanes) : kNames.at(dtype);
}

}  // namespace anygpu::codegen::opencl_c
