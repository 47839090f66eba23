#include "compiler/ir/index.h"

#include <algorithm>
#include <numeric>

#include <fmt/core.h>

#include "support/hash.h"
#include "support/integers.h"

namespace anygpu {

struct Index::Division {
  Index multiples;
  Index rest;
};

Index::Index(Atom atom) : constant_(0) {
  terms_.push_back({1, std::make_shared<const Atom>(std::move(atom))});
}

Index Index::variable(const std::string& name, int64_t extent) {
  if (extent <= 1) return 0;
  return Index(Atom{Atom::Kind::variable, name, extent - 1});
}

Index Index::operator+(const Index& other) const {
  Index sum = *this;
  sum.add(other, 1);
  return sum;
}

Index Index::operator-(const Index& other) const {
  Index difference = *this;
  difference.add(other, -1);
  return difference;
}

void Index::add(const Index& other, int64_t factor) {
  constant_ += other.constant_ * factor;
  for (const Term& term : other.terms_) add(term.atom, term.factor * factor);
}

void Index::add(const std::shared_ptr<const Atom>& atom, int64_t factor) {
  int order = 1;
  Term* place = std::find_if(terms_.begin(), terms_.end(), [&](const Term& mine) {
    order = mine.atom == atom ? 0 : mine.atom->text.compare(atom->text);
    return order >= 0;
  });
  if (order == 0) {
    place->factor += factor;
    if (place->factor == 0) terms_.erase(place);
  } else {
    terms_.insert(place, {factor, atom});
  }
}

bool Index::operator==(const Index& other) const {
  return constant_ == other.constant_ &&
         std::ranges::equal(terms_, other.terms_, [](const Term& mine, const Term& theirs) {
           return mine.factor == theirs.factor &&
                  (mine.atom == theirs.atom || mine.atom->text == theirs.atom->text);
         });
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
  if (divisor == 1) return *this;
  if (terms_.empty()) return floor_div(constant_, divisor);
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
  return multiples +
         Index(Atom{Atom::Kind::quotient, "(" + rest.text() + ")/" + std::to_string(divisor),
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
  return Index(Atom{Atom::Kind::remainder, "(" + rest.text() + ")%" + std::to_string(divisor),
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
      if (bound == bindings.end()) {
        result.add(atom, factor);
      } else {
        result.add(bound->second, factor);
      }
    } else {
      const Index dividend = atom->dividend.substitute(bindings);
      const bool divides = atom->kind == Atom::Kind::quotient;
      result.add(divides ? dividend / atom->divisor : dividend % atom->divisor, factor);
    }
  }
  return result;
}

Index Index::recombined() const {
  for (const auto& [factor, low] : terms_) {
    if (low->kind != Atom::Kind::remainder) continue;
    for (const auto& [high_factor, high] : terms_) {
      if (high_factor != factor * low->divisor) continue;
      const Index quotient = low->dividend / low->divisor;
      const bool whole =
          quotient.lone_atom() != nullptr && quotient.lone_atom()->text == high->text;
      if (whole || (high->kind == Atom::Kind::remainder && high->dividend == quotient)) {
        const Index joined = whole ? low->dividend : low->dividend % (low->divisor * high->divisor);
        Index result = *this;
        result.add(low, -factor);
        result.add(high, -high_factor);
        result.add(joined, factor);
        // The simplifier may split the joined remainder again.
        if (result == *this) continue;
        return result.recombined();
      }
    }
  }
  return *this;
}

bool Index::is_multiple_of(int64_t divisor) const {
  return constant_ % divisor == 0 &&
         std::ranges::all_of(terms_, [&](const Term& term) { return term.factor % divisor == 0; });
}

int64_t Index::min() const {
  int64_t least = constant_;
  for (const Term& term : terms_) least += std::min<int64_t>(term.factor * term.atom->max, 0);
  return least;
}

int64_t Index::max() const {
  int64_t most = constant_;
  for (const Term& term : terms_) most += std::max<int64_t>(term.factor * term.atom->max, 0);
  return most;
}

std::string Index::text() const {
  std::string text;
  for (const auto& [factor, atom] : terms_) {
    if (!text.empty()) text += " + ";
    text += atom->text;
    if (factor != 1) text.append("*").append(std::to_string(factor));
  }
  if (text.empty()) return std::to_string(constant_);
  if (constant_ != 0) text.append(" + ").append(std::to_string(constant_));
  return text;
}

uint64_t Index::hash() const {
  uint64_t hash = constant_;
  for (const auto& [factor, atom] : terms_)
    hash = hash_combine(hash_combine(hash, atom->hash), factor);
  return hash;
}

void add_bound(Bounds& bounds, const Index& index, int64_t extent) {
  if (index.min() >= 0 && index.max() < extent) return;
  int64_t factor = extent;
  for (const Index::Term& term : index.terms()) factor = std::gcd(factor, term.factor);
  const Bound bound = factor > 1 ? Bound{index / factor, extent / factor} : Bound{index, extent};
  const auto implies = [&](const Bound& known) {
    return known.extent <= bound.extent && known.index == bound.index;
  };
  if (std::none_of(bounds.begin(), bounds.end(), implies)) bounds.push_back(bound);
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

uint64_t hash_of(const Bounds& bounds) {
  uint64_t hash = 0;
  for (const auto& [index, extent] : bounds)
    hash = hash_combine(hash_combine(hash, index.hash()), extent);
  return hash;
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

Coordinates reshaped(const Coordinates& coordinates, const Shape& from, const Shape& to) {
  Coordinates result(to.size());
  size_t source = 0;
  for (size_t first = 0; first < to.size();) {
    // The shortest runs of axes that hold the same elements on both sides.
    Shape run = {to[first]};
    Index position = 0;
    for (int64_t elements = 1; elements != element_count(run);) {
      if (elements < element_count(run)) {
        elements *= from[source];
        if (from[source] > 1) position = position * from[source] + coordinates[source];
        ++source;
      } else {
        run.push_back(to[first + run.size()]);
      }
    }
    for (const Index& coordinate : unflatten(position.recombined(), run))
      result[first++] = coordinate;
  }
  return result;
}

}  // namespace anygpu
