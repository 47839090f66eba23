// The table of cases shows that a device agrees with the reference. These answers, worked out by
// hand, show that the reference and the composed functions mean what they should.
#include <cmath>

#include "engine/harness.h"
#include "ops/nn.h"
#include "ops/random.h"

namespace anygpu::testing {
namespace {

Value constant(const Shape& shape, const Array& elements, DType dtype = DType::float32) {
  Values parts;
  for (const double element : elements) parts.push_back(full({1}, element));
  return cast(reshape(concat(parts, 0), shape), dtype);
}

Value word(uint32_t bits) {
  return full({}, bits, DType::uint32);
}

::testing::AssertionResult is(const Value& value, const Array& expected) {
  return agrees(evaluated(value), expected, 1e-6);
}

class KnownAnswers : public ::testing::Test {
 protected:
  const Value matrix_ = constant({2, 3}, {1, 2, 3, 6, 5, 4});
  const Value row_ = constant({5}, {1, 4, 4, -2, 3});
  const RandomKey key_{word(7), word(0)};
};

TEST_F(KnownAnswers, Views) {
  EXPECT_TRUE(is(matrix_transpose(matrix_), {1, 6, 2, 5, 3, 4}));
  EXPECT_TRUE(
      is(move_axis(flat_indices({2, 2, 2}, DType::int32), 0, -1), {0, 4, 1, 5, 2, 6, 3, 7}));
  EXPECT_TRUE(is(narrow(matrix_, 1, 1, 2), {2, 3, 5, 4}));
  EXPECT_TRUE(is(slice(row_, {1}, {3}, {2}), {4, 3}));
  EXPECT_TRUE(is(pad(narrow(row_, 0, 0, 2), {1}, {2}, {5}, 9), {9, 1, 9, 4, 9}));
  EXPECT_TRUE(is(gather(matrix_, constant({2, 1}, {7, 1}, DType::int32), 1), {3, 5}));
  EXPECT_TRUE(is(matrix_ * align_at(constant({2}, {1, 0}), 0, 2), {1, 2, 3, 0, 0, 0}));
}

TEST_F(KnownAnswers, Reductions) {
  EXPECT_TRUE(is(mean(matrix_, {1}), {2, 5}));
  EXPECT_TRUE(is(max(matrix_, {0}), {6, 5, 4}));
  EXPECT_TRUE(is(total(matrix_), {21}));
  EXPECT_TRUE(is(sum_to(matrix_, {3}), {7, 7, 7}));
}

TEST_F(KnownAnswers, Products) {
  EXPECT_TRUE(is(matmul(matrix_, matrix_transpose(matrix_)), {14, 28, 28, 77}));
  // The windows hold {0, 4}, {4, -2} and {-2, 0}.
  EXPECT_TRUE(
      is(convolution(reshape(row_, {1, 5, 1}), constant({2, 1, 1}, {10, 1}), {{2, 2, 1, 1, 2}}),
         {4, 38, -20}));
  // Outputs 0 and 1 see channel 0, and outputs 2 and 3 channel 1.
  EXPECT_TRUE(
      is(convolution(constant({1, 1, 2}, {1, 10}), constant({1, 1, 4}, {1, 2, 3, 4}), {{1}}, 2),
         {1, 2, 30, 40}));
}

TEST_F(KnownAnswers, Pooling) {
  const MaxPool pool = max_pool(row_, {0}, {{2, 1, 1, 0}});
  EXPECT_TRUE(is(pool.maxima, {1, 4, 4, 4, 3}));
  EXPECT_TRUE(is(pool.winners, {1, 1, 0, 0, 1}));
  EXPECT_TRUE(is(sum_pool(row_, {0}, {{3, 2, 1, 1}}), {5, 6, 1}));
}

TEST_F(KnownAnswers, Classification) {
  const Value scores = log(matrix_);
  const Value labels = constant({2, 1}, {2, 1}, DType::int32);
  EXPECT_TRUE(is(softmax(scores, 1), {1 / 6.0, 2 / 6.0, 3 / 6.0, 6 / 15.0, 5 / 15.0, 4 / 15.0}));
  EXPECT_TRUE(is(softmax_cross_entropy(scores, labels, 1), {std::log(2), std::log(3)}));
  EXPECT_TRUE(is(in_top_k(scores, labels, 1, 1), {1, 0}));
  EXPECT_TRUE(is(in_top_k(scores, labels, 1, 2), {1, 1}));
  EXPECT_TRUE(is(leaky_relu(row_, 0.25), {1, 4, 4, -0.5, 3}));
}

TEST_F(KnownAnswers, Standardize) {
  const Standardized result = standardize(constant({2}, {1, 7}), {0}, 7);
  EXPECT_TRUE(is(result.mean, {4}));
  EXPECT_TRUE(is(result.variance, {9}));
  EXPECT_TRUE(is(result.value, {-0.75, 0.75}));
}

// The test vectors that Philox's authors publish.
TEST_F(KnownAnswers, Philox) {
  const auto philox = [](uint32_t first, uint32_t second, uint32_t key) {
    return evaluated(map(ScalarOp::philox, {word(first), word(second), word(key)}))[0];
  };
  EXPECT_EQ(philox(0, 0, 0), 0xFF1DAE59U);
  EXPECT_EQ(philox(0xFFFFFFFFU, 0xFFFFFFFFU, 0xFFFFFFFFU), 0x2C3F628BU);
  EXPECT_EQ(philox(0x243F6A88U, 0x85A308D3U, 0x13198A2EU), 0xDD7CE038U);
}

TEST_F(KnownAnswers, RandomNumbersHaveTheirMoments) {
  const auto expect_moments = [](const Value& x, double first, double second) {
    EXPECT_TRUE(
        agrees(evaluated(concat({mean(x, {0}), mean(x * x, {0})}, 0)), {first, second}, 0.02));
  };
  const Shape many = {50000};
  expect_moments(random_uniform(key_, many), 1 / 2.0, 1 / 3.0);
  expect_moments(random_normal(key_, many), 0, 1);
  expect_moments(cast(random_integers(key_, many, 3), DType::float32), 1, 5 / 3.0);
  expect_moments(dropout(full(many, 1), 0.2, key_), 1, 1.25);
  expect_moments(random_normal(key_.derive(0), many) * random_normal(key_.derive(1), many), 0, 1);
  expect_moments(random_normal(key_, many) * random_normal({key_.seed, word(1)}, many), 0, 1);
}

TEST(Comparison, NoticesEveryKindOfDifference) {
  EXPECT_TRUE(agrees({1, std::nan(""), HUGE_VAL}, {1.000001, std::nan(""), HUGE_VAL}, 1e-5));
  EXPECT_FALSE(agrees({1, 2}, {1, 2.001}, 1e-5));
  EXPECT_FALSE(agrees({std::nan("")}, {1}, 1e-5));
  EXPECT_FALSE(agrees({1}, {HUGE_VAL}, 1e-5));
  EXPECT_FALSE(agrees({1}, {1, 1}, 1e-5));
}

}  // namespace
}  // namespace anygpu::testing
