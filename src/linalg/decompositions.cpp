#include "linalg/decompositions.h"

#include <algorithm>
#include <cmath>

#include "autodiff/branches.h"
#include "graph/call.h"
#include "graph/complex.h"
#include "linalg/dense.h"
#include "linalg/gradients.h"
#include "ops/arrays.h"
#include "support/error.h"

namespace anygpu {
namespace {

using Memory = std::vector<std::span<std::byte>>;
using dense::Routine;

Shape batch_of(const Value& x) {
  return {x.shape().begin(), x.shape().end() - 2};
}

// `memory` holds the arguments, which have the given shapes, and then the results. They are stored
// as `Element` and computed as `Scalar`.
template <typename Element, typename Scalar>
void run_batch(Routine routine, const std::vector<Shape>& shapes, int64_t count,
               const Memory& memory) {
  const auto part = [&](size_t parameter, int64_t item) {
    const size_t size = memory[parameter].size() / sizeof(Element) / count;
    return std::span(reinterpret_cast<Element*>(memory[parameter].data()) + item * size, size);
  };
  for (int64_t item = 0; item < count; ++item) {
    dense::Matrices<Scalar> arguments;
    bool is_finite = true;
    for (size_t i = 0; i < shapes.size(); ++i) {
      const std::span<Element> given = part(i, item);
      arguments.push_back({shapes[i][0], shapes[i][1], {given.begin(), given.end()}});
      is_finite &= std::ranges::all_of(given, [](Element x) {
        return std::isfinite(std::real(x)) && std::isfinite(std::imag(x));
      });
    }
    const auto results = is_finite ? dense::run(routine, arguments) : dense::Matrices<Scalar>();
    for (size_t i = 0; i + arguments.size() < memory.size(); ++i) {
      const std::span<Element> target = part(arguments.size() + i, item);
      if (is_finite) {
        std::ranges::transform(results[i].elements, target.begin(),
                               [](Scalar x) { return static_cast<Element>(x); });
      } else {
        std::ranges::fill(target, Element(1) * Element(NAN));  // in both parts of a complex one
      }
    }
  }
}

auto batch_runner_for(DType dtype) {
  using Complex = std::complex<double>;
  if (dtype == DType::complex128) return &run_batch<Complex, Complex>;
  if (dtype == DType::complex64) return &run_batch<std::complex<float>, Complex>;
  return dtype == DType::float64 ? &run_batch<double, double> : &run_batch<float, double>;
}

// A result's shape without the batch. For an empty argument, a matrix result is the identity and
// any other is filled with `empty`.
struct Factor {
  Shape shape;
  double empty = 1;
  bool is_real = false;  // also for a complex argument
};

Values on_host(const std::string& name, Routine routine, const Values& arguments,
               const std::vector<Factor>& factors) {
  const DType dtype = arguments[0].dtype();
  const Shape batch = batch_of(arguments[0]);
  Callee callee{name, {}};
  const Values reals = with_pairs(arguments);
  std::vector<Shape> shapes;
  for (size_t i = 0; i < arguments.size(); ++i) {
    callee.parameters.push_back({Callee::Role::read, reals[i].type()});
    shapes.push_back({arguments[i].extent(-2), arguments[i].extent(-1)});
  }
  Values results;  // those of an empty argument, at first
  for (const Factor& factor : factors) {
    const Shape shape = concatenated(batch, factor.shape);
    const bool is_matrix = factor.shape.size() == 2;
    results.push_back(is_matrix ? cast(on_diagonal(shape), dtype)
                                : full(shape, factor.empty, dtype));
    callee.parameters.push_back({Callee::Role::write, as_pairs(results.back()).type()});
  }
  if (arguments.back().size() > 0) {
    callee.on_host = [=](const Memory& memory) {
      batch_runner_for(dtype)(routine, shapes, element_count(batch), memory);
    };
    results = without_pairs(call(std::move(callee), reals), results);
  }
  for (size_t i = 0; i < factors.size(); ++i) {
    if (factors[i].is_real) results[i] = real_part(results[i]);
  }
  return results;
}

Factor real_vector(int64_t size) {
  return {.shape = {size}, .is_real = true};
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
  return on_host("det", Routine::determinant, {x}, {{}, {}, {{}, 0, true}});
}

}  // namespace

Value cholesky(const Value& x) {
  const int64_t n = side_of("cholesky", x);
  return with_rule(on_host("cholesky", Routine::cholesky, {x}, {{{n, n}}}), {x}, cholesky_rule)[0];
}

Values eigh(const Value& x) {
  const int64_t n = side_of("eigh", x);
  return with_rule(on_host("eigh", Routine::eigh, {x}, {real_vector(n), {{n, n}}}), {x}, eigh_rule);
}

Value solve(const Value& a, const Value& b) {
  const int64_t n = side_of("solve", a);
  if (b.extent(-2) != n) fail("solve: {} and {} differ in their rows", a.shape(), b.shape());
  const Values solution = on_host("solve", Routine::solve, {a, b}, {{{n, b.extent(-1)}}});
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
  if (is_complex(x.dtype())) return with_rule({all[1], all[2]}, {x}, complex_log_determinant_rule);
  return {stop_gradient(all[1]), with_rule({all[2]}, {x}, log_determinant_rule)[0]};
}

Values qr(const Value& x, bool complete) {
  const int64_t m = x.extent(-2);
  const int64_t n = x.extent(-1);
  if (complete && m > n) {
    return on_host("the complete qr", Routine::complete_qr, {x}, {{{m, m}}, {{m, n}}});
  }
  const int64_t k = std::min(m, n);
  return with_rule(on_host("qr", Routine::reduced_qr, {x}, {{{m, k}}, {{k, n}}}), {x}, qr_rule);
}

Values svd(const Value& x, bool complete) {
  const int64_t m = x.extent(-2);
  const int64_t n = x.extent(-1);
  const int64_t k = std::min(m, n);
  if (complete && m != n) {
    return on_host("svd with full_matrices", Routine::complete_svd, {x},
                   {{{m, m}}, real_vector(k), {{n, n}}});
  }
  const Values factors =
      on_host("svd", Routine::reduced_svd, {x}, {{{m, k}}, real_vector(k), {{k, n}}});
  return with_rule(factors, {x}, svd_rule);
}

}  // namespace anygpu
