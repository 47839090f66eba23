// The part of Code that differs between specialized and generic kernels.
#include <algorithm>
#include <bit>
#include <cmath>

#include "codegen/code.h"

namespace anygpu::codegen {
namespace {

// A smaller offset is nearly always a window's, and the same for every shape.
constexpr int64_t kLargestFixedOffset = 3;

// The range of an index whose range does not matter.
constexpr int64_t kAnyIndex = int64_t{1} << 31;

}  // namespace

std::string Code::size(const std::string& name, int64_t value) {
  if (!is_generic()) return std::to_string(value);
  const auto [place, is_new] = size_numbers_.try_emplace({name, value}, sizes_.size());
  if (is_new) sizes_.push_back(static_cast<uint32_t>(value));
  return "size" + std::to_string(place->second);
}

// A driver's compiler rewrites arithmetic with the simplest numbers, in ways that change how it
// rounds. So those stay literals in both forms.
std::string Code::number(double value, DType dtype) {
  const double magnitude = std::fabs(value);
  const bool is_simple = magnitude == 0 || magnitude == 1 || magnitude == 2;
  if (!is_generic() || is_simple || !(magnitude <= INT32_MAX) || dtype == DType::float64) {
    return dialect_.literal(value, dtype);
  }
  if (!is_float(dtype)) return dialect_.convert(dtype, size("integer", std::llround(value)));
  const std::string bits = size("float", std::bit_cast<uint32_t>(static_cast<float>(value)));
  return dialect_.scalar_op(ScalarOp::bitcast, DType::float32, {bits});
}

Index Code::bind(const Index& index, const Index::Bindings& bindings, int multiple) {
  if (!is_generic()) return index.substitute(bindings);
  const std::string text = generic_expression(index, bindings);
  if (multiple == 1) return named(text, std::min(index.max() + 1, kAnyIndex));
  return named(fmt::format("({}) / {}", text, multiple), index.max() / multiple + 1) * multiple;
}

Bounds Code::bind(const Bounds& bounds, const Index::Bindings& bindings) {
  if (!is_generic()) return substitute(bounds, bindings);
  return map_to_vector(bounds, [&](const Bound& bound) {
    const std::string index = generic_expression(bound.index, bindings);
    return generic_bound(index, size((bound.index - bound.index.constant()).text(), bound.extent));
  });
}

void Code::require(Bounds& bounds, const Index& index, const std::string& name, int64_t extent) {
  if (!is_generic()) return add_bound(bounds, index, extent);
  bounds.push_back(generic_bound(expression(index), size(name, extent)));
}

Index Code::within(Bounds& bounds, const Index& index, const std::string& name, int64_t extent,
                   int lanes) {
  require(bounds, index / lanes, name, extent / lanes);
  if (!is_generic() && index.max() < extent) return index;
  return named(expression(index / lanes), extent / lanes) * lanes;
}

Index Code::clamped(const Index& index, const std::string& name, int64_t extent, int lanes) {
  if (!is_generic() && index.max() < extent) return index;
  const std::string last = size("last " + name, extent / lanes - 1);
  return named(fmt::format("min({}, {})", expression(index / lanes), last), extent / lanes) * lanes;
}

Coordinates Code::group_coordinates(const Lanes& names, const Shape& grid) {
  Coordinates at = unflatten(Index::variable("group", element_count(grid)), grid);
  std::string rest = "group";
  for (size_t axis = grid.size(); axis-- > 0;) {
    if (!is_generic()) {
      at[axis] = variable(names[axis], at[axis]);
      continue;
    }
    const auto [quotient, remainder] =
        axis > 0 ? divided(rest, names[axis], grid[axis]) : std::pair(rest, rest);
    at[axis] = variable(names[axis], remainder, grid[axis]);
    rest = quotient;
  }
  return at;
}

std::string Code::generic_expression(const Index& index, const Index::Bindings& bindings) {
  // The order of the terms' texts depends on their digits.
  Index::Terms terms = index.terms();
  std::ranges::stable_sort(terms, {},
                           [](const Index::Term& term) { return -std::abs(term.factor); });
  std::string text = "0";
  for (const auto& [factor, atom] : terms) {
    std::string operand = atom->text;
    if (atom->kind != Atom::Kind::variable) {
      const auto [quotient, remainder] =
          divided(value("int", generic_expression(atom->dividend, bindings)), atom->dividend.text(),
                  atom->divisor);
      operand = atom->kind == Atom::Kind::quotient ? quotient : remainder;
    } else if (const auto bound = bindings.find(atom->text); bound != bindings.end()) {
      operand = "(" + expression(bound->second) + ")";
    }
    text.append(" + ").append(operand);
    if (factor != 1) text.append(" * ").append(size(atom->text, factor));
  }
  const int64_t offset = index.constant();
  if (offset == 0) return text;
  const bool is_fixed = std::abs(offset) <= kLargestFixedOffset;
  return text + " + " + (is_fixed ? std::to_string(offset) : size("offset", offset));
}

// Divides by a multiplication and a shift, which is exact for dividends below 2^31.
std::pair<std::string, std::string> Code::divided(const std::string& dividend,
                                                  const std::string& name, int64_t divisor) {
  const auto shift = static_cast<int>(std::bit_width(static_cast<uint64_t>(divisor - 1)));
  const int64_t multiplier = ((int64_t{1} << (31 + shift)) + divisor - 1) / divisor;
  const std::string key = fmt::format("{} over {}", name, divisor);
  const std::string quotient = value(
      "int",
      call("divide_by", {dividend, size(key + " times", multiplier), size(key + " shift", shift)}));
  return {quotient, fmt::format("({} - {} * {})", dividend, quotient, size(key, divisor))};
}

// It holds where a flag is 0, which the analysis of ranges can neither drop nor rewrite.
Bound Code::generic_bound(const std::string& index, const std::string& extent) {
  const std::string fails =
      fmt::format("{} < {} ? 0 : 1", dialect_.convert(DType::uint32, "(" + index + ")"),
                  dialect_.convert(DType::uint32, extent));
  return {named(fails, 2), 1};
}

Index Code::named(const std::string& expression, int64_t extent) {
  return Index::variable(value("int", expression), std::max<int64_t>(extent, is_generic() ? 2 : 1));
}

}  // namespace anygpu::codegen
