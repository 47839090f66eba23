// A whole training run: one program, replayed on a new batch for each step.
#include <fmt/core.h>

#include "autodiff/gradients.h"
#include "engine/cases.h"
#include "ops/nn.h"
#include "support/test_device.h"

namespace anygpu::testing {
namespace {

constexpr int64_t kBatch = 12;
constexpr int64_t kSide = 8;
constexpr int64_t kClasses = 3;
constexpr int kSteps = 25;

struct Batch {
  std::vector<float> images;
  std::vector<int32_t> labels;
};

// Noisy stripes that run across, down or aslant.
Batch draw_batch(Random& random) {
  Batch batch;
  for (int64_t image = 0; image < kBatch; ++image) {
    const int64_t label = random.integer(0, kClasses - 1);
    const int64_t phase = random.integer(0, 2);
    batch.labels.push_back(static_cast<int32_t>(label));
    for (int64_t pixel = 0; pixel < kSide * kSide; ++pixel) {
      const int64_t place = (label != 1 ? pixel / kSide : 0) + (label != 0 ? pixel % kSide : 0);
      const double stripe = (place + phase) % 3 == 0 ? 1 : -0.5;
      batch.images.push_back(static_cast<float>(stripe + random.real(-0.5, 0.5)));
    }
  }
  return batch;
}

Value convnet_loss(const Value& images, const Value& labels, const Values& weights) {
  const Value first = leaky_relu(convolution(images, weights[0], {{3}, {3}}) + weights[1], 0);
  const Value pooled = max_pool(first, {1, 2}, {{2, 2}, {2, 2}}).maxima;
  const Value second = tanh(convolution(pooled, weights[2], {{2}, {2}}));
  const Value scores = matmul(reshape(second, {kBatch, 20}), weights[3]);
  return total(softmax_cross_entropy(scores, labels, 1)) / kBatch;
}

// Gradient descent with momentum, on the device and in the reference side by side.
class Training : public ::testing::Test {
 protected:
  Training() {
    Values weights;
    for (const Shape& shape : {Shape{3, 3, 1, 6}, Shape{6}, Shape{2, 2, 6, 5}, Shape{20, 3}}) {
      weights.push_back(variable(shape, 0.3).value());
    }
    const Value loss = convnet_loss(images_, labels_, weights);
    const Values grads = gradients(loss, weights);
    for (size_t i = 0; i < weights.size(); ++i) {
      const Tensor history = variable(weights[i].shape(), 0);
      const Value step = history.value() * 0.8 + grads[i] * 0.1;
      updates_.insert(updates_.end(), {{variables_[i], weights[i] - step}, {history, step}});
    }
    updates_.push_back({variable({}, 0), loss});
    program_.emplace(test_device(), updates_, variables_, std::vector{images_, labels_});
  }

  // Returns the loss on the device.
  float step() {
    const Batch batch = draw_batch(random_);
    program_->stage(images_, std::as_bytes(std::span(batch.images)));
    program_->stage(labels_, std::as_bytes(std::span(batch.labels)));
    program_->run();

    Contents known = expected_;
    known[images_].assign(batch.images.begin(), batch.images.end());
    known[labels_].assign(batch.labels.begin(), batch.labels.end());
    for (const auto& [tensor, value] : updates_) {
      evaluate({value}, known);
      expected_[tensor.value()] = known.at(value);
    }
    return variables_.back().read()[0];
  }

  std::vector<Tensor> variables_;  // the weights, their histories, and the loss
  Contents expected_;

 private:
  Tensor variable(const Shape& shape, double spread) {
    Tensor tensor = arena_.allocate(fmt::format("v{}", variables_.size()), {shape, DType::float32});
    std::vector<float> content(tensor.value().size());
    for (float& element : content) element = static_cast<float>(random_.real(-spread, spread));
    tensor.write(content);
    expected_[tensor.value()].assign(content.begin(), content.end());
    variables_.push_back(tensor);
    return tensor;
  }

  Random random_{5};
  Arena arena_{test_device()};
  const Feed images_{op::Input{"images"}, {}, {{kBatch, kSide, kSide, 1}, DType::float32}};
  const Feed labels_{op::Input{"labels"}, {}, {{kBatch, 1}, DType::int32}};
  std::vector<Assignment> updates_;
  std::optional<BoundGraph> program_;
};

TEST_F(Training, LearnsWhatTheReferenceLearns) {
  const float first_loss = step();
  float last_loss = first_loss;
  for (int i = 1; i < kSteps; ++i) last_loss = step();
  EXPECT_GT(first_loss, 0.8);
  EXPECT_LT(last_loss, 0.1);
  for (size_t i = 0; i < variables_.size(); ++i) {
    const std::vector<float> actual = variables_[i].read();
    EXPECT_TRUE(agrees({actual.begin(), actual.end()}, expected_.at(variables_[i].value()), 2e-4))
        << "variable " << i;
  }
}

}  // namespace
}  // namespace anygpu::testing
