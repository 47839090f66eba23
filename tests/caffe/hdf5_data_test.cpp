#include <algorithm>
#include <set>

#include <gtest/gtest.h>

#include "caffe/net/feeder.h"
#include "data/formats/hdf5.h"
#include "fixtures.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

class Hdf5Data : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!data::has_hdf5()) GTEST_SKIP() << "this build has no HDF5";
  }

  // "id" counts on from `first`, and "x" holds each id `width` times.
  void add_file(int rows, float first, int width = 2) {
    const std::string path = scratch_ / fmt::format("{}.h5", list_.size());
    const auto file = data::create_hdf5(path);
    Floats x;
    for (const float id : counting(rows, first)) x.insert(x.end(), width, id);
    file->add_floats("x", {rows, 1, width}, x);
    file->add_floats("id", {rows}, counting(rows, first));
    file->add_floats("extra", {rows + 1}, counting(rows + 1));
    file->commit();
    list_ += path + "\n";
  }

  std::string net(const std::string& options, const std::string& more = "") const {
    return fmt::format(R"(layer {{ name: "data" type: "HDF5Data" top: "id" top: "x" {}
                                   hdf5_data_param {{ source: '{}' {} }} }})",
                       more, scratch_.write("list", list_), options);
  }

  Scratch scratch_;
  std::string list_;
};

TEST_F(Hdf5Data, SkippingEqualsReading) {
  add_file(2, 1);
  add_file(5, 3);
  add_file(1, 8);
  const std::string text = net("batch_size: 3 shuffle: true");
  TestNet reading(text);
  std::vector<Floats> batches(12);
  for (Floats& batch : batches) batch = reading.output("id");
  for (int passes = 0; passes < 11; ++passes) {
    TestNet skipping(text);
    skipping.net.feeders[0]->skip(passes);
    EXPECT_EQ(skipping.output("id"), batches[passes]);
    EXPECT_EQ(skipping.output("id"), batches[passes + 1]);
  }
}

TEST_F(Hdf5Data, RowsAreDealtOutToReplicasInTurn) {
  add_file(2, 1);
  add_file(5, 3);
  TestNet second(net("batch_size: 2"));
  second.net.shard = {1, 3};
  second.net.skip_data(1);
  expect_near(second.output("id"), {4, 7});
  expect_near(second.output("id"), {3, 6});
}

TEST_F(Hdf5Data, BatchesRunOnFromFileToFile) {
  add_file(2, 1);
  add_file(3, 3);
  TestNet test(net("batch_size: 3"));
  EXPECT_EQ(test.blob("x").shape(), (Shape{3, 1, 2}));
  expect_near(test.output("x"), {1, 1, 2, 2, 3, 3});
  expect_near(test.output("id"), {4, 5, 1});
}

TEST_F(Hdf5Data, ShufflingMixesFilesAndTheRowsWithinEach) {
  add_file(10, 0);
  add_file(10, 10);
  TestNet test(net("batch_size: 20 shuffle: true"));
  std::set<Floats> orders;
  std::set<bool> first_files;
  for (int round = 0; round < 30; ++round) {
    const std::vector<Floats> tops = test.compute({test.blob("id"), test.blob("x")});
    const Floats& ids = tops[0];
    ASSERT_TRUE(std::ranges::is_permutation(ids, counting(20, 0)));
    for (size_t i = 0; i < ids.size(); ++i) {
      ASSERT_EQ(tops[1][2 * i], ids[i]);
      ASSERT_EQ((ids[i] < 10) == (ids[0] < 10), i < 10);
    }
    orders.insert(ids);
    first_files.insert(ids[0] < 10);
  }
  EXPECT_EQ(orders.size(), 30);
  EXPECT_EQ(first_files.size(), 2);
}

TEST_F(Hdf5Data, LabelsAreChecked) {
  add_file(3, 0);
  TestNet test(net("batch_size: 3") + R"(layer { name: "loss" type: "SoftmaxWithLoss" bottom: "x"
                                         bottom: "id" top: "loss" softmax_param { axis: 2 } })");
  expect_error([&] { test.output("loss"); }, "the label 2 is not one of its 2 classes");
}

TEST_F(Hdf5Data, BytesTravelAsBytesUnlessAnotherFileHasFloats) {
  const auto file = data::create_hdf5(scratch_ / "bytes");
  file->add_bytes("x", {1, 1, 2}, std::vector<uint8_t>{3, 255});
  file->add_bytes("id", {1}, std::vector<uint8_t>{200});
  file->commit();
  list_ = scratch_ / "bytes\n";
  TestNet test(net("batch_size: 1"));
  EXPECT_EQ(test.net.feeders[0]->feeds()[1].dtype(), DType::uint8);
  expect_near(test.output("x"), {3, 255});
  const std::string accuracy = R"(layer { name: "a" type: "Accuracy" bottom: "x" bottom: "id"
                                          top: "a" accuracy_param { axis: 2 } })";
  expect_error([&] { TestNet(net("batch_size: 1") + accuracy).output("a"); }, "the label 200");

  add_file(1, 0.5);
  expect_near(TestNet(net("batch_size: 2")).output("x"), {3, 255, 0.5, 0.5});
}

TEST_F(Hdf5Data, MistakesShowBeforeTheFirstBatch) {
  expect_error([&] { TestNet(net("batch_size: 1")); }, "names no HDF5 file");
  add_file(2, 0);
  expect_error([&] { TestNet(net("")); }, "batch_size of at least 1");
  expect_error([&] { TestNet(net("batch_size: 1", "top: 'y'")); }, "has no array \"y\"");
  expect_error([&] { TestNet(net("batch_size: 1", "top: 'extra'")); }, "\"extra\" has 3");
  expect_error([&] { TestNet(net("batch_size: 1", "transform_param {}")); }, "no transform_param");
  add_file(2, 0, 3);
  expect_error([&] { TestNet(net("batch_size: 1")); }, "gives batches of [1, 1, 3]");
}

}  // namespace
}  // namespace anygpu::caffe
