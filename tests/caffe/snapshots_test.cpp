// Writing a small convolutional net to files, and resuming, fine-tuning, scoring and timing it.
#include <gtest/gtest.h>

#include "caffe/io/blobs.h"
#include "caffe/io/proto_files.h"
#include "caffe/run/evaluation.h"
#include "caffe/run/timing.h"
#include "caffe/schema/net.pb.h"
#include "data/formats/hdf5.h"
#include "fixtures.h"
#include "support/error.h"
#include "support/test_device.h"

namespace anygpu::caffe {
namespace {

namespace fs = std::filesystem;

constexpr auto kLayers = R"(
  layer { name: "conv" type: "Convolution" bottom: "x" top: "y" param {} param { lr_mult: 0 }
          convolution_param { num_output: 3 kernel_size: 2 weight_filler { type: "xavier" }
                              bias_filler { value: 0.5 } } }
  layer { name: "loss" type: "SoftmaxWithLoss" bottom: "y" bottom: "label" top: "loss" })";

constexpr auto kNoise = R"(
  layer { name: "data" type: "DummyData" top: "x" top: "label" dummy_data_param {
    shape { dim: [4, 2, 2, 2] } shape { dim: 4 }
    data_filler { type: "uniform" } data_filler { value: 1 } } })";

class Snapshots : public ::testing::Test {
 protected:
  TrainingResult run(const std::string& prefix, const std::string& more,
                     const TrainingOptions& options = {}) {
    const std::string text = fmt::format(
        "net: '{}' snapshot_prefix: '{}' type: 'Adam' momentum: 0.9 base_lr: 0.1 random_seed: 1 "
        "lr_policy: 'multistep' gamma: 0.5 stepvalue: [1, 3] {}",
        net_, scratch_ / prefix, more);
    return train(Solver::from_text(text, "solver.prototxt"), testing::test_device(), options,
                 heard_);
  }

  proto::NetParameter read_model(const std::string& name) const {
    proto::NetParameter model;
    read_binary(scratch_ / name, "a model", model);
    return model;
  }

  Floats filters(const std::string& name) const {
    return values_of(read_model(name).layer(1).blobs(0), {3, 2, 2, 2});
  }

  TrainingOptions resuming(const std::string& name) const {
    TrainingOptions options;
    options.snapshot = scratch_ / name;
    return options;
  }

  TrainingOptions fine_tuning(const proto::NetParameter& model) const {
    TrainingOptions options;
    options.weights = {scratch_.write("start", model.SerializeAsString())};
    return options;
  }

  Scratch scratch_;
  std::string net_ = scratch_.write("net.prototxt", std::string(kNoise) + kLayers);
  Listener heard_;
};

TEST_F(Snapshots, AResumedRunEndsWithTheSameWeights) {
  run("whole", "max_iter: 5 snapshot: 2");
  run("resumed", "max_iter: 5", resuming("whole_iter_2.solverstate"));
  EXPECT_EQ(heard_.start.first_iteration, 2);
  EXPECT_EQ(filters("resumed_iter_5.caffemodel"), filters("whole_iter_5.caffemodel"));
  EXPECT_NE(filters("whole_iter_4.caffemodel"), filters("whole_iter_5.caffemodel"));
  expect_near(values_of(read_model("whole_iter_5.caffemodel").layer(1).blobs(1), {3}),
              {0.5, 0.5, 0.5});

  proto::SolverState state;
  read_binary(scratch_ / "whole_iter_5.solverstate", "a state", state);
  EXPECT_EQ(state.history_size(), 4);
  EXPECT_EQ(state.current_step(), 2);
  expect_error([&] { run("x", "", resuming("whole_iter_2.caffemodel")); }, "use -weights");
}

TEST_F(Snapshots, AStateFromCaffeRestartsTheData) {
  scratch_.write("net.prototxt", R"(
    layer { name: "data" type: "Data" top: "x" top: "label" data_param { source: "s" batch_size: 1 } }
    layer { name: "out" type: "Power" bottom: "label" top: "out" loss_weight: 1 }
    layer { name: "unused" type: "Silence" bottom: "x" })");
  const auto first_label = [&](TrainingOptions options) {
    options.open_source = serve(counting_records(5, 1, 1, 1));
    heard_.losses.clear();
    run("a", "max_iter: 3 snapshot: 2 display: 1", options);
    return heard_.losses.at(0).loss;
  };
  EXPECT_EQ(first_label({}), 0);
  EXPECT_EQ(first_label(resuming("a_iter_2.solverstate")), 2);
  proto::SolverState state;
  read_binary(scratch_ / "a_iter_2.solverstate", "a state", state);
  state.clear_continuation();
  write_binary(scratch_ / "plain", state);
  EXPECT_EQ(first_label(resuming("plain")), 0);
}

TEST_F(Snapshots, ANewerFormatIsRefusedAndNotPassedOver) {
  run("a", "max_iter: 2 snapshot: 1");
  proto::SolverState state;
  read_binary(scratch_ / "a_iter_2.solverstate", "a state", state);
  state.mutable_continuation()->set_version(2);
  write_binary(scratch_ / "a_iter_2.solverstate", state);
  TrainingOptions options;
  options.resumes = true;
  expect_error([&] { run("a", "max_iter: 3", options); }, "format version 2");
}

TEST_F(Snapshots, SnapshotDiffHoldsTheLastStep) {
  run("a", "max_iter: 2 snapshot: 1 snapshot_diff: true");
  Floats before = filters("a_iter_2.caffemodel");
  const proto::BlobProto blob = read_model("a_iter_2.caffemodel").layer(1).blobs(0);
  ASSERT_EQ(blob.diff_size(), before.size());
  for (int i = 0; i < blob.diff_size(); ++i) before[i] += blob.diff(i);
  expect_near(before, filters("a_iter_1.caffemodel"));
}

TEST_F(Snapshots, StoppingWritesOne) {
  heard_.when = 3;
  heard_.request.stop = true;
  EXPECT_TRUE(run("a", "max_iter: 100").stopped_early);
  EXPECT_TRUE(fs::exists(scratch_ / "a_iter_3.solverstate"));
}

TEST_F(Snapshots, AMissingFolderIsReportedBeforeTraining) {
  expect_error([&] { run("absent/a", "max_iter: 1 display: 1"); }, "must exist and be writable");
  EXPECT_TRUE(heard_.losses.empty());
}

TEST_F(Snapshots, WeightsAreMatchedByNameAndShape) {
  proto::NetParameter model;
  proto::LayerParameter& layer = *model.add_layer();
  layer.set_name("conv");
  *layer.add_blobs() = make_blob({3, 2, 2, 2}, counting(24));
  *layer.add_blobs() = make_blob({3}, counting(3));
  run("a", "max_iter: 0", fine_tuning(model));
  EXPECT_EQ(filters("a_iter_0.caffemodel"), counting(24));

  *layer.mutable_blobs(1) = make_blob({4}, counting(4));
  expect_error([&] { run("a", "", fine_tuning(model)); }, "shape [4] where the net needs [3]");
  layer.set_name("other");
  expect_error([&] { run("a", "", fine_tuning(model)); }, "none of the net's layers");
}

TEST_F(Snapshots, ATrainedModelScoresWell) {
  run("a", "max_iter: 60");
  const Model model = {net_, {scratch_ / "a_iter_60.caffemodel"}, 0, {}};
  EvaluationOptions options;
  options.iterations = 3;
  double sum = 0;
  options.on_batch = [&](int, const std::vector<Output>& outputs) { sum += outputs[0].values[0]; };
  const Evaluation score = evaluate(model, testing::test_device(), options);
  EXPECT_LT(score.loss, 0.2);
  EXPECT_NEAR(score.outputs.at(0).values.at(0), sum / 3, 1e-6);
  EXPECT_LT(evaluate(model, testing::test_device(), {}).loss, 0.2);
}

TEST_F(Snapshots, AHistoryMayKeepTheFourAxesOfAnOldState) {
  run("whole", "max_iter: 3 snapshot: 2");
  proto::SolverState state;
  read_binary(scratch_ / "whole_iter_2.solverstate", "a state", state);
  *state.mutable_history(1) = make_blob({1, 1, 1, 3}, Floats(3));
  write_binary(scratch_ / "old", state);
  run("resumed", "max_iter: 3", resuming("old"));
  EXPECT_EQ(filters("resumed_iter_3.caffemodel"), filters("whole_iter_3.caffemodel"));
}

class Hdf5Snapshots : public Snapshots {
 protected:
  void SetUp() override {
    if (!data::has_hdf5()) GTEST_SKIP() << "this build has no HDF5";
  }

  // Its filters are those of "conv".
  void add_twin(const std::string& name) {
    std::string layers = kLayers;
    layers.replace(layers.find("param {}"), 8, "param { name: 'w' }");
    scratch_.write("net.prototxt", kNoise + layers +
                                       fmt::format(R"(
      layer {{ name: "{}" type: "Convolution" bottom: "x" top: "z" param {{ name: "w" }}
               convolution_param {{ num_output: 3 kernel_size: 2 }} }})",
                                                   name));
  }

  TrainingOptions starting_from(const std::map<std::string, Shape>& arrays) const {
    const auto file = data::create_hdf5(scratch_ / "start");
    for (const auto& [name, shape] : arrays) {
      file->add_floats(name, shape, counting(static_cast<int>(element_count(shape))));
    }
    file->commit();
    TrainingOptions options;
    options.weights = {scratch_ / "start"};
    return options;
  }
};

TEST_F(Hdf5Snapshots, ResumeLikeTheOthers) {
  add_twin("conv/twin");
  run("whole", "max_iter: 5");
  run("half", "max_iter: 2 snapshot_format: HDF5");
  TrainingOptions newest;
  newest.resumes = true;
  run("half", "max_iter: 3 snapshot_format: HDF5", newest);
  EXPECT_EQ(heard_.start.first_iteration, 2);
  run("resumed", "max_iter: 5", resuming("half_iter_3.solverstate.h5"));
  EXPECT_EQ(filters("resumed_iter_5.caffemodel"), filters("whole_iter_5.caffemodel"));

  // Keeping the differences changes the kernels, and on a GPU their rounding.
  run("diff", "max_iter: 2 snapshot_format: HDF5 snapshot_diff: true");
  const auto weights = data::read_hdf5(scratch_ / "diff_iter_2.caffemodel.h5");
  EXPECT_EQ(weights->describe("data/conv/0").shape, (Shape{3, 2, 2, 2}));
  EXPECT_TRUE(weights->has("diff/conv/0"));
  expect_error([&] { run("x", "", resuming("half_iter_2.caffemodel.h5")); }, "use -weights");
}

TEST_F(Hdf5Snapshots, OnlyASharedBlobMayBeMissing) {
  add_twin("twin");
  const Shape shape = {3, 2, 2, 2};
  run("a", "max_iter: 0",
      starting_from({{"data/conv/0", shape}, {"data/conv/1", {3}}, {"data/twin/1", {3}}}));
  EXPECT_EQ(filters("a_iter_0.caffemodel"), counting(24));
  expect_error([&] { run("a", "", starting_from({{"data/conv/0", shape}})); }, "lacks its blob 1");
  expect_error([&] { run("a", "", starting_from({{"data/conv/2", {3}}})); }, "has more blobs");
  expect_error([&] { run("a", "", starting_from({{"data/conv/1", {4}}})); }, "the shape [4]");
  expect_error([&] { run("a", "", starting_from({{"x", {3}}})); }, "is not a .caffemodel.h5");
}

TEST_F(Hdf5Snapshots, NamesThatClashAreRefusedBeforeTraining) {
  add_twin("conv");
  expect_error([&] { run("a", "max_iter: 1 display: 1 snapshot_format: HDF5"); }, "rename it");
  EXPECT_TRUE(heard_.losses.empty());
}

TEST(Timing, ATrainingStepDoesMoreThanAForwardPass) {
  const Scratch scratch;
  Model model;
  model.path =
      scratch.write("net", input_text("x", {4, 2, 2, 2}) + input_text("label", {4}) + kLayers);
  const Timing step = time_model(model, testing::test_device(), {Phase::train, 2, true});
  const Timing forward = time_model(model, testing::test_device(), {Phase::test, 2, false});
  EXPECT_TRUE(step.trains);
  EXPECT_FALSE(forward.trains);
  EXPECT_EQ(step.batch_size, 4);
  EXPECT_GT(step.step_ms, 0);
  EXPECT_GT(step.launches, forward.launches);
  EXPECT_GT(step.peak_bytes, forward.peak_bytes);
  EXPECT_EQ(step.profile.size(), step.launches);
}

}  // namespace
}  // namespace anygpu::caffe
