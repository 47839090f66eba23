// Trains one weight w whose loss is 2 * w, so that every report of the loss shows the weight.
#include <cmath>

#include <gtest/gtest.h>

#include "fixtures.h"
#include "support/test_device.h"

namespace anygpu::caffe {
namespace {

constexpr auto kNet = R"(net_param {
  layer { type: "DummyData" top: "x" dummy_data_param { shape { dim: [1, 1] } data_filler { value: 2 } } }
  layer { name: "w" type: "InnerProduct" bottom: "x" top: "y" loss_weight: 1
          inner_product_param { num_output: 1 bias_term: false weight_filler { value: 1 } } } }
  snapshot_after_train: false
)";

Listener run(const std::string& options, Listener listener = {}) {
  train(Solver::from_text(kNet + options, "solver.prototxt"), testing::test_device(), {}, listener);
  return listener;
}

// The weight after each of two steps.
Floats weights(const std::string& options) {
  const Listener heard = run("lr_policy: 'fixed' base_lr: 0.1 max_iter: 2 display: 1 " + options);
  return {heard.losses.at(1).loss / 2, heard.final_loss.value_or(NAN) / 2};
}

// The learning rate of each of four steps.
Floats rates(const std::string& options) {
  Floats result;
  for (const LossReport& report : run("base_lr: 2 max_iter: 4 display: 1 " + options).losses) {
    result.push_back(report.learning_rate);
  }
  return result;
}

TEST(Solver, UpdateRules) {
  const auto root = [](float x) { return std::sqrt(x); };
  expect_near(weights("momentum: 0.5"), {0.8F, 0.5F});
  expect_near(weights("type: 'Nesterov' momentum: 0.5"), {0.7F, 0.35F});
  expect_near(weights("solver_type: ADAGRAD"), {0.9F, 0.9F - 0.2F / root(8)});
  expect_near(weights("type: 'RMSProp' rms_decay: 0.75"), {0.8F, 0.8F - 0.2F / root(1.75)});
  expect_near(weights("type: 'AdaDelta' momentum: 0.5 delta: 2"),
              {1 - 0.1F * root(2), 1 - 0.1F * root(2) - 0.2F * root(0.6F)});
  expect_near(weights("type: 'Adam' momentum: 0.9"), {0.9F, 0.8F});
}

TEST(Solver, Regularization) {
  expect_near(weights("weight_decay: 1"), {0.7F, 0.43F});
  expect_near(weights("weight_decay: 1 regularization_type: 'L1'"), {0.7F, 0.4F});
}

TEST(Solver, ClippingSeesTheSumOverIterSize) {
  expect_near(weights("iter_size: 3"), {0.8F, 0.6F});
  expect_near(weights("clip_gradients: 3"), {0.8F, 0.6F});
  expect_near(weights("clip_gradients: 3 iter_size: 3"), {0.9F, 0.8F});
}

TEST(Solver, AverageLossIsOverTheLatestIterations) {
  expect_near(weights("average_loss: 2"), {0.9F, 0.7F});
  expect_near(weights("average_loss: 50"), {0.9F, 0.8F});
}

TEST(Solver, LearningRatePolicies) {
  expect_near(rates("lr_policy: 'fixed'"), {2, 2, 2, 2});
  expect_near(rates("lr_policy: 'step' gamma: 0.5 stepsize: 2"), {2, 2, 1, 1});
  expect_near(rates("lr_policy: 'multistep' gamma: 0.5 stepvalue: [1, 3]"), {2, 1, 1, 0.5});
  expect_near(rates("lr_policy: 'exp' gamma: 0.5"), {2, 1, 0.5, 0.25});
  expect_near(rates("lr_policy: 'inv' gamma: 1 power: 2"), {2, 0.5, 2 / 9.F, 0.125});
  expect_near(rates("lr_policy: 'poly' power: 2"), {2, 1.125, 0.5, 0.125});
  expect_near(rates("lr_policy: 'sigmoid' gamma: -1.0986123 stepsize: 1"), {1.5, 1, 0.5, 0.2F});
}

TEST(Solver, TestNetsSeeTheTrainedWeights) {
  const std::string options =
      "lr_policy: 'fixed' base_lr: 0.1 max_iter: 4 test_interval: 2 test_iter: [3, 1] ";
  const Listener heard = run(options + "test_compute_loss: true");
  ASSERT_EQ(heard.tests.size(), 6);
  const TestReport& last = heard.tests[5];
  EXPECT_EQ(last.iteration, 4);
  EXPECT_EQ(last.net, 1);
  EXPECT_NEAR(last.loss.value_or(0), 0.4, 1e-5);
  EXPECT_EQ(heard.tests[2].outputs.at(0).name, "y");
  expect_near(heard.tests[2].outputs.at(0).values, {1.2F});
  EXPECT_EQ(run(options + "test_initialization: false").tests.at(0).iteration, 2);
}

TEST(Solver, TheLossIsReportedOnlyWhenWanted) {
  Listener asking;
  asking.when = 2;
  asking.request.loss = true;
  const Listener heard = run("lr_policy: 'fixed' base_lr: 0.1 max_iter: 5 iter_size: 3", asking);
  EXPECT_EQ(heard.start.images_per_iteration, 3);
  ASSERT_EQ(heard.losses.size(), 1);
  EXPECT_EQ(heard.losses[0].iteration, 2);
  EXPECT_NEAR(heard.losses[0].loss, 1.2, 1e-5);
}

TEST(Solver, ErrorsNameTheLine) {
  const auto expect_refused = [](const std::string& options, const std::string& part) {
    expect_error([&] { run(options); }, "solver.prototxt:6: " + part);
  };
  expect_refused("lr_policy: 'cosine'", "lr_policy must be fixed, step");
  expect_refused("lr_policy: 'step'", "lr_policy \"step\" needs a stepsize");
  expect_refused("lr_policy: 'fixed' type: 'Lion'", "unknown solver type \"Lion\"");
  expect_refused("lr_policy: 'fixed' type: 'AdaGrad' momentum: 0.9", "momentum cannot be used");
  expect_refused("iter_size: 0", "iter_size must be at least 1");
  expect_refused("test_net_param { layer { name: 'l' typo: 1 } }", "layer \"l\": Message type");
  expect_error([] { Solver::from_text("name: 'LeNet'", "s"); }, "This looks like a net");
  expect_error([] { Solver::from_text("net: 'absent'", "s"); }, "s:1: cannot read \"absent\"");
  expect_error([] { Solver::from_text("", "s"); }, "exactly one of net");
}

}  // namespace
}  // namespace anygpu::caffe
