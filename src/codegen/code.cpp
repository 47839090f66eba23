#include "codegen/code.h"

#include <cstdlib>

#include "support/text.h"

namespace anygpu::codegen {

std::string Code::call(std::string_view function, const Lanes& arguments) const {
  return concatenate(dialect_.function(function, compute_capability_), "(", join(arguments, ", "),
                     ")");
}

void Code::statement(const std::string& text) {
  text_.append(2 * depth_, ' ');
  text_.append(text).push_back('\n');
}

std::string Code::value(const std::string& type, const std::string& expression) {
  const auto [known, is_new] = values_.try_emplace(concatenate(type, " ", expression));
  if (!is_new) return known->second;
  value_order_.push_back(&known->first);
  return known->second = snapshot(type, expression);
}

void Code::forget_values_after(size_t count) {
  for (; value_order_.size() > count; value_order_.pop_back()) {
    values_.erase(values_.find(*value_order_.back()));
  }
}

std::string Code::snapshot(const std::string& type, const std::string& expression) {
  std::string name = "v" + std::to_string(next_name_++);
  constant(type, name, expression);
  return name;
}

Index Code::variable(const std::string& name, const std::string& expression, int64_t extent) {
  if (is_generic()) extent = std::max<int64_t>(extent, 2);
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
    if (atom->kind == Atom::Kind::variable) {
      add(factor, atom->text);
    } else {
      // Unsigned division by a constant is a multiplication and a shift.
      const std::string dividend =
          dialect_.convert(DType::uint32, concatenate("(", expression(atom->dividend), ")"));
      const char* sign = atom->kind == Atom::Kind::quotient ? " / " : " % ";
      add(factor, value("int", concatenate(dividend, sign, std::to_string(atom->divisor), "u")));
    }
    if (std::abs(factor) != 1) text.append(" * ").append(std::to_string(std::abs(factor)));
  }
  if (index.constant() != 0 || text.empty()) {
    add(index.constant(), std::to_string(std::abs(index.constant())));
  }
  return text;
}

Location Code::locate(const View& view, const Index& index) {
  Index varying = index.substitute(unrolled_counters_);
  varying = varying - varying.constant();
  Location location{view, {}, varying == 0 || (index - varying).is_multiple_of(4)};
  for (const Index& part : {varying, index - varying}) {
    if (part != 0) location.offsets.push_back(expression(part));
  }
  return location;
}

std::string Code::condition(const Bounds& bounds) {
  Lanes tests;
  for (const auto& [index, extent] : bounds) {
    const std::string operand = dialect_.convert(DType::uint32, "(" + expression(index) + ")");
    tests.push_back(fmt::format("{} < {}u", operand, extent));
  }
  return value(dialect_.condition_type(), tests.size() == 1 ? tests[0] : dialect_.all_of(tests));
}

}  // namespace anygpu::codegen
