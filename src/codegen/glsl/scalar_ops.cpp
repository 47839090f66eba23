#include <map>

#include <fmt/core.h>

#include "codegen/glsl/dialect.h"
#include "support/text.h"

namespace anygpu::codegen::glsl {
namespace {

// {0}, {1} and {2} are the arguments. {3} is the result's type, and {4} its number of bits. `mix`
// chooses without a branch, and takes the value for false first.
struct Spelling {
  std::string_view usual;
  std::string_view for_integers = {};  // where that differs
};

// An operation without a spelling is a call of the helper function that has its name.
const std::map<ScalarOp, Spelling>& spellings() {
  static const std::map<ScalarOp, Spelling> kSpellings = {
      {ScalarOp::cast, {"{3}({0})"}},
      {ScalarOp::negate, {"", "-({0})"}},
      {ScalarOp::abs, {"abs({0})", "mix({0}, -({0}), {0} < 0)"}},
      {ScalarOp::sign, {"{3}(int({0} > 0) - int({0} < 0))"}},
      {ScalarOp::relu, {"mix({0}, {3}(0), {0} < 0)"}},
      {ScalarOp::add, {"{0} + {1}"}},
      {ScalarOp::subtract, {"{0} - {1}"}},
      {ScalarOp::multiply, {"{0} * {1}"}},
      {ScalarOp::power, {"", "{3}(power_of_{4}_bits(uint64_t({0}), uint64_t({1})))"}},
      {ScalarOp::maximum, {"mix({1}, {0}, any(bvec2({0} > {1}, isnan({0}))))", "max({0}, {1})"}},
      {ScalarOp::minimum, {"mix({1}, {0}, any(bvec2({0} < {1}, isnan({0}))))", "min({0}, {1})"}},
      {ScalarOp::less, {"int({0} < {1})"}},
      {ScalarOp::less_equal, {"int({0} <= {1})"}},
      {ScalarOp::equal, {"int({0} == {1})"}},
      {ScalarOp::not_equal, {"int({0} != {1})"}},
      // Dividing by 0 or -1 is undefined, and so is % for negative operands.
      {ScalarOp::quotient, {"({1} <= 0 && {1} + 1 >= 0) ? {0} * {1} : {0} / {1}"}},
      {ScalarOp::remainder, {"", "({1} <= 0 && {1} + 1 >= 0) ? {3}(0) : {0} - {0} / {1} * {1}"}},
      {ScalarOp::bit_and, {"{0} & {1}"}},
      {ScalarOp::bit_or, {"{0} | {1}"}},
      {ScalarOp::bit_xor, {"{0} ^ {1}"}},
      {ScalarOp::shift_left, {"({1} >= 0 && {1} < {4}) ? {0} << uint({1}) : {3}(0)"}},
      {ScalarOp::shift_right, {"({1} >= 0 && {1} < {4}) ? {0} >> uint({1}) : -{3}({0} < 0)"}},
      {ScalarOp::select, {"mix({2}, {1}, {0} != 0)"}},
      {ScalarOp::philox, {"philox({0}, {1}, {2})"}},
  };
  return kSpellings;
}

std::string reinterpreted(DType dtype, const std::string& bits) {
  if (dtype == DType::uint64) return fmt::format("doubleBitsToUint64({})", bits);
  if (dtype == DType::float64) return fmt::format("uint64BitsToDouble({})", bits);
  return is_float(dtype) ? fmt::format("uintBitsToFloat(uint({}))", bits)
                         : fmt::format("floatBitsToUint({})", bits);
}

}  // namespace

std::string scalar_op_text(ScalarOp op, DType dtype, Lanes arguments) {
  if (op == ScalarOp::bitcast) return reinterpreted(dtype, arguments[0]);
  if (op == ScalarOp::cast && dtype == DType::boolean) return "int(" + arguments[0] + " != 0)";
  for (std::string& factor : arguments) {
    // Mesa's software driver takes infinity times a literal zero for zero.
    const bool is_zero = is_float(dtype) && factor == dialect().literal(0, dtype);
    if (op == ScalarOp::multiply && is_zero) factor = dialect().convert(dtype, "first_group >> 31");
  }
  const int bits = size_of(dtype) == 8 ? 64 : 32;
  const auto found = spellings().find(op);
  const auto [usual, for_integers] = found != spellings().end() ? found->second : Spelling();
  const std::string_view spelling = is_float(dtype) || for_integers.empty() ? usual : for_integers;
  if (spelling.empty()) {
    return fmt::format("{}_f{}({})", row_of(op).name, bits, join(arguments, ", "));
  }
  arguments.resize(3);
  return fmt::format(fmt::runtime(spelling), arguments[0], arguments[1], arguments[2],
                     dialect().compute_type(dtype), bits);
}

}  // namespace anygpu::codegen::glsl
