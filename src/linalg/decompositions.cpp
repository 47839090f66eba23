#include "linalg/decompositions.h"

#include <algorithm>
#include <cmath>

#include "autodiff/branches.h"
#include "graph/call.h"
#include "linalg/dense.h"
#include "linalg/gradients.h"
#include "ops/arrays.h"
#include "support/error.h"

namespace anygpu {
namespace {

using Memory = std::vector<std::span<std::byte>>;
using Routine = dense::Matrices (*)(const dense::Matrices&);

Shape batch_of(const Value& x) {
  return {x.shape().begin(), x.shape().end() - 2};
}

// `memory` holds the arguments, whose matrices have the dimensions in `shapes`, and then the
// results.
template <typename Real>
void run_batch(Routine routine, const dense::Matrices& shapes, int64_t count,
               const Memory& memory) {
  const auto part = [&](size_t parameter, int64_t item) {
    const size_t size = memory[parameter].size() / sizeof(Real) / count;
    return std::span(reinterpret_cast<Real*>(memory[parameter].data()) + item * size, size);
  };
  for (int64_t item = 0; item < count; ++item) {
    dense::Matrices arguments = shapes;
    bool is_finite = true;
    for (size_t i = 0; i < arguments.size(); ++i) {
      arguments[i].elements.assign(part(i, item).begin(), part(i, item).end());
      is_finite &= std::ranges::all_of(part(i, item), [](Real x) { return std::isfinite(x); });
    }
    const dense::Matrices results = is_finite ? routine(arguments) : dense::Matrices();
    for (size_t i = 0; i + arguments.size() < memory.size(); ++i) {
      const std::span<Real> target = part(arguments.size() + i, item);
      if (is_finite) {
        std::ranges::copy(results[i].elements, target.begin());
      } else {
        std::ranges::fill(target, NAN);
      }
    }
  }
}

// A result's shape without the batch. For an empty argument, a matrix result is the identity and
// any other is filled with `empty`.
struct Factor {
  Shape shape;
  double empty = 1;
};

Values on_host(const std::string& name, Routine routine, const Values& arguments,
               const std::vector<Factor>& factors) {
  const DType dtype = arguments[0].dtype();
  const Shape batch = batch_of(arguments[0]);
  Callee callee{name, {}};
  dense::Matrices shapes;
  for (const Value& argument : arguments) {
    callee.parameters.push_back({Callee::Role::read, argument.type()});
    shapes.push_back({argument.extent(-2), argument.extent(-1)});
  }
  Values trivial;
  for (const Factor& factor : factors) {
    const Shape shape = concatenated(batch, factor.shape);
    callee.parameters.push_back({Callee::Role::write, {shape, dtype}});
    const bool is_matrix = factor.shape.size() == 2;
    trivial.push_back(is_matrix ? cast(on_diagonal(shape), dtype)
                                : full(shape, factor.empty, dtype));
  }
  if (arguments.back().size() == 0) return trivial;
  callee.on_host = [=](const Memory& memory) {
    const auto run = dtype == DType::float64 ? run_batch<double> : run_batch<float>;
    run(routine, shapes, element_count(batch), memory);
  };
  return call(std::move(callee), arguments);
}

// The rule reads results that are differentiable themselves, so it gives derivatives of any order.
Values with_rule(const Values& results, const Values& arguments, DecompositionRule rule) {
  return with_joint_gradient(results, arguments, [=](const Values& gradients) {
    return rule(arguments, with_rule(results, arguments, rule), gradients);
  });
}

int64_t side_of(std::string_view name, const Value& x) {
  if (x.extent(-1) != x.extent(-2)) {
    fail<LinAlgError>("{}: the matrices of {} are not square", name, x.shape());
  }
  return x.extent(-1);
}

Values determinants(const Value& x) {
  side_of("det", x);
  return on_host("det", dense::determinant, {x}, {{}, {}, {{}, 0}});
}

}  // namespace

Value cholesky(const Value& x) {
  const int64_t n = side_of("cholesky", x);
  return with_rule(on_host("cholesky", dense::cholesky, {x}, {{{n, n}}}), {x}, cholesky_rule)[0];
}

Values eigh(const Value& x) {
  const int64_t n = side_of("eigh", x);
  return with_rule(on_host("eigh", dense::eigh, {x}, {{{n}}, {{n, n}}}), {x}, eigh_rule);
}

Value solve(const Value& a, const Value& b) {
  const int64_t n = side_of("solve", a);
  if (b.extent(-2) != n) fail("solve: {} and {} differ in their rows", a.shape(), b.shape());
  const Values solution = on_host("solve", dense::solve, {a, b}, {{{n, b.extent(-1)}}});
  return with_rule(solution, {a, b}, solve_rule)[0];
}

Value inverse_matrix(const Value& x) {
  side_of("inv", x);
  return solve(x, cast(on_diagonal(x.shape()), x.dtype()));
}

Value determinant(const Value& x) {
  return with_rule({determinants(x)[0]}, {x}, determinant_rule)[0];
}

Values log_determinant(const Value& x) {
  const Values all = determinants(x);
  return {stop_gradient(all[1]), with_rule({all[2]}, {x}, log_determinant_rule)[0]};
}

Values qr(const Value& x, bool complete) {
  const int64_t m = x.extent(-2);
  const int64_t n = x.extent(-1);
  if (complete && m > n) {
    return on_host("the complete qr", dense::complete_qr, {x}, {{{m, m}}, {{m, n}}});
  }
  const int64_t k = std::min(m, n);
  return with_rule(on_host("qr", dense::reduced_qr, {x}, {{{m, k}}, {{k, n}}}), {x}, qr_rule);
}

Values svd(const Value& x, bool complete) {
  const int64_t m = x.extent(-2);
  const int64_t n = x.extent(-1);
  const int64_t k = std::min(m, n);
  if (complete && m != n) {
    return on_host("svd with full_matrices", dense::complete_svd, {x}, {{{m, m}}, {{k}}, {{n, n}}});
  }
  const Values factors = on_host("svd", dense::reduced_svd, {x}, {{{m, k}}, {{k}}, {{k, n}}});
  return with_rule(factors, {x}, svd_rule);
}

}  // namespace anygpu
