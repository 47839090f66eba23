#include <map>

#include <fmt/core.h>

#include "codegen/opencl_c/dialect.h"
#include "support/text.h"

namespace anygpu::codegen::opencl_c {
namespace {

// {0}, {1} and {2} are the arguments. {3} is the result's type, or for integers the unsigned type
// of {4} bits in which arithmetic wraps around.
struct Spelling {
  std::string_view usual;
  std::string_view for_integers = {};  // where that differs
};

// Any other operation is a call of the function that has its name.
const std::map<ScalarOp, Spelling>& spellings() {
  static const std::map<ScalarOp, Spelling> kSpellings = {
      {ScalarOp::cast, {"{0}"}},
      {ScalarOp::bitcast, {"as_{3}({0})"}},
      {ScalarOp::negate, {"-({0})", "-({3}){0}"}},
      {ScalarOp::abs, {"fabs({0})", "abs({0})"}},
      {ScalarOp::sign, {"({0} > 0) - ({0} < 0)"}},
      // Some drivers overflow to NaN inside tanh. Beyond 20 it is 1 in float64.
      {ScalarOp::tanh, {"fabs({0}) > 20.0f ? sign({0}) : tanh({0})"}},
      {ScalarOp::sigmoid, {"1.0f / (1.0f + exp(-({0})))"}},
      {ScalarOp::relu, {"{0} < 0.0f ? 0.0f : {0}"}},
      {ScalarOp::add, {"{0} + {1}", "({3}){0} + ({3}){1}"}},
      {ScalarOp::subtract, {"{0} - {1}", "({3}){0} - ({3}){1}"}},
      {ScalarOp::multiply, {"{0} * {1}", "({3}){0} * ({3}){1}"}},
      {ScalarOp::divide, {"{0} / {1}"}},
      {ScalarOp::power, {"power_of_{3}({0}, {1})"}},
      {ScalarOp::maximum, {"(({0} > {1}) | isnan({0})) ? {0} : {1}", "{0} > {1} ? {0} : {1}"}},
      {ScalarOp::minimum, {"(({0} < {1}) | isnan({0})) ? {0} : {1}", "{0} < {1} ? {0} : {1}"}},
      {ScalarOp::less, {"{0} < {1}"}},
      {ScalarOp::less_equal, {"{0} <= {1}"}},
      {ScalarOp::equal, {"{0} == {1}"}},
      {ScalarOp::not_equal, {"{0} != {1}"}},
      {ScalarOp::round, {"rint({0})"}},
      {ScalarOp::next_after, {"nextafter({0}, {1})"}},
      // Dividing by 0 or -1 may trap, so these two avoid it.
      {ScalarOp::quotient, {"({1} <= 0 ? {1} + 1 >= 0 : 0) ? ({3}){0} * ({3}){1} : {0} / {1}"}},
      {ScalarOp::remainder, {"fmod({0}, {1})", "({1} <= 0 ? {1} + 1 >= 0 : 0) ? 0 : {0} % {1}"}},
      {ScalarOp::bit_and, {"{0} & {1}"}},
      {ScalarOp::bit_or, {"{0} | {1}"}},
      {ScalarOp::bit_xor, {"{0} ^ {1}"}},
      {ScalarOp::shift_left, {"({3}){1} < {4} ? ({3}){0} << {1} : 0"}},
      {ScalarOp::shift_right, {"({3}){1} < {4} ? {0} >> {1} : -({0} < 0)"}},
      {ScalarOp::select, {"{0} ? {1} : {2}"}},
  };
  return kSpellings;
}

}  // namespace

std::string scalar_op_text(ScalarOp op, DType dtype, Lanes arguments) {
  if (op == ScalarOp::cast && dtype == DType::boolean) return arguments[0] + " != 0";
  // A float outside the range of a small integer converts through int, and wraps.
  if (op == ScalarOp::cast && is_integer(dtype) && size_of(dtype) < 4)
    return "(int)" + arguments[0];
  if (dtype != DType::float64 && (op == ScalarOp::sigmoid || op == ScalarOp::erfc)) {
    return fmt::format("branchless_{}({})", row_of(op).name, arguments[0]);
  }
  const bool is_exact = dtype != DType::float64 && (op == ScalarOp::divide || op == ScalarOp::sqrt);
  const auto spelling = spellings().find(op);
  if (is_exact || spelling == spellings().end()) {
    return fmt::format("{}{}({})", is_exact ? "exact_" : "", row_of(op).name,
                       join(arguments, ", "));
  }
  const auto [usual, for_integers] = spelling->second;
  const bool is_wide = size_of(dtype) == 8;
  const DType wrapping = is_float(dtype) ? dtype : is_wide ? DType::uint64 : DType::uint32;
  arguments.resize(3);
  return fmt::format(fmt::runtime(is_float(dtype) || for_integers.empty() ? usual : for_integers),
                     arguments[0], arguments[1], arguments[2], dialect().compute_type(wrapping),
                     is_wide ? 64 : 32);
}

}  // namespace anygpu::codegen::opencl_c
