#include "codegen/code.h"

#include <cmath>

#include "codegen/functions.h"
#include "support/text.h"

namespace anygpu::opencl {

std::string compute_type(DType dtype) {
  if (is_16_bit_float(dtype)) return "float";
  return dtype == DType::boolean ? "int" : storage_type(dtype);
}

std::string storage_type(DType dtype, int lanes) {
  if (is_16_bit_float(dtype)) return lanes == 1 ? "ushort" : storage_type(DType::uint32, lanes / 2);
  using enum DType;
  static const std::map<DType, std::string> kNames = {
      {boolean, "uchar"}, {int8, "char"},     {int16, "short"},   {int32, "int"},
      {int64, "long"},    {uint8, "uchar"},   {uint16, "ushort"}, {uint32, "uint"},
      {uint64, "ulong"},  {float32, "float"}, {float64, "double"}};
  return kNames.at(dtype) + (lanes > 1 ? std::to_string(lanes) : "");
}

std::string literal_text(double value, DType dtype) {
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

std::string component(const std::string& vector, int lane, int lanes) {
  return lanes == 1 ? vector : fmt::format("{}.s{:x}", vector, lane);
}

std::string Code::function(std::string_view name) const {
  return function_name(name, compute_capability_);
}

void Code::append(const std::string& line) {
  text_.append(2 * scopes_.size(), ' ');
  text_ += line + '\n';
}

std::string Code::value(const std::string& type, const std::string& expression) {
  const std::string key = type + " " + expression;
  for (const auto& scope : scopes_) {
    if (const auto known = scope.find(key); known != scope.end()) return known->second;
  }
  const std::string name = fmt::format("v{}", next_name_++);
  line("const {} {} = {};", type, name, expression);
  return scopes_.back()[key] = name;
}

Index Code::variable(const std::string& name, const std::string& expression, int64_t extent) {
  if (extent > 1) line("const int {} = {};", name, expression);
  return Index::variable(name, extent);
}

Index Code::variable(const std::string& name, const Index& index) {
  return index.terms().empty() ? index : variable(name, expression(index), index.max() + 1);
}

std::string Code::expression(const Index& index) {
  std::string text;
  const auto add = [&](int64_t factor, const std::string& magnitude) {
    text += text.empty() ? (factor < 0 ? "-" : "") : (factor < 0 ? " - " : " + ");
    text += magnitude;
  };
  for (const auto& [factor, atom] : index.terms()) {
    std::string name = atom->text;
    if (atom->kind != Atom::Kind::variable) {
      // Unsigned division by a constant is a multiplication and a shift.
      name =
          value("int", fmt::format("(uint)({}) {} {}u", expression(atom->dividend),
                                   atom->kind == Atom::Kind::quotient ? '/' : '%', atom->divisor));
    }
    add(factor, std::abs(factor) == 1 ? name : fmt::format("{} * {}", name, std::abs(factor)));
  }
  if (index.constant() != 0 || text.empty()) {
    add(index.constant(), std::to_string(std::abs(index.constant())));
  }
  return text;
}

std::string Code::address(const std::string& pointer, const Index& index) {
  Index varying = index.substitute(unrolled_counters_);
  varying = varying - varying.constant();
  std::string text = pointer;
  for (const Index& part : {varying, index - varying}) {
    if (part != 0) text += fmt::format(" + ({})", expression(part));
  }
  return text;
}

std::string Code::condition(const Bounds& bounds) {
  std::vector<std::string> tests;
  for (const auto& [index, extent] : bounds) {
    tests.push_back(fmt::format("(uint)({}) < {}u", expression(index), extent));
  }
  if (tests.size() == 1) return value("int", tests[0]);
  // Without short circuits there are no branches.
  return value("int", "(" + join(tests, ") & (") + ")");
}

}  // namespace anygpu::opencl
