#include "autodiff/branches.h"

#include <algorithm>

#include "autodiff/backward.h"
#include "graph/complex.h"
#include "ops/arrays.h"
#include "support/error.h"

namespace anygpu {
namespace {

// Packs the float values of a list into one vector, of the widest type among them.
class Bundle {
 public:
  explicit Bundle(Values parts) : parts_(std::move(parts)) {}

  Value packed() const {
    const Values reals = with_pairs(parts_);
    const bool has_float64 = std::ranges::count(reals, DType::float64, &Value::dtype) > 0;
    const DType widest = has_float64 ? DType::float64 : DType::float32;
    Values vectors = {full({0}, 0, widest)};
    for (const Value& part : reals) {
      if (is_float(part.dtype())) vectors.push_back(cast(reshape(part, {part.size()}), widest));
    }
    return concat(vectors, 0);
  }

  // The parts that are not floats are returned unchanged.
  Values unpacked(const Value& vector) const {
    Values parts = parts_;
    int64_t start = 0;
    for (Value& part : parts) {
      if (!is_inexact(part.dtype())) continue;
      const Value like = as_pairs(part);
      const Value real =
          cast(reshape(narrow(vector, 0, start, like.size()), like.shape()), like.dtype());
      part = is_complex(part.dtype()) ? from_pairs(real) : real;
      start += like.size();
    }
    return parts;
  }

 private:
  Values parts_;
};

// only_if(), with a gradient that recomputes the branch under the same condition.
Values branch(const Value& condition, const std::function<Values()>& make,
              const Values& repeated = {}) {
  Values made;
  Values inner;
  const Branch forward = only_if(
      condition, [&] { return inner = with_pairs(made = make()); }, repeated);
  const auto backward = [=](const Values& gradients) {
    GradientSums sums;
    for (size_t i = 0; i < inner.size(); ++i) {
      if (is_float(inner[i].dtype())) sums.add(inner[i], gradients[i]);
    }
    sums.propagate(forward.nodes, forward.operands);
    return sums.of_all(forward.operands);
  };
  const Values results =
      with_joint_gradient(forward.results, forward.operands, [=](const Values& gradients) {
        return branch(
            condition, [&] { return backward(gradients); }, forward.nodes);
      });
  return without_pairs(results, made);
}

}  // namespace

Values with_joint_gradient(const Values& results, const Values& arguments,
                           std::function<Values(const Values& gradients)> rule) {
  const Bundle bundle(results);
  return bundle.unpacked(
      with_gradient(bundle.packed(), arguments,
                    [bundle, rule = std::move(rule)](const Value& gradient, const Values&) {
                      return rule(bundle.unpacked(gradient));
                    }));
}

Values cond(const Value& condition, const std::function<Values()>& if_true,
            const std::function<Values()>& if_false) {
  Values results = branch(condition, if_true);
  const Values others = branch(logical_not(condition), if_false);
  if (results.size() != others.size()) {
    fail("cond: one branch gives {} results, and the other {}", results.size(), others.size());
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].type() != others[i].type()) {
      fail("cond: result {} is {} in one branch, and {} in the other", i,
           to_string(results[i].type()), to_string(others[i].type()));
    }
    results[i] = where(reshape(condition, {}), results[i], others[i]);
  }
  return results;
}

}  // namespace anygpu
