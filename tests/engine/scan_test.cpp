#include "graph/scan.h"

#include "autodiff/gradients.h"
#include "compiler/compile.h"
#include "engine/cases.h"
#include "engine/poses.h"
#include "ops/nn.h"
#include "runtime/devices.h"

namespace anygpu::testing {
namespace {

// The same as scan(), with a copy of the step for each step.
Scanned unrolled(const ScanStep& step, const Values& initial, const Values& sequences,
                 const ScanOptions& options) {
  const int64_t steps = sequences[0].extent(0);
  Scanned result{initial, {}};
  for (int64_t done = 0; done < steps; ++done) {
    Values slices = sequences;
    for (Value& one : slices) {
      one = reshape(narrow(one, 0, options.reverse ? steps - 1 - done : done, 1),
                    {one.shape().begin() + 1, one.shape().end()});
    }
    const Scanned now = step(result.carries, slices);
    result.carries = now.carries;
    result.outputs.resize(now.outputs.size());
    for (size_t i = 0; i < now.outputs.size(); ++i) {
      Value& stack = result.outputs[i];
      const Value row = align_at(now.outputs[i], 1, now.outputs[i].rank() + 1);
      stack = !stack ? row : concat(options.reverse ? Values{row, stack} : Values{stack, row}, 0);
    }
  }
  return result;
}

// A random program over square matrices, whose loops are made by `scanner`.
class RandomLoops {
 public:
  RandomLoops(uint32_t seed, decltype(scan)* scanner) : seed_(seed), scanner_(scanner) {}

  Value loss(const Values& inputs) const {
    Random random(seed_);
    Values known = inputs;
    add_loop(known, random, 2);
    extend(known, random, 2, 2);
    return total(sin(known.back()) * known[known.size() - 2] + known[inputs.size()]);
  }

 private:
  void extend(Values& known, Random& random, int count, int depth) const {
    for (int i = 0; i < count; ++i) {
      const Value a = random.integer(0, 1) == 0 ? known.back() : random.pick(known);
      const Value b = random.pick(known);
      const Values choices = {sin(a + b),          a * cos(b),
                              tanh(matmul(a, b)),  matrix_transpose(a),
                              a - mean(b, {0}),    softmax(a, 1),
                              zeros_like(a) + 0.5, tanh(matmul(a, matrix_transpose(b)))};
      known.push_back(random.pick(choices));
      if (depth > 0 && random.integer(0, 3) == 0) add_loop(known, random, depth);
    }
  }

  void add_loop(Values& known, Random& random, int depth) const {
    const int64_t steps = random.integer(1, 3);
    const Value times = iota({steps, 1, 1}, 0, DType::float32) + 1;
    Values initial(random.integer(0, 3));
    for (Value& carry : initial) carry = random.pick(known);
    Values sequences(random.integer(1, 2));
    for (Value& sequence : sequences) sequence = sin(random.pick(known) * times);

    const auto step_seed = static_cast<uint32_t>(random.integer(0, 1 << 30));
    const auto step = [&](Values carries, const Values& slices) -> Scanned {
      Random own(step_seed);
      Values inner = {own.pick(known), own.pick(known)};
      inner.insert(inner.end(), slices.begin(), slices.end());
      inner.insert(inner.end(), carries.begin(), carries.end());
      extend(inner, own, 4, depth - 1);
      for (Value& carry : carries) carry = own.integer(0, 1) == 0 ? inner.back() : own.pick(inner);
      return {carries, {own.pick(inner), inner.back()}};
    };
    const Scanned result =
        scanner_(step, initial, sequences, {.reverse = random.integer(0, 1) == 0});
    for (const Value& stack : result.outputs) {
      known.push_back(reshape(mean(stack / times, {0}), known[0].shape()));
    }
    known.insert(known.end(), result.carries.begin(), result.carries.end());
  }

  uint32_t seed_;
  decltype(scan)* scanner_;
};

// A loss, its gradients, and the gradients of those.
Values with_two_derivatives(const Value& loss, const Values& inputs) {
  Values all = gradients(loss, inputs);
  const Values second = vjp(all, inputs, inputs);
  all.insert(all.end(), second.begin(), second.end());
  all.push_back(loss);
  return all;
}

class RandomScan : public ::testing::TestWithParam<uint32_t> {};

TEST_P(RandomScan, AgreesWithItsUnrolledForm) {
  Random random(GetParam());
  Contents contents;
  const int64_t side = random.pick(Shape{1, 3, 8});
  Values inputs(3);
  for (Value& x : inputs) x = draw_input(floats({side, side}, -0.5, 0.5), random, contents);
  const Values looped = with_two_derivatives(RandomLoops(GetParam(), scan).loss(inputs), inputs);
  const Values flat = with_two_derivatives(RandomLoops(GetParam(), unrolled).loss(inputs), inputs);
  Contents known = contents;
  evaluate(looped, known);
  evaluate(flat, known);
  for (size_t i = 0; i < flat.size(); ++i) {
    EXPECT_TRUE(agrees(known[looped[i]], known[flat[i]], 1e-10)) << "result " << i;
  }
  expect_device_agrees(posed_device(), contents, looped, {{inputs[0], inputs[0] - looped[0]}},
                       Precision::fp32, 1e-3);
}

INSTANTIATE_TEST_SUITE_P(Scans, RandomScan, ::testing::Range(0U, 24U));

// One training step of a recurrent layer.
struct Recurrent {
  explicit Recurrent(int64_t steps, Precision precision = Precision::fp32)
      : sequence(input("x", {{steps, 8, 16}})) {
    const auto step = [&](const Values& state, const Values& slice) -> Scanned {
      const Value next = tanh(matmul(state[0], weights) + slice[0]);
      return {{next, state[1] + exp(next)}, {next}};
    };
    const Value zeros = full({8, 16}, 0);
    const Value loss = total(scan(step, {zeros, zeros}, {sequence}).outputs[0] * sequence);
    updated = weights - gradients(loss, {weights})[0];
    plan = compile({{weights, updated}, {sequence, {}}}, open_device(find_device("cpu"))->target(),
                   precision);
  }

  Value weights = input("w", {{16, 16}});
  Value sequence;
  Value updated;
  Plan plan;
};

TEST(Scan, GraphAndPlanDoNotGrowWithTheSteps) {
  const Recurrent few(500);
  const Recurrent many(50000);
  EXPECT_EQ(topological_order({few.updated}).size(), topological_order({many.updated}).size());
  EXPECT_EQ(few.plan.stages.size(), many.plan.stages.size());
  ASSERT_EQ(many.plan.repetitions.size(), 2);
  for (const auto& [first, end, steps, guard] : many.plan.repetitions) {
    EXPECT_EQ(steps, 50000);
    EXPECT_LE(end - first, 2) << describe(many.plan);
  }
  EXPECT_NE(describe_graph({many.updated}).find("50000 steps in reverse"), std::string::npos);
}

TEST(Scan, MultipliesItsInputsAndSumsItsBiasOutsideTheLoop) {
  const Values weights = {input("w", {{24, 16}}), input("u", {{16, 16}}), input("b", {{16}})};
  const Value sequence = input("x", {{50, 32, 24}});
  const auto step = [&](const Values& state, const Values& slice) -> Scanned {
    return {{tanh(matmul(slice[0], weights[0]) + matmul(state[0], weights[1]) + weights[2])}, {}};
  };
  const Value loss = total(scan(step, {full({32, 16}, 0)}, {sequence}).carries[0]);
  std::vector<Port> ports = {{sequence, {}}};
  const Values grads = gradients(loss, weights);
  for (size_t i = 0; i < weights.size(); ++i) ports.push_back({weights[i], weights[i] - grads[i]});
  const Plan plan = compile(ports, open_device(find_device("cpu"))->target());
  ASSERT_EQ(plan.repetitions.size(), 2);
  for (const auto& [first, end, steps, guard] : plan.repetitions) {
    EXPECT_LE(end - first, 2) << describe(plan);
  }
}

TEST(Scan, NarrowsItsWeightsBeforeTheLoop) {
  const Recurrent layer(10, Precision::bf16);
  const LoopSchedule loops(layer.plan.repetitions);
  size_t number = 0;
  for (const Stage& stage : layer.plan.stages) {
    for (const Kernel& kernel : stage) {
      EXPECT_TRUE(loops.visits(number++) == 1 || kernel.elements < layer.weights.size())
          << describe(layer.plan);
    }
  }
}

TEST(Scan, RunsAgainFromTheStartAndCountsEveryLaunch) {
  const auto device = posed_device();
  Arena arena(device);
  const Tensor sum = arena.allocate("sum", {{}});
  const auto step = [](const Values& c, const Values& x) { return Scanned{{c[0] + x[0]}, {}}; };
  const Value result = scan(step, {sum.value()}, {iota({100}, 0, DType::float32)}).carries[0];
  BoundGraph program(device, {{sum, result}}, {});
  program.run();
  program.run();
  EXPECT_EQ(sum.read()[0], 2 * 4950);
  EXPECT_GE(program.launch_count(), 100);
  EXPECT_LE(program.profile().size(), 4);
}

TEST(Scan, ACapturedConstantHasAGradient) {
  const Value constant = full({}, 3);
  const auto step = [&](const Values& c, const Values&) { return Scanned{{c[0] * constant}, {}}; };
  const Value power = scan(step, {full({}, 1)}, {}, {.steps = 4}).carries[0];
  EXPECT_EQ(evaluated(gradients(power, {constant})[0]), Array{4 * 27});
}

TEST(Scan, ExplainsWhatDoesNotFit) {
  const Value x = input("x", {{3, 2}});
  const auto last = [](const Values&, const Values& slices) { return Scanned{slices, {}}; };
  EXPECT_TRUE(fails_with([&] { scan(last, {x}, {x}); }, {"carry 0", "[3, 2]", "float32[2]"}));
  EXPECT_TRUE(fails_with([&] { scan(last, {}, {x}); }, {"takes 0 carries, and gives 1"}));
  EXPECT_TRUE(fails_with([&] { scan(last, {}, {x}, {.steps = 4}); }, {"does not have 4 steps"}));
  EXPECT_TRUE(fails_with([&] { scan(last, {}, {total(x)}); }, {"is a scalar"}));
  EXPECT_TRUE(fails_with([&] { scan(last, {}, {}); }, {"a number of steps"}));
}

}  // namespace
}  // namespace anygpu::testing
