#include "arrays/core/bounds.h"

#include <algorithm>

#include "arrays/core/captures.h"

namespace ag {
namespace {

namespace op = anygpu::op;
using anygpu::ScalarOp;

// Enough for the usual arithmetic on indices. A long search would cost more than a check does.
constexpr int kMaxVisits = 32;

// Beyond this, doubles do not hold every integer.
constexpr double kLargestExact = 0x1p53;

Bounds exactly(double value) {
  return {value, value, true};
}

Bounds loosened(Bounds bounds) {
  bounds.are_reached = false;
  return bounds;
}

Bounds around(std::initializer_list<double> values) {
  return {std::min(values), std::max(values)};
}

class BoundsFinder {
 public:
  Bounds of(const Value& x) {
    const Bounds limits{lowest_of(x.dtype()), highest_of(x.dtype())};
    if (is_inexact(x.dtype()) || ++visits_ > kMaxVisits) return limits;
    const std::optional<Bounds> found = find(x);
    const bool wraps = !found || found->least < std::max(limits.least, -kLargestExact) ||
                       found->most > std::min(limits.most, kLargestExact);
    return wraps ? limits : *found;
  }

 private:
  std::optional<Bounds> find(const Value& x) {
    if (x.is<op::Input>()) return Captures::may_change(x) ? std::nullopt : of_leaf(x);
    if (const auto* fill = x.as<op::Fill>()) return exactly(fill->value);
    if (const auto* iota = x.as<op::Iota>()) {
      return Bounds{0, static_cast<double>(x.extent(iota->axis) - 1), true};
    }
    if (const auto* map = x.as<op::Map>()) return of_map(map->op, x.inputs());
    if (x.is<op::Reshape, op::Transpose, op::Broadcast, op::Flip>()) return of(x.input(0));
    if (x.is<op::Slice, op::Gather>()) return loosened(of(x.input(0)));
    return std::nullopt;
  }

  static std::optional<Bounds> of_leaf(const Value& x) {
    if (const auto* stored = content_of<Stored>(x); stored != nullptr && stored->extremes) {
      return Bounds{stored->extremes->first, stored->extremes->second, true};
    }
    const auto* scalar = content_of<HostScalar>(x);
    if (scalar == nullptr) return std::nullopt;
    if (x.dtype() == DType::int32) return exactly(scalar->as<int32_t>());
    if (x.dtype() == DType::int64) return exactly(static_cast<double>(scalar->as<int64_t>()));
    return std::nullopt;
  }

  std::optional<Bounds> of_map(ScalarOp op, const Values& x) {
    if (op == ScalarOp::cast) return of(x[0]);
    if (x.size() < 2) return std::nullopt;
    const Bounds a = of(x[x.size() - 2]);
    const Bounds b = of(x.back());
    switch (op) {
      case ScalarOp::add:
        return Bounds{a.least + b.least, a.most + b.most, a.are_reached && b.least == b.most};
      case ScalarOp::subtract:
        return Bounds{a.least - b.most, a.most - b.least};
      case ScalarOp::multiply:
        return around({a.least * b.least, a.least * b.most, a.most * b.least, a.most * b.most});
      case ScalarOp::maximum:
        return Bounds{std::max(a.least, b.least), std::max(a.most, b.most)};
      case ScalarOp::minimum:
        return Bounds{std::min(a.least, b.least), std::min(a.most, b.most)};
      case ScalarOp::select:
        return around({a.least, a.most, b.least, b.most});
      default:
        return std::nullopt;
    }
  }

  using DType = anygpu::DType;
  int visits_ = 0;
};

}  // namespace

Bounds bounds_of(const Value& x) {
  return BoundsFinder().of(x);
}

}  // namespace ag
