// Quotients and roots are rounded correctly, also where the driver's own are some ulps off.
#include <cmath>

#include "codegen/opencl_c/functions.h"
#include "engine/harness.h"
#include "engine/poses.h"
#include "graph/call.h"

namespace anygpu::testing {
namespace {

constexpr int64_t kCount = 1 << 18;

void replace(std::string& text, const std::string& part, const std::string& replacement) {
  ASSERT_NE(text.find(part), std::string::npos) << part;
  text.replace(text.find(part), part.size(), replacement);
}

// The forms for a driver that cannot round correctly, with its error made as large as OpenCL
// allows.
std::string source_on_a_sloppy_driver() {
  std::string functions = codegen::opencl_c::definitions_for("exact_divide( exact_sqrt(");
  replace(functions, "1.0f / y", "SLOPPY(1.0f / y, y)");
  replace(functions, "sqrt(x)", "SLOPPY(sqrt(x), x)");
  return R"(
#undef DRIVER_ROUNDS_DIVISION
#define SLOPPY(value, noise) as_float(as_int(value) + as_int(noise) % 7 - 3)
)" + functions +
         R"(
kernel void both(global const float* a, global const float* b, global float* quotient,
                 global float* root) {
  const int i = get_global_id(0);
  quotient[i] = exact_divide(a[i], b[i]);
  root[i] = exact_sqrt(a[i]);
})";
}

bool are_same(float a, float b) {
  return (a == b && std::signbit(a) == std::signbit(b)) || (std::isnan(a) && std::isnan(b));
}

TEST(Division, IsCorrectedWhereTheDriverCannotRoundIt) {
  if (!posed_info().id.starts_with("opencl")) GTEST_SKIP() << "these functions are OpenCL C";
  const std::vector<float> special = {0.0F,  -0.0F,         1.0F,     55.0F,
                                      -3.0F, 0x1.FFFFFEp0F, INFINITY, NAN};
  std::vector<float> a;
  std::vector<float> b;
  for (const float first : special) {
    a.insert(a.end(), special.size(), first);
    b.insert(b.end(), special.begin(), special.end());
  }
  Random random(1);
  while (a.size() < kCount) {
    a.push_back(static_cast<float>(std::exp2(random.real(-120, 120))));
    b.push_back(a.back() * static_cast<float>(random.real(-60, 60)));
  }

  Arena arena(posed_device());
  const TensorType type{{kCount}};
  const Tensor dividends = arena.allocate("a", type);
  const Tensor divisors = arena.allocate("b", type);
  dividends.write(a);
  divisors.write(b);
  using enum Callee::Role;
  const Values results =
      call({.name = "both",
            .parameters = {{read, type}, {read, type}, {write, type}, {write, type}},
            .source = source_on_a_sloppy_driver(),
            .items = {kCount}},
           {dividends.value(), divisors.value()});
  BoundGraph(posed_device(), {{dividends, results[0]}, {divisors, results[1]}}, {}).run();

  const std::vector<float> quotients = dividends.read();
  const std::vector<float> roots = divisors.read();
  for (size_t i = 0; i < a.size(); ++i) {
    ASSERT_PRED2(are_same, quotients[i], a[i] / b[i]) << a[i] << " / " << b[i];
    ASSERT_PRED2(are_same, roots[i], std::sqrt(a[i])) << a[i];
  }
}

}  // namespace
}  // namespace anygpu::testing
