#include "engine/cases.h"

#include <numeric>
#include <set>

#include "autodiff/gradients.h"
#include "engine/poses.h"

namespace anygpu::testing {

void PrintTo(const Case& test_case, std::ostream* stream) {
  *stream << test_case.name;
}

namespace {

Cases all_cases() {
  Cases all;
  for (const Cases& part :
       {scalar_cases(), view_cases(), reduction_cases(), product_cases(), network_cases(),
        attention_cases(), precision_cases(), scan_cases(), array_cases()}) {
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

// A case with its inputs drawn, and the gradients of a randomly weighted sum of its outputs.
struct Instance {
  explicit Instance(const Case& test_case) {
    Values inputs;
    for (const InputSpec& spec : test_case.inputs) {
      inputs.push_back(draw_input(spec, random, contents));
    }
    outputs = test_case.function(inputs);
    if (test_case.gradients == Gradients::none) return;
    for (const Value& input : inputs) {
      if (is_float(input.dtype())) targets.push_back(input);
    }
    for (const Value& output : outputs) {
      if (!is_float(output.dtype())) continue;
      weighted.push_back(output);
      weights.push_back(
          draw_input({.shape = output.shape(), .dtype = output.dtype()}, random, contents));
    }
    gradients = vjp(weighted, weights, targets);
  }

  // The weighted sum, with `target` moved by `step` times `direction`.
  double sum_after_moving(const Value& target, const Array& direction, double step) const {
    Contents known = contents;
    for (size_t i = 0; i < direction.size(); ++i) known[target][i] += step * direction[i];
    evaluate(weighted, known);
    double sum = 0;
    for (size_t i = 0; i < weighted.size(); ++i) sum += dot(known[weighted[i]], known[weights[i]]);
    return sum;
  }

  static double dot(const Array& a, const Array& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  }

  Random random{1};
  Contents contents;
  Values outputs;
  Values weighted;
  Values weights;
  Values targets;
  Values gradients;
};

class DeviceCase : public ::testing::TestWithParam<Case> {};

TEST_P(DeviceCase, AgreesWithTheReference) {
  const Instance instance(GetParam());
  Values results = instance.outputs;
  results.insert(results.end(), instance.gradients.begin(), instance.gradients.end());
  expect_device_agrees(posed_device(), instance.contents, results, {}, GetParam().precision,
                       GetParam().tolerance);
}

class GradientCase : public ::testing::TestWithParam<Case> {};

// Along a random direction, an error in any one element of a gradient shows.
TEST_P(GradientCase, MatchesFiniteDifferences) {
  constexpr double kStep = 1e-7;
  Instance instance(GetParam());
  ASSERT_FALSE(instance.targets.empty());
  for (size_t i = 0; i < instance.targets.size(); ++i) {
    const Value& target = instance.targets[i];
    const Array gradient = evaluated(instance.gradients[i], instance.contents);
    Array derivatives;
    Array differences;
    for (int trial = 0; trial < 3; ++trial) {
      Array direction(target.size());
      for (double& component : direction) component = instance.random.real(-1, 1);
      derivatives.push_back(Instance::dot(gradient, direction));
      differences.push_back((instance.sum_after_moving(target, direction, kStep) -
                             instance.sum_after_moving(target, direction, -kStep)) /
                            (2 * kStep));
    }
    EXPECT_TRUE(agrees(derivatives, differences, 1e-5)) << "float input " << i;
  }
}

Cases smooth(Cases cases) {
  std::erase_if(cases, [](const Case& each) { return each.gradients != Gradients::exact; });
  return cases;
}

INSTANTIATE_TEST_SUITE_P(, DeviceCase, ::testing::ValuesIn(all_cases()),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Large, DeviceCase, ::testing::ValuesIn(large_cases()),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Thorough, DeviceCase, ::testing::ValuesIn(thorough_precision_cases()),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Attention, DeviceCase, ::testing::ValuesIn(thorough_attention_cases()),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Stencils, DeviceCase, ::testing::ValuesIn(stencil_cases()),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Scans, DeviceCase, ::testing::ValuesIn(thorough_scan_cases()),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Scans, GradientCase, ::testing::ValuesIn(smooth(thorough_scan_cases())),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, GradientCase, ::testing::ValuesIn(smooth(all_cases())),
                         ::testing::PrintToStringParamName());

TEST(Table, UsesEveryPrimitiveAndScalarOperation) {
  std::set<size_t> primitives;
  std::set<ScalarOp> scalar_ops;
  for (const Case& test_case : all_cases()) {
    const Instance instance(test_case);
    for (const Value& node :
         topological_order(concatenated(instance.outputs, instance.gradients))) {
      primitives.insert(node.op().index());
      if (const auto* map = node.as<op::Map>()) scalar_ops.insert(map->op);
    }
  }
  // Only the compiler makes these.
  primitives.insert({Op(op::TileTransform{}).index(), Op(op::Stencil{}).index()});
  // No kernel computes these. The tests of arrays and of PyTorch cover them.
  for (const Op& op : {Op(op::Complex{}), Op(op::RealPart{}), Op(op::ImaginaryPart{}),
                       Op(op::Inlined{}), Op(op::InlinedResult{})}) {
    primitives.insert(op.index());
  }
  EXPECT_EQ(primitives.size(), std::variant_size_v<Op>);
  EXPECT_EQ(scalar_ops.size(), static_cast<size_t>(ScalarOp::philox) + 1);
}

}  // namespace
}  // namespace anygpu::testing
