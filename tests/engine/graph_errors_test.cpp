// A mistake is reported by the call that makes it, with the operation and the shapes.
#include "autodiff/gradients.h"
#include "engine/harness.h"
#include "ops/arrays.h"

namespace anygpu::testing {
namespace {

#define EXPECT_REFUSED(call, ...) EXPECT_TRUE(fails_with([&] { call; }, {__VA_ARGS__}))

class GraphErrors : public ::testing::Test {
 protected:
  const Value x_ = input("x", {{2, 3}});
  const Value labels_ = input("labels", {{2, 3}, DType::int32});
  const Value images_ = input("images", {{1, 4, 2}});
};

TEST_F(GraphErrors, Maps) {
  EXPECT_REFUSED(x_ + matrix_transpose(x_), "add", "[2, 3]", "[3, 2]");
  EXPECT_REFUSED(x_ * labels_, "multiply", "float32", "int32");
  EXPECT_REFUSED(exp(labels_), "exp", "int32");
  EXPECT_REFUSED(where(x_, x_, x_), "select", "not bool");
}

TEST_F(GraphErrors, Views) {
  EXPECT_REFUSED(reshape(x_, {5}), "reshape", "[2, 3]", "[5]");
  EXPECT_REFUSED(transpose(x_, {0, 0}), "transpose", "twice");
  EXPECT_REFUSED(broadcast_to(x_, {3}), "broadcast", "[2, 3]");
  EXPECT_REFUSED(narrow(x_, 1, 2, 2), "slice", "[2, 3]");
  EXPECT_REFUSED(pad(x_, {0, 1}, {1, 1}, {2, 3}, 0), "pad", "[2, 3]");
  EXPECT_REFUSED(concat({x_, images_}, 0), "concat", "[1, 4, 2]");
  EXPECT_REFUSED(gather(x_, x_, 0), "gather", "int32");
  EXPECT_REFUSED(sum(x_, {2}), "reduce", "no axis 2");
}

TEST_F(GraphErrors, Products) {
  EXPECT_REFUSED(matmul(x_, x_), "matmul", "[2, 3]");
  EXPECT_REFUSED(convolution(images_, full({3, 5, 1}, 1), {{3}}), "convolution", "[3, 5, 1]");
  EXPECT_REFUSED(convolution(images_, full({5, 2, 1}, 1), {{5}}), "spans 5", "axis of 4");
  EXPECT_REFUSED(sliding_windows(x_, {0}, {{1, 0}}, 0), "windows", "positive");
}

TEST_F(GraphErrors, Sizes) {
  EXPECT_REFUSED(full({2, -1}, 0), "negative");
  EXPECT_REFUSED(full({1 << 20, 1 << 20}, 0), "too large");
}

TEST_F(GraphErrors, Gradients) {
  EXPECT_REFUSED(gradients(x_, {x_}), "loss", "[2, 3]");
  EXPECT_REFUSED(gradients(total(x_), {labels_}), "int32", "not a float");
}

}  // namespace
}  // namespace anygpu::testing
