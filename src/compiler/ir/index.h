#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "graph/types.h"
#include "support/small_vector.h"

namespace anygpu {

struct Atom;

// A quasi-affine index expression: a constant plus multiples of atoms, which are variables,
// quotients or remainders. It simplifies itself by range analysis, so a chain of views costs
// nothing.
class Index {
 public:
  struct Term {
    int64_t factor;
    std::shared_ptr<const Atom> atom;
  };
  using Terms = SmallVector<Term, 3>;
  using Bindings = std::map<std::string, Index>;

  Index(int64_t constant = 0) : constant_(constant) {}  // NOLINT(google-explicit-constructor)

  // Takes the values [0, extent).
  static Index variable(const std::string& name, int64_t extent);

  Index operator+(const Index& other) const;
  Index operator-(const Index& other) const;
  Index operator*(int64_t factor) const;

  // Both round down, and take a positive divisor.
  Index operator/(int64_t divisor) const;
  Index operator%(int64_t divisor) const;

  bool operator==(const Index& other) const;

  // Replaces the variables that are bound.
  Index substitute(const Bindings& bindings) const;

  // Joins x / n * n + x % n back into x.
  Index recombined() const;

  bool is_multiple_of(int64_t divisor) const;
  int64_t min() const;
  int64_t max() const;

  const Terms& terms() const { return terms_; }
  int64_t constant() const { return constant_; }

  // Both are equal for equal expressions.
  std::string text() const;
  uint64_t hash() const;

 private:
  explicit Index(Atom atom);

  // Both add `factor` times their first argument. The factor must not be 0.
  void add(const Index& other, int64_t factor);
  void add(const std::shared_ptr<const Atom>& atom, int64_t factor);

  // The atom that this index consists of, or null.
  const Atom* lone_atom() const;

  // this == multiples * divisor + rest, and the minimum of rest is in [0, divisor).
  struct Division;
  Division divided_by(int64_t divisor) const;

  // The largest factor f of `divisor` such that this index splits into a multiple of f and a rest
  // in [0, f).
  int64_t clean_factor(int64_t divisor) const;

  Terms terms_;  // ordered by their atoms' text
  int64_t constant_;
};

struct Atom {
  enum class Kind : uint8_t { variable, quotient, remainder };

  Kind kind;
  std::string text;     // a variable's name
  int64_t max;          // the minimum is 0
  Index dividend = {};  // never negative
  int64_t divisor = 1;
  uint64_t hash = std::hash<std::string>()(text);
};

// Holds when 0 <= index < extent.
struct Bound {
  Index index;
  int64_t extent;

  bool operator==(const Bound&) const = default;
};
using Bounds = std::vector<Bound>;

// Adds the bound unless it always holds or is there already. It is divided by its largest common
// factor, so that the lanes of a vector get the same bound.
void add_bound(Bounds& bounds, const Index& index, int64_t extent);
Bounds substitute(const Bounds& bounds, const Index::Bindings& bindings);
std::string text_of(const Bounds& bounds);
uint64_t hash_of(const Bounds& bounds);

using Coordinates = std::vector<Index>;

// These convert between a row-major index and coordinates.
Index flatten(const Coordinates& coordinates, const Shape& shape);
Coordinates unflatten(const Index& position, const Shape& shape);

// The coordinates of the same element in another shape. An axis that both shapes have keeps its
// coordinate, even one that reaches into padding. Flattening and unflattening would lose that.
Coordinates reshaped(const Coordinates& coordinates, const Shape& from, const Shape& to);

}  // namespace anygpu
