// The table of cases checks the values of stencils. This checks that the compiler finds them.
#include "autodiff/gradients.h"
#include "backends/cpu/cpu_device.h"
#include "compiler/compile.h"
#include "engine/harness.h"
#include "graph/operators.h"
#include "ops/arrays.h"
#include "ops/nn.h"

namespace anygpu::testing {
namespace {

using KernelNames = std::multiset<std::string>;

KernelNames stencils_with_gradients(const Value& result, const Values& inputs) {
  std::vector<Port> ports = map_to_vector(inputs, [](const Value& x) { return Port{x, {}}; });
  for (const Value& output : concatenated({result}, vjp({result}, {result * result}, inputs))) {
    ports.push_back({{}, output});
  }
  const Plan plan = compile(ports, cpu::open_device(cpu::device_info())->target());
  KernelNames names;
  for (const Kernel* kernel : plan.kernels()) {
    if (std::holds_alternative<StencilWork>(kernel->work)) names.insert(kernel->name);
  }
  return names;
}

TEST(Stencils, ServePoolingInBothLayouts) {
  const Value images = input("images", {{2, 9, 9, 8}});
  const std::vector<Window> windows(2, {3, 2, 1, 1});
  for (const auto& [x, axes] :
       {std::pair(images, Axes{1, 2}), std::pair(move_axis(images, -1, 1), Axes{2, 3})}) {
    EXPECT_EQ(stencils_with_gradients(max_pool(x, axes, windows).maxima, {images}),
              (KernelNames{"max_pool", "argmax_pool", "max_pool_gradient"}));
    EXPECT_EQ(stencils_with_gradients(average_pool(x, axes, windows, true), {images}),
              (KernelNames{"sum_pool", "sum_pool"}));
  }
}

TEST(Stencils, ServeDepthwiseConvolutionsInEveryDirection) {
  const Values x = {input("images", {{2, 9, 9, 8}}), input("filters", {{3, 3, 1, 8}})};
  EXPECT_EQ(stencils_with_gradients(convolution(x[0], x[1], {{3, 2}, {3}}, 8), x),
            (KernelNames{"depthwise", "depthwise", "depthwise_gradient"}));
}

}  // namespace
}  // namespace anygpu::testing
