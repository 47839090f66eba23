// Updates in place, where the new content of one tensor depends on the old content of another.
#include "autodiff/gradients.h"
#include "compiler/compile.h"
#include "engine/cases.h"
#include "engine/poses.h"
#include "ops/arrays.h"
#include "ops/scattering.h"

namespace anygpu::testing {
namespace {

Value row_of(const Value& matrix, int64_t row) {
  return narrow(matrix, 0, row, 1);
}

Value with_row(const Value& matrix, int64_t row, const Value& values) {
  const Value start = full({}, static_cast<double>(row), DType::int32);
  return update_slice(matrix, values, {start, zeros_like(start)});
}

class InPlace : public ::testing::Test {
 protected:
  Value drawn(const Shape& shape) { return draw_input(floats(shape), random_, inputs_); }

  void check(const std::vector<Update>& updates, const Values& outputs = {}) {
    expect_device_agrees(posed_device(), inputs_, outputs, updates);
  }

  Random random_{2};
  Contents inputs_;
  const Value a_ = drawn({36, 36});
  const Value b_ = drawn({36, 36});
  const Value c_ = drawn({36, 36});
};

TEST_F(InPlace, KeepsATensorThatIsAssignedToItself) {
  check({{a_, a_}, {b_, reshape(reshape(b_, {1296}), {36, 36})}});
}

TEST_F(InPlace, Swaps) {
  check({{a_, b_}, {b_, a_}});
}

TEST_F(InPlace, Rotates) {
  check({{a_, b_ + 1}, {b_, matrix_transpose(c_)}, {c_, a_}});
}

TEST_F(InPlace, ReadsItsOwnTranspose) {
  check({{a_, matrix_transpose(a_)}, {b_, b_ + matrix_transpose(b_)}});
}

TEST_F(InPlace, ShiftsItsOwnContent) {
  check({{a_, concat({narrow(a_, 0, 1, 35), narrow(b_, 0, 0, 1)}, 0)}});
}

TEST_F(InPlace, BroadcastsAPartOfItself) {
  check({{a_, a_ - narrow(a_, 0, 0, 1)}, {b_, b_ - mean(b_, {1})}});
}

TEST_F(InPlace, MultipliesItself) {
  check({{a_, matmul(a_, b_)}, {c_, c_ + matmul(b_, c_)}});
}

TEST_F(InPlace, LetsOtherResultsSeeTheOldContent) {
  check({{a_, a_ * 2}}, {a_, sum(a_, {0}), matmul(matmul(b_, a_ * 2), a_)});
}

TEST_F(InPlace, StoresOneValueInSeveralTensors) {
  const Value shared = exp(a_) + b_;
  check({{a_, shared}, {b_, shared}}, {shared, reshape(shared, {1296})});
}

TEST_F(InPlace, OverwritesATensorThatIsStillNeeded) {
  check({{a_, full({36, 36}, 3)}, {b_, b_ * total(matmul(a_, c_))}});
}

TEST_F(InPlace, ScattersWithoutACopy) {
  const Value first = with_row(a_, 3, row_of(a_, 5) * 2);
  const Value flat = reshape(first, {18, 72});
  const Value second = reshape(with_row(flat, 9, row_of(flat, 1)), {36, 36});
  check({{a_, second}}, {sum(a_, {0}), sum(first, {1})});

  const Plan plan = compile({{a_, second}}, posed_device()->target());
  for (const Stage& stage : plan.stages) {
    for (const Kernel& kernel : stage) {
      EXPECT_TRUE(std::holds_alternative<ScatterWork>(kernel.work) || kernel.elements <= 72);
    }
  }
}

TEST_F(InPlace, CopiesABaseThatIsNeededAfterItsScatter) {
  const Value base = matmul(b_, c_);
  check({{a_, with_row(a_, 1, row_of(b_, 0))}},
        {with_row(a_, 1, row_of(b_, 0)) - a_, with_row(base, 2, row_of(c_, 0)),
         matmul(with_row(base, 4, row_of(c_, 1)), base)});
}

TEST_F(InPlace, RandomChainsOfScatters) {
  for (int trial = 0; trial < 6; ++trial) {
    Values all = {a_, b_};
    const auto recent = [&] { return all[all.size() - 1 - random_.integer(0, 1)]; };
    for (int step = 0; step < 6; ++step) {
      const Value row = row_of(random_.pick(all), random_.integer(0, 3));
      all.push_back(random_.integer(0, 3) == 0
                        ? recent() + random_.pick(all)
                        : with_row(recent(), random_.integer(0, 3), row + 1));
    }
    check({{a_, all.back()}, {b_, random_.pick(all)}}, {sum(random_.pick(all), {0})});
  }
}

TEST_F(InPlace, TakesAStepWithMomentum) {
  const Values weights = {a_, drawn({36}), drawn({36, 5}), drawn({5})};
  const Value scores = matmul(tanh(matmul(b_, weights[0]) + weights[1]), weights[2]) + weights[3];
  const Value loss = total(scores * scores) / 36;
  const Values grads = gradients(loss, weights);
  const Value rate = drawn({});
  std::vector<Update> updates;
  for (size_t i = 0; i < weights.size(); ++i) {
    const Value history = drawn(weights[i].shape());
    const Value step = history * 0.9 + rate * (grads[i] + weights[i] * 0.01);
    updates.insert(updates.end(), {{history, step}, {weights[i], weights[i] - step}});
  }
  check(updates, {loss});
}

TEST_F(InPlace, UpdatesMoreTensorsThanAKernelHasArguments) {
  std::vector<Update> updates;
  for (int i = 0; i < 70; ++i) {
    const Value weights = drawn({3 + i % 2});
    updates.push_back({weights, weights - drawn(weights.shape())});
  }
  check(updates);
}

}  // namespace
}  // namespace anygpu::testing
