#include "codegen/glsl/dialect.h"

#include <bit>
#include <cmath>
#include <map>
#include <stdexcept>

#include <fmt/core.h>

#include "codegen/glsl/functions.h"
#include "codegen/glsl/shader.h"
#include "support/text.h"

namespace anygpu::codegen::glsl {
namespace {

constexpr int kWordBytes = 4;
constexpr int kQuadBytes = 16;

// GLSL computes with 32 bits or more. So these are held in an int, and share words in memory.
bool is_small_integer(DType dtype) {
  return !is_float(dtype) && size_of(dtype) < kWordBytes;
}

bool has_sign(DType dtype) {
  return lowest_of(dtype) < 0;
}

// `reduce` is all or any, which take up to four conditions.
std::string combined(const char* reduce, Lanes conditions) {
  while (conditions.size() > 1) {
    const auto count = std::min<ptrdiff_t>(std::ssize(conditions), 4);
    std::string four = fmt::format("{}(bvec{}({}))", reduce, count,
                                   join({conditions.end() - count, conditions.end()}, ", "));
    conditions.resize(conditions.size() - count);
    conditions.push_back(std::move(four));
  }
  return conditions.at(0);
}

std::string byte_address(const Location& location) {
  std::string text = location.view.name;
  for (const std::string& offset : location.offsets) {
    text += fmt::format(" + {}l * ({})", size_of(location.view.dtype), offset);
  }
  return text;
}

std::string in_global_memory(const Location& location, const std::string& type) {
  return concatenate(location.view.is_writable ? "Writable_" : "Readable_", type, "(",
                     byte_address(location), ").value");
}

// A local array holds quads of words. Offsets that are whole quads are divided one by one, so that
// a constant one stays constant.
struct Quad {
  std::string quad;
  std::string word;  // within the quad
};

Quad quad_of(const Location& location, int lanes) {
  const auto per_quad = static_cast<unsigned>(kQuadBytes / size_of(location.view.dtype));
  const int shift = std::countr_zero(per_quad);
  const bool is_whole = static_cast<unsigned>(lanes) == per_quad;
  Lanes offsets = location.offsets;
  if (!is_whole && !location.steps_by_four) offsets = {join(offsets, " + ")};
  std::string index = fmt::format("({} >> {})", location.view.name, shift);
  for (const std::string& offset : offsets) index += fmt::format(" + (({}) >> {})", offset, shift);
  return {fmt::format("{}[{}]", location.view.array, index),
          offsets.empty() ? "0" : fmt::format("({}) & 3", offsets[0])};
}

std::string load_local(const Location& from, DType dtype, int lanes) {
  const auto [quad, word] = quad_of(from, lanes);
  if (dtype != DType::float32) return quad;
  if (lanes == 4) return concatenate("uintBitsToFloat(", quad, ")");
  if (lanes == 1) return fmt::format("uintBitsToFloat({}[{}])", quad, word);
  return fmt::format("uintBitsToFloat(uvec2({0}[{1}], {0}[({1}) + 1]))", quad, word);
}

std::string store_local(const Location& to, DType dtype, int lanes, const std::string& value) {
  const auto [quad, word] = quad_of(to, lanes);
  if (dtype != DType::float32) return concatenate(quad, " = ", value, ";");
  if (lanes == 4) return fmt::format("{} = floatBitsToUint({});", quad, value);
  if (lanes == 1) return fmt::format("{}[{}] = floatBitsToUint({});", quad, word, value);
  return fmt::format("{0}[{1}] = floatBitsToUint({2}).x, {0}[({1}) + 1] = floatBitsToUint({2}).y;",
                     quad, word, value);
}

// A global view is an address. A local one is the index of its first element.
class Glsl final : public Dialect {
 public:
  std::string compute_type(DType dtype) const override {
    return is_16_bit_float(dtype) ? "float" : storage_type(dtype, 1);
  }

  std::string storage_type(DType dtype, int lanes) const override {
    if (is_16_bit_float(dtype)) return storage_type(DType::uint32, std::max(lanes / 2, 1));
    using enum DType;
    static const std::map<DType, std::pair<std::string, std::string>> kNames = {
        {int32, {"int", "ivec"}},       {uint32, {"uint", "uvec"}},
        {int64, {"int64_t", "i64vec"}}, {uint64, {"uint64_t", "u64vec"}},
        {float32, {"float", "vec"}},    {float64, {"double", "dvec"}}};
    const auto& [scalar, vector] = kNames.at(is_small_integer(dtype) ? int32 : dtype);
    return lanes > 1 ? vector + std::to_string(lanes) : scalar;
  }

  int max_lanes(DType dtype) const override {
    if (is_small_integer(dtype)) return kWordBytes / static_cast<int>(size_of(dtype));
    return is_16_bit_float(dtype) ? 8 : 4;
  }

  std::string condition_type() const override { return "bool"; }

  std::string literal(double value, DType dtype) const override {
    if (!is_float(dtype)) {
      const uint64_t bits = integer_bits(value, dtype);
      if (dtype == DType::uint64) return fmt::format("{}ul", bits);
      if (dtype == DType::int64) {
        return value < 0 ? fmt::format("int64_t({:#x}ul)", bits) : fmt::format("{}l", bits);
      }
      if (value == INT32_MIN) return "int(0x80000000u)";
      return fmt::format("{}{}", static_cast<int64_t>(value), dtype == DType::uint32 ? "u" : "");
    }
    const bool is_double = dtype == DType::float64;
    if (!is_double) value = static_cast<float>(value);
    if (!std::isfinite(value)) {
      const char* name = std::isnan(value) ? "NAN" : value > 0 ? "INFINITY" : "-INFINITY";
      return is_double ? fmt::format("double({})", name) : name;
    }
    std::string digits =
        is_double ? fmt::format("{}", value) : fmt::format("{}", static_cast<float>(value));
    if (digits.find_first_of(".e") == std::string::npos) digits += ".0";
    return digits + (is_double ? "lf" : "f");
  }

  std::string convert(DType dtype, const std::string& operand) const override {
    return concatenate(compute_type(dtype), "(", operand, ")");
  }

  std::string scalar_op(ScalarOp op, DType dtype, Lanes arguments) const override {
    std::string text = scalar_op_text(op, dtype, std::move(arguments));
    if (!is_small_integer(dtype) || dtype == DType::boolean) return text;
    const int64_t bits = 8 * size_of(dtype);
    return has_sign(dtype) ? fmt::format("bitfieldExtract({}, 0, {})", text, bits)
                           : fmt::format("({}) & {:#x}", text, (1 << bits) - 1);
  }

  std::string all_of(const Lanes& conditions) const override { return combined("all", conditions); }
  std::string any_of(const Lanes& conditions) const override { return combined("any", conditions); }

  // What may be fused may also be reordered, so the back end forbids both.
  bool contracts() const override { return false; }

  std::string multiply_add(DType dtype, int lanes, const std::string& sums,
                           const std::string& scalar, const std::string& vector) const override {
    return concatenate(sums, " = fma(", storage_type(dtype, lanes), "(", scalar, "), ", vector,
                       ", ", sums, ");");
  }

  std::string vector(DType dtype, int lanes, const Lanes& components) const override {
    return concatenate(storage_type(dtype, lanes), "(", join(components, ", "), ")");
  }

  std::string zero(DType dtype, int lanes) const override { return vector(dtype, lanes, {"0"}); }

  std::string component(const std::string& vector, int lane, int lanes) const override {
    return lanes == 1 ? vector : vector + '.' + std::string_view("xyzw").at(lane);
  }

  std::string half(const std::string& vector, int which) const override {
    return vector + (which == 0 ? ".xy" : ".zw");
  }

  std::string load(const Location& from, DType dtype, int lanes) const override {
    if (from.view.space == Space::local) return load_local(from, dtype, lanes);
    const int64_t bits = 8 * size_of(dtype);
    std::string word =
        bits * lanes < 32
            ? fmt::format("load_{}_bits({})", bits * lanes, byte_address(from))
            : in_global_memory(from, is_small_integer(dtype) ? "uint" : storage_type(dtype, lanes));
    if (!is_small_integer(dtype)) return word;
    return fmt::format("{}_fields({}, {}).{}", has_sign(dtype) ? "signed" : "unsigned", word, bits,
                       std::string_view("xyzw").substr(0, lanes));
  }

  std::string store(const Location& to, DType dtype, int lanes,
                    const std::string& value) const override {
    if (to.view.space == Space::local) return store_local(to, dtype, lanes, value);
    const int64_t bits = 8 * size_of(dtype);
    const bool has_fields = is_small_integer(dtype) && lanes > 1;
    const std::string word = has_fields ? fmt::format("packed_fields(ivec4({}{}), {})", value,
                                                      lanes == 2 ? ", 0, 0" : "", bits)
                                        : value;
    if (bits * lanes < 32) {
      return fmt::format("store_{}_bits({}, uint({}));", bits * lanes, byte_address(to), word);
    }
    return concatenate(in_global_memory(to, has_fields ? "uint" : storage_type(dtype, lanes)),
                       " = ", word, ";");
  }

  std::string load(const ScratchElement& from) const override {
    const std::string bits = size_of(from.dtype) == 8
                                 ? fmt::format("packUint2x32(uvec2({}, {}))", scratch_word(from, 0),
                                               scratch_word(from, 1))
                                 : scratch_word(from, 0);
    if (!is_float(from.dtype)) return convert(from.dtype, bits);
    return scalar_op_text(ScalarOp::bitcast, from.dtype, {bits});
  }

  std::string store(const ScratchElement& to, const std::string& value) const override {
    const DType word = size_of(to.dtype) == 8 ? DType::uint64 : DType::uint32;
    const std::string bits = is_float(to.dtype) ? scalar_op_text(ScalarOp::bitcast, word, {value})
                                                : convert(word, value);
    if (word == DType::uint32) return fmt::format("{} = {};", scratch_word(to, 0), bits);
    return fmt::format("{0} = uint({2}), {1} = uint({2} >> 32);", scratch_word(to, 0),
                       scratch_word(to, 1), bits);
  }

  std::string atomic_or(const ScratchElement& to, const std::string& bits) const override {
    return fmt::format("atomicOr({}, {});", scratch_word(to, 0), bits);
  }

  // Without `const`, because glslang would fold floats in double precision.
  std::string constant(const std::string& type, const std::string& name,
                       const std::string& value) const override {
    // Every other conversion that generators rely on is implicit.
    if (type == "int") return concatenate("int ", name, " = int(", value, ");");
    return concatenate(type, " ", name, " = ", value, ";");
  }

  std::string local_array(const std::string& name, DType dtype, int lanes, int64_t count,
                          int /*alignment*/) const override {
    if (size_of(dtype) * lanes != kQuadBytes) {
      throw std::logic_error("a local array in GLSL must hold vectors of four words");
    }
    return fmt::format("{} uvec4 {}[{}];", kShared, name, count);
  }

  std::string local_view(const View& view, const std::string& offset) const override {
    return constant("int", view.name, offset.empty() ? "0" : offset);
  }

  std::string barrier() const override { return "barrier();"; }
  bool barrier_awaits_loads() const override { return true; }

  std::string unroll(int factor) const override {
    if (factor > 1) return fmt::format("[[partial_count({})]]", factor);
    return factor == 0 ? "[[unroll]]" : "[[dont_unroll]]";
  }

  // With 8, NVIDIA's compiler makes large products 7% slower.
  int unrolled_lines() const override { return 16; }

  std::string function(std::string_view name, int /*compute_capability*/) const override {
    if (!is_defined(name)) throw std::logic_error(fmt::format("this device has no {}", name));
    return std::string(name);
  }

  std::string address(const Location& location) const override {
    if (location.view.space == Space::global) return byte_address(location);
    return quad_of(location, kQuadBytes / static_cast<int>(size_of(location.view.dtype))).quad;
  }

  // Every launch may be split, because some devices take only 65,535 groups at a time.
  std::string group_index(int /*group_size*/, bool /*is_split*/) const override {
    return "int(gl_WorkGroupID.x) + first_group";
  }

  KernelSource single_kernel(KernelFunction function, const std::vector<View>& tensors,
                             const std::string& group) const override {
    Arguments arguments;
    std::string prologue = "  " + constant("int", "group", group) + "\n";
    for (const View& tensor : tensors) {
      const std::string offset = arguments.integers.emplace_back(tensor.name + "_offset");
      prologue += "  " + buffer_view(tensor, arguments.addresses.size(), offset) + "\n";
      arguments.addresses.push_back(fmt::format("buffer{}", arguments.addresses.size()));
    }
    arguments.integers.emplace_back("count");
    function.statements.insert(0, prologue);
    return shader_source(function, std::move(arguments));
  }

  KernelSource batched_kernel(KernelFunction function, size_t buffers) const override {
    Arguments arguments;
    for (size_t i = 0; i < buffers; ++i) arguments.addresses.push_back(fmt::format("buffer{}", i));
    arguments.addresses.emplace_back("table");
    function.statements.insert(
        0, fmt::format("  uint64_t entry = table + 4l * Readable_int(table + 4l * ({})).value;\n",
                       group_index(function.group_size, true)));
    return shader_source(function, std::move(arguments));
  }

  std::string table_word(size_t word) const override {
    return fmt::format("Readable_int(entry + {}l).value", kWordBytes * word);
  }

  std::string buffer_view(const View& view, size_t buffer,
                          const std::string& offset) const override {
    return fmt::format("uint64_t {} = buffer{} + {}ul * uint({});", view.name, buffer,
                       size_of(view.dtype), offset);
  }

 private:
  static std::string scratch_word(const ScratchElement& element, int word) {
    if (size_of(element.dtype) < 8) {
      return fmt::format("scratch[{} + {}]", element.first_word, element.index);
    }
    return fmt::format("scratch[{} + 2 * ({}) + {}]", element.first_word, element.index, word);
  }
};

}  // namespace

const Dialect& dialect() {
  static const Glsl instance;
  return instance;
}

}  // namespace anygpu::codegen::glsl
