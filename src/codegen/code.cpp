#include "codegen/code.h"

#include <cstdlib>

#include "support/text.h"

namespace anygpu::codegen {

std::string Code::call(std::string_view function, const Lanes& arguments) const {
  return fmt::format("{}({})", dialect_.function(function, compute_capability_),
                     join(arguments, ", "));
}

void Code::statement(const std::string& text) {
  text_.append(2 * scopes_.size(), ' ');
  text_ += text + '\n';
}

std::string Code::value(const std::string& type, const std::string& expression) {
  const std::string key = type + " " + expression;
  for (const auto& scope : scopes_) {
    if (const auto known = scope.find(key); known != scope.end()) return known->second;
  }
  const std::string name = fmt::format("v{}", next_name_++);
  constant(type, name, expression);
  return scopes_.back()[key] = name;
}

Index Code::variable(const std::string& name, const std::string& expression, int64_t extent) {
  if (extent > 1) constant("int", name, expression);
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
      const std::string dividend =
          dialect_.convert(DType::uint32, "(" + expression(atom->dividend) + ")");
      name =
          value("int", fmt::format("{} {} {}u", dividend,
                                   atom->kind == Atom::Kind::quotient ? '/' : '%', atom->divisor));
    }
    add(factor, std::abs(factor) == 1 ? name : fmt::format("{} * {}", name, std::abs(factor)));
  }
  if (index.constant() != 0 || text.empty()) {
    add(index.constant(), std::to_string(std::abs(index.constant())));
  }
  return text;
}

Location Code::locate(const View& view, const Index& index) {
  Index varying = index.substitute(unrolled_counters_);
  varying = varying - varying.constant();
  Location location{view, {}};
  for (const Index& part : {varying, index - varying}) {
    if (part != 0) location.offsets.push_back(expression(part));
  }
  return location;
}

std::string Code::in_range(const std::string& operand, int64_t extent) const {
  return fmt::format("{} < {}u", dialect_.convert(DType::uint32, operand), extent);
}

std::string Code::condition(const Bounds& bounds) {
  Lanes tests;
  for (const auto& [index, extent] : bounds) {
    tests.push_back(in_range("(" + expression(index) + ")", extent));
  }
  return value(dialect_.condition_type(), tests.size() == 1 ? tests[0] : dialect_.all_of(tests));
}

}  // namespace anygpu::codegen
