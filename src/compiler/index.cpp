#include "compiler/index.h"

#include <algorithm>
#include <numeric>

#include <fmt/core.h>

#include "support/integers.h"

namespace anygpu {

struct Index::Division {
  Index multiples;
  Index rest;
};

Index::Index(Atom atom)
    : terms_{{1, std::make_shared<const Atom>(std::move(atom))}}, constant_(0) {}

Index Index::variable(const std::string& name, int64_t extent) {
  if (extent <= 1) return 0;
  return Index(Atom{Atom::Kind::variable, name, extent - 1});
}

Index Index::operator+(const Index& other) const {
  Index sum = *this;
  sum.constant_ += other.constant_;
  for (const Term& term : other.terms_) {
    const auto place = std::find_if(sum.terms_.begin(), sum.terms_.end(), [&](const Term& mine) {
      return mine.atom->text >= term.atom->text;
    });
    if (place != sum.terms_.end() && place->atom->text == term.atom->text) {
      place->factor += term.factor;
      if (place->factor == 0) sum.terms_.erase(place);
    } else {
      sum.terms_.insert(place, term);
    }
  }
  return sum;
}

Index Index::operator*(int64_t factor) const {
  if (factor == 0) return 0;
  Index product = *this;
  product.constant_ *= factor;
  for (Term& term : product.terms_) term.factor *= factor;
  return product;
}

Index::Division Index::divided_by(int64_t divisor) const {
  Division division{0, constant_};
  for (const Term& term : terms_) {
    if (term.factor % divisor == 0) {
      division.multiples.terms_.push_back({term.factor / divisor, term.atom});
    } else {
      division.rest.terms_.push_back(term);
    }
  }
  division.multiples.constant_ = floor_div(division.rest.min(), divisor);
  division.rest.constant_ -= division.multiples.constant_ * divisor;
  return division;
}

int64_t Index::clean_factor(int64_t divisor) const {
  int64_t best = 1;
  for (const Term& first : terms_) {
    for (const Term& second : terms_) {
      const int64_t factor = std::gcd(divisor, std::gcd(first.factor, second.factor));
      if (factor > best && divided_by(factor).rest.max() < factor) best = factor;
    }
  }
  return best;
}

Index Index::operator/(int64_t divisor) const {
  const auto [multiples, rest] = divided_by(divisor);
  if (rest.max() < divisor) return multiples;
  if (const int64_t factor = rest.clean_factor(divisor); factor > 1) {
    return multiples + rest.divided_by(factor).multiples / (divisor / factor);
  }
  if (const Atom* atom = rest.lone_atom()) {
    if (atom->kind == Atom::Kind::quotient) {
      return multiples + atom->dividend / (atom->divisor * divisor);
    }
    if (atom->kind == Atom::Kind::remainder && atom->divisor % divisor == 0) {
      return multiples + atom->dividend / divisor % (atom->divisor / divisor);
    }
  }
  return multiples + Index(Atom{Atom::Kind::quotient, fmt::format("({})/{}", rest.text(), divisor),
                                rest.max() / divisor, rest, divisor});
}

Index Index::operator%(int64_t divisor) const {
  Index rest = divided_by(divisor).rest;
  if (rest.max() < divisor) return rest;
  if (const int64_t factor = rest.clean_factor(divisor); factor > 1) {
    const auto [high, low] = rest.divided_by(factor);
    return high % (divisor / factor) * factor + low;
  }
  const Atom* atom = rest.lone_atom();
  if (atom != nullptr && atom->kind == Atom::Kind::remainder && atom->divisor % divisor == 0) {
    return atom->dividend % divisor;
  }
  return Index(Atom{Atom::Kind::remainder, fmt::format("({})%{}", rest.text(), divisor),
                    divisor - 1, rest, divisor});
}

const Atom* Index::lone_atom() const {
  return constant_ == 0 && terms_.size() == 1 && terms_[0].factor == 1 ? terms_[0].atom.get()
                                                                       : nullptr;
}

Index Index::substitute(const Bindings& bindings) const {
  Index result = constant_;
  for (const auto& [factor, atom] : terms_) {
    if (atom->kind == Atom::Kind::variable) {
      const auto bound = bindings.find(atom->text);
      result = result + (bound == bindings.end() ? Index(*atom) : bound->second) * factor;
    } else {
      const Index dividend = atom->dividend.substitute(bindings);
      const bool divides = atom->kind == Atom::Kind::quotient;
      result = result + (divides ? dividend / atom->divisor : dividend % atom->divisor) * factor;
    }
  }
  return result;
}

Index Index::recombined() const {
  for (const auto& [factor, low] : terms_) {
    if (low->kind != Atom::Kind::remainder) continue;
    const Index quotient = low->dividend / low->divisor;
    for (const auto& [high_factor, high] : terms_) {
      if (high_factor != factor * low->divisor) continue;
      const bool whole = Index(*high) == quotient;
      if (whole || (high->kind == Atom::Kind::remainder && high->dividend == quotient)) {
        const Index joined = whole ? low->dividend : low->dividend % (low->divisor * high->divisor);
        Index result = *this - Index(*low) * factor - Index(*high) * high_factor + joined * factor;
        // The simplifier may split the joined remainder again.
        if (result == *this) continue;
        return result.recombined();
      }
    }
  }
  return *this;
}

bool Index::is_multiple_of(int64_t divisor) const {
  return divided_by(divisor).rest == 0;
}

int64_t Index::min() const {
  int64_t least = constant_;
  for (const Term& term : terms_) least += std::min<int64_t>(term.factor * term.atom->max, 0);
  return least;
}

int64_t Index::max() const {
  return -(*this * -1).min();
}

std::string Index::text() const {
  std::string text;
  for (const auto& [factor, atom] : terms_) {
    if (!text.empty()) text += " + ";
    text += factor == 1 ? atom->text : fmt::format("{}*{}", atom->text, factor);
  }
  if (text.empty()) return std::to_string(constant_);
  return constant_ == 0 ? text : fmt::format("{} + {}", text, constant_);
}

void add_bound(Bounds& bounds, const Index& index, int64_t extent) {
  if (index.min() >= 0 && index.max() < extent) return;
  const auto implies = [&](const Bound& known) {
    return known.extent <= extent && known.index == index;
  };
  if (std::none_of(bounds.begin(), bounds.end(), implies)) bounds.push_back({index, extent});
}

Bounds substitute(const Bounds& bounds, const Index::Bindings& bindings) {
  Bounds result;
  for (const Bound& bound : bounds)
    add_bound(result, bound.index.substitute(bindings), bound.extent);
  return result;
}

std::string text_of(const Bounds& bounds) {
  std::string text;
  for (const Bound& bound : bounds)
    text += fmt::format("[{} < {}]", bound.index.text(), bound.extent);
  return text;
}

Index flatten(const Coordinates& coordinates, const Shape& shape) {
  Index position = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    position = position * shape[axis] + coordinates[axis];
  }
  return position.recombined();
}

Coordinates unflatten(const Index& position, const Shape& shape) {
  Coordinates coordinates(shape.size());
  int64_t stride = 1;
  int64_t ahead = element_count(shape);
  for (size_t axis = shape.size(); axis-- > 0;) {
    ahead /= shape[axis];
    if (shape[axis] == 1) continue;
    coordinates[axis] = ahead == 1 ? position / stride : position / stride % shape[axis];
    stride *= shape[axis];
  }
  return coordinates;
}

}  // namespace anygpu
