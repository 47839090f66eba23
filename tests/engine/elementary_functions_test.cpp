// GLSL has few accurate functions, so its kernels bring their own. This measures their errors.
#include <cmath>
#include <limits>

#include "engine/harness.h"
#include "engine/poses.h"
#include "graph/primitives.h"

namespace anygpu::testing {
namespace {

using Exact = long double;

struct Function {
  ScalarOp op;
  double ulps;  // 0.5 is correct rounding
  Exact (*exact)(Exact, Exact);
};

#define UNARY(op, ulps)                                           \
  {                                                               \
    ScalarOp::op, ulps, [](Exact x, Exact) { return std::op(x); } \
  }
#define BINARY(op, name, ulps)                                           \
  {                                                                      \
    ScalarOp::op, ulps, [](Exact x, Exact y) { return std::name(x, y); } \
  }

// The error of a power grows with its logarithm.
const std::vector<Function> kFunctions = {
    {ScalarOp::divide, 0.501, [](Exact x, Exact y) { return x / y; }},
    {ScalarOp::round, 0, [](Exact x, Exact) { return std::nearbyint(x); }},
    {ScalarOp::rsqrt, 2, [](Exact x, Exact) { return 1 / std::sqrt(x); }},
    {ScalarOp::sigmoid, 5, [](Exact x, Exact) { return 1 / (1 + std::exp(-x)); }},
    UNARY(sqrt, 0.501),
    UNARY(floor, 0),
    UNARY(exp, 4),
    UNARY(expm1, 8),
    UNARY(log, 3),
    UNARY(log2, 3),
    UNARY(log10, 3),
    UNARY(log1p, 2),
    UNARY(sin, 4),
    UNARY(cos, 4),
    UNARY(tan, 5),
    UNARY(asin, 4),
    UNARY(acos, 4),
    UNARY(atan, 5),
    UNARY(sinh, 8),
    UNARY(cosh, 8),
    UNARY(tanh, 5),
    UNARY(asinh, 4),
    UNARY(acosh, 4),
    UNARY(atanh, 5),
    UNARY(erf, 16),
    UNARY(erfc, 16),
    BINARY(atan2, atan2, 6),
    BINARY(hypot, hypot, 4),
    BINARY(remainder, fmod, 0),
    BINARY(copysign, copysign, 0),
    BINARY(power, pow, 128)};

#undef UNARY
#undef BINARY

// All pairs of special values, then ordinary sizes, and then all sizes.
template <typename Real>
std::pair<std::vector<Real>, std::vector<Real>> operands() {
  using Limits = std::numeric_limits<Real>;
  const std::vector<Real> special = {0,
                                     -Real{0},
                                     1,
                                     -1,
                                     2,
                                     -3,
                                     0.5,
                                     55,
                                     Limits::infinity(),
                                     -Limits::infinity(),
                                     Limits::quiet_NaN()};
  std::vector<Real> xs;
  std::vector<Real> ys;
  for (const Real x : special) {
    xs.insert(xs.end(), special.size(), x);
    ys.insert(ys.end(), special.begin(), special.end());
  }
  Random random(1);
  const auto any_size = [&](double bits) {
    return static_cast<Real>(std::exp2(random.real(-bits, bits)) * (random.integer(0, 3) ? 1 : -1));
  };
  for (const double bits : {2, 7, 30, Limits::max_exponent - 3}) {
    for (int i = 0; i < 4000; ++i) {
      xs.push_back(any_size(bits));
      ys.push_back(any_size(bits));
    }
  }
  return {xs, ys};
}

// Devices may flush denormal results to zero.
template <typename Real>
double error_in_ulps(Real actual, Exact exact) {
  using Limits = std::numeric_limits<Real>;
  const auto rounded = static_cast<Real>(exact);
  if (std::isnan(rounded) || std::isnan(actual)) {
    return std::isnan(rounded) == std::isnan(actual) ? 0 : INFINITY;
  }
  if (std::signbit(actual) != std::signbit(rounded)) return INFINITY;
  if (actual == rounded || std::max(std::abs(actual), std::abs(rounded)) < 4 * Limits::min())
    return 0;
  const Exact ulp = std::ldexp(Exact{Limits::epsilon()}, std::ilogb(rounded));
  return static_cast<double>(std::abs(actual - exact) / ulp);
}

template <typename Real>
void expect_accurate(DType dtype) {
  if (!posed_info().id.starts_with("vulkan")) GTEST_SKIP() << "others have their own functions";
  const auto [xs, ys] = operands<Real>();
  Arena arena(posed_device());
  const TensorType type{{std::ssize(xs)}, dtype};
  const Tensor x = arena.allocate("x", type);
  const Tensor y = arena.allocate("y", type);
  const Tensor result = arena.allocate("result", type);
  x.write(xs);
  y.write(ys);
  for (const auto& [op, ulps, exact] : kFunctions) {
    Values arguments = {x.value(), y.value()};
    arguments.resize(row_of(op).arity);
    BoundGraph(posed_device(), {{result, map(op, arguments)}}, {x, y}).run();
    const std::vector<Real> actual = result.template read<Real>();
    std::vector<double> errors;
    errors.reserve(xs.size());
    for (size_t i = 0; i < xs.size(); ++i)
      errors.push_back(error_in_ulps(actual[i], exact(xs[i], ys[i])));
    const size_t worst = std::ranges::max_element(errors) - errors.begin();
    // A float64 power's logarithm can be eight times as large.
    const double allowed = op == ScalarOp::power && dtype == DType::float64 ? 8 * ulps : ulps;
    EXPECT_LE(errors[worst], allowed) << row_of(op).name << " of " << xs[worst] << " and "
                                      << ys[worst] << " gave " << actual[worst];
  }
}

TEST(ElementaryFunctions, AreAccurateInFloat32) {
  expect_accurate<float>(DType::float32);
}

TEST(ElementaryFunctions, AreAccurateInFloat64) {
  if (!posed_info().has_float64) GTEST_SKIP() << "the device has no float64";
  expect_accurate<double>(DType::float64);
}

}  // namespace
}  // namespace anygpu::testing
