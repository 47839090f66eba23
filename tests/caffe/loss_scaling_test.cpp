// Trains one weight w in fp16. The loss is 2 * w times a loss weight, which sets the size of the
// gradient that is stored in 16 bits.
#include <gtest/gtest.h>

#include "caffe/io/blobs.h"
#include "caffe/io/proto_files.h"
#include "caffe/schema/net.pb.h"
#include "fixtures.h"
#include "support/error.h"
#include "support/test_device.h"

namespace anygpu::caffe {
namespace {

class LossScaling : public ::testing::Test {
 protected:
  // Returns the weight after each step.
  Floats run(double loss_weight, const std::string& settings) {
    const std::string solver = fmt::format(R"(net_param {{
      layer {{ type: "DummyData" top: "x"
               dummy_data_param {{ shape {{ dim: [1, 1] }} data_filler {{ value: 2 }} }} }}
      layer {{ name: "w" type: "InnerProduct" bottom: "x" top: "y" loss_weight: {}
               inner_product_param {{ num_output: 1 bias_term: false weight_filler {{ value: 1 }} }} }} }}
      lr_policy: "fixed" display: 1 snapshot: 1 snapshot_prefix: "{}" {})",
                                           loss_weight, scratch_ / "w", settings);
    heard_ = {};
    train(Solver::from_text(solver, "solver"), testing::test_device(), options_, heard_);
    Floats weights;
    for (const LossReport& report : heard_.losses) {
      proto::NetParameter model;
      read_binary(file(report.iteration + 1, "caffemodel"), "a model", model);
      weights.push_back(values_of(model.layer(1).blobs(0), {1, 1})[0]);
    }
    return weights;
  }

  Floats scales() const {
    Floats result;
    for (const LossReport& report : heard_.losses) result.push_back(report.loss_scale.value_or(0));
    return result;
  }

  void resume_from(int iteration, const std::function<void(proto::SolverState&)>& change) {
    proto::SolverState state;
    read_binary(file(iteration, "solverstate"), "a state", state);
    change(state);
    options_.snapshot = scratch_.write("changed", state.SerializeAsString());
  }

  std::string file(int iteration, const char* kind) const {
    return scratch_ / fmt::format("w_iter_{}.{}", iteration, kind);
  }

  void SetUp() override { options_.precision = Precision::fp16; }

  Scratch scratch_;
  TrainingOptions options_;
  Listener heard_;
};

TEST_F(LossScaling, KeepsAGradientThatFloat16WouldLose) {
  EXPECT_EQ(run(0x1p-28, "base_lr: 16777216 max_iter: 2"), (Floats{0.875, 0.75}));
  EXPECT_EQ(heard_.losses[0].loss, 0x1p-27F);
}

// Decay and momentum would move the weight even without a gradient.
TEST_F(LossScaling, SkipsStepsUntilTheGradientFits) {
  const Floats weights = run(4, "base_lr: 0.0625 momentum: 0.5 weight_decay: 2 max_iter: 4");
  EXPECT_EQ(weights, (Floats{1, 1, 0.375, -0.484375}));
  EXPECT_EQ(scales(), (Floats{16384, 8192, 8192, 8192}));
  EXPECT_EQ(heard_.losses[0].loss, 8);
}

TEST_F(LossScaling, SumsOverIterSizeAndClipsTrueGradients) {
  EXPECT_EQ(run(2, "base_lr: 0.0625 iter_size: 2 max_iter: 3"), (Floats{1, 0.75, 0.5}));
  EXPECT_EQ(scales(), (Floats{16384, 16384, 16384}));
  expect_near(run(2, "base_lr: 0.0625 clip_gradients: 5 max_iter: 2"), {1, 0.75});
  expect_near(run(2, "base_lr: 0.0625 clip_gradients: 4 iter_size: 2 max_iter: 2"), {1, 0.875});
}

TEST_F(LossScaling, AResumedRunGoesOnWithItsScale) {
  const std::string settings = "base_lr: 0.0625 momentum: 0.5 max_iter: 5";
  const Floats whole = run(4, settings);
  resume_from(3, [](proto::SolverState& state) {
    EXPECT_EQ(state.loss_scale_good_steps(), 1);
    state.set_loss_scale_good_steps(1998);
  });
  EXPECT_EQ(run(4, settings), (Floats{whole[3], whole[4]}));
  EXPECT_EQ(scales(), (Floats{8192, 16384}));

  resume_from(3, [](proto::SolverState& state) { state.set_loss_scale(0); });
  expect_error([&] { run(4, settings); }, "its loss scale, 0 for 1 steps, is out of range");
}

TEST_F(LossScaling, SnapshotsPassBetweenPrecisions) {
  run(1, "base_lr: 0.0625 max_iter: 1");
  options_.precision = Precision::bf16;
  options_.snapshot = file(1, "solverstate");
  EXPECT_EQ(run(1, "base_lr: 0.0625 max_iter: 2"), Floats{0.75});
  EXPECT_EQ(scales(), Floats{0});
  options_.precision = Precision::fp16;
  options_.snapshot = file(2, "solverstate");
  EXPECT_EQ(run(1, "base_lr: 0.0625 max_iter: 3"), Floats{0.625});
  EXPECT_EQ(scales(), Floats{32768});
}

}  // namespace
}  // namespace anygpu::caffe
