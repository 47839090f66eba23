// ANYGPU_DEBUG, on an OpenCL device and on the cpu device.
#include <cmath>

#include "backends/cpu/cpu_device.h"
#include "drivers/rig.h"
#include "os/variables.h"
#include "support/error.h"

namespace anygpu::testing {
namespace {

void debugging(const std::string& words, const std::function<void(Rig&)>& test) {
  with_driver("", [&](Rig& rig) {
    os::set_variable("ANYGPU_DEBUG", words);
    Rig host(cpu::open_device(cpu::device_info()));
    test(rig);
    test(host);
  });
}

template <typename Make>
Value in_layer(const std::string& name, const Make& make) {
  const OriginScope origin(name);
  return make();
}

TEST(Debugging, PrintsEachStageOnRequest) {
  for (const auto& [word, line] : {std::pair{"graph", "%1 = exp(%0) : float32[5]  # top"},
                                   {"plan", "exp: 5 elements; $1 -> $0  # top"},
                                   {"kernels", "// kernel exp"},
                                   {"start", ") planned 1 stages"}}) {
    debugging(word, [wanted = line](Rig& rig) {
      ::testing::internal::CaptureStderr();
      rig.load(
          [](const Draw& draw) { return Values{in_layer("top", [&] { return exp(draw({5})); })}; });
      EXPECT_TRUE(has_all(::testing::internal::GetCapturedStderr(), {wanted}));
    });
  }
}

TEST(Debugging, NamesTheOpThatMadeTheNanThatMatters) {
  debugging("nan", [](Rig& rig) {
    const auto workload = [](const Draw& draw) {
      const Value x = draw({4, 8});
      const Value masked = in_layer("masked", [&] { return where(less(0, x), log(x), 0); });
      const Value root = in_layer("root", [&] { return sqrt(masked); });
      return Values{in_layer("later", [&] { return sum(matrix_transpose(root) * 2, {0}); })};
    };
    EXPECT_TRUE(has_all(rig.error_of(workload),
                        {"sqrt (float32[4, 8]) of layer \"root\"", "finite numbers"}));
  });
}

std::string error_of_run(BoundGraph& program) {
  try {
    program.run();
  } catch (const Error& error) {
    return error.what();
  }
  return "none";
}

TEST(Debugging, StopsBeforeANanIsStored) {
  debugging("nan", [](Rig& rig) {
    const Tensor x = Arena(rig.device()).allocate("x", {{1}});
    BoundGraph program(rig.device(), {{x, exp(x.value()) - exp(x.value() * 0.5) + 200}}, {});
    EXPECT_EQ(error_of_run(program), "none");
    EXPECT_TRUE(has_all(error_of_run(program), {"subtract", "given an infinity"}));
    EXPECT_EQ(x.read()[0], 200);
    x.write(std::vector<float>{NAN});
    EXPECT_TRUE(has_all(error_of_run(program), {"in the input \"x\""}));
  });
}

TEST(Debugging, SeesANanThatOnlyThePrecisionCauses) {
  debugging("nan", [](Rig& rig) {
    Arena arena(rig.device());
    const Tensor x = arena.allocate("x", {{2, 2}});
    const Tensor y = arena.allocate("y", {{2, 2}});
    x.write(std::vector<float>{1, 0, 0, 1});
    const auto error_in = [&](Precision precision) {
      BoundGraph program(rig.device(), {{y, matmul(x.value() * 1e5, x.value())}}, {x}, {},
                         precision);
      return error_of_run(program);
    };
    EXPECT_EQ(error_in(Precision::bf16), "none");
    EXPECT_TRUE(has_all(error_in(Precision::fp16), {"matmul", "given an infinity"}));
  });
}

TEST(Debugging, RefusesAnUnknownWord) {
  debugging("plan,nans", [](Rig& rig) {
    const std::string error = rig.error_of([](const Draw& draw) { return Values{draw({1})}; });
    EXPECT_TRUE(has_all(error, {"ANYGPU_DEBUG", "\"nans\"", "graph, plan"}));
  });
}

}  // namespace
}  // namespace anygpu::testing
