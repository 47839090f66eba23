// Databases, mean files and the Data layer.
#include <set>

#include <gtest/gtest.h>

#include "caffe/io/databases.h"
#include "data/databases/backends.h"
#include "fixtures.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

std::string data_text(int batch, const std::string& transform, const std::string& source = "db") {
  return fmt::format(R"(layer {{ name: "data" type: "Data" top: "x" top: "label"
    data_param {{ source: "{}" backend: LMDB batch_size: {} }} transform_param {{ {} }} }})",
                     source, batch, transform);
}

TEST(Data, BatchesWrapAroundTheDatabase) {
  const Scratch scratch;
  write_database(counting_records(3, 2, 1, 1), scratch / "db", 8);
  EXPECT_EQ(data::read_lmdb(scratch / "db")->next().value_or(data::Entry()).key, "00000000");
  TestNet test(data_text(2, "mean_value: [1, 0] scale: 0.5", scratch / "db"));
  expect_near(test.output("x"), {-0.5, 0.5, 0.5, 1.5});
  expect_near(test.output("label"), {2, 0});
}

TEST(Data, RecordsMayHoldFloats) {
  const Scratch scratch;
  write_database({{1, 1, 2, {}, {0.25, -3}, 0}}, scratch / "db", 8);
  expect_near(TestNet(data_text(1, "", scratch / "db")).output("x"), {0.25, -3});
  expect_near(compute_mean(scratch / "db").pixels, {0.25, -3});
}

TEST(Data, TheMeanImageIsSubtractedBeforeCropping) {
  const Scratch scratch;
  const auto records = counting_records(2, 2, 4, 4);
  write_database(records, scratch / "db", 5);
  const MeanImage mean = compute_mean(scratch / "db");
  EXPECT_EQ(mean.records, 2);
  expect_near(mean.channel_means(), {23.5, 39.5});
  write_mean_file(mean, scratch / "mean");

  const std::string option = fmt::format("mean_file: '{}'", scratch / "mean");
  TestNet test("state { phase: TRAIN }" + data_text(2, option + " crop_size: 1 mirror: true"),
               serve(records));
  expect_near(test.output("x"), {-16, -16, 16, 16});
  expect_error([&] { TestNet(data_text(1, option), serve(counting_records(1, 2, 3, 3))); },
               "the file has the shape [1, 2, 4, 4] where the net needs [1, 2, 3, 3]");
}

TEST(Data, TestingCropsTheCentreAndTrainingAnywhere) {
  const data::SourceOpener records = serve(counting_records(1, 1, 3, 4));
  expect_near(TestNet(data_text(1, "crop_size: 2"), records).output("x"), {1, 2, 5, 6});

  const Floats x =
      TestNet("state { phase: TRAIN }" + data_text(300, "crop_size: 2 mirror: true"), records)
          .output("x");
  std::set<Floats> seen;
  for (auto crop = x.begin(); crop != x.end(); crop += 4) seen.emplace(crop, crop + 4);
  std::set<Floats> all;
  for (const float corner : Floats{0, 1, 2, 4, 5, 6}) {
    all.insert({corner, corner + 1, corner + 4, corner + 5});
    all.insert({corner + 1, corner, corner + 5, corner + 4});
  }
  EXPECT_EQ(seen, all);
}

TEST(Data, ALabelOutsideTheClassesIsAnError) {
  const std::string net = data_text(3, "") + R"(
    layer { name: "loss" type: "SoftmaxWithLoss" bottom: "x" bottom: "label" top: "loss" )";
  const data::SourceOpener records = serve(counting_records(3, 2, 1, 1));
  expect_error([&] { TestNet(net + "propagate_down: [true, false] }", records).output("label"); },
               "net.prototxt:3: layer \"loss\": the label 2 is not one of its 2 classes");
  expect_near(TestNet(net + "loss_param { ignore_label: 2 } }", records).output("label"),
              {0, 1, 2});
}

TEST(Data, BadRecordsAreErrors) {
  auto mixed = counting_records(2, 1, 2, 2);
  mixed[1] = counting_records(1, 1, 3, 3)[0];
  expect_error([&] { TestNet(data_text(2, ""), serve(mixed)).output("label"); },
               "net.prototxt:1: layer \"data\": its records differ");

  const Scratch scratch;
  write_database(mixed, scratch / "mixed", 1);
  expect_error([&] { compute_mean(scratch / "mixed"); }, "records of one shape");
  write_database({{1, 2, 2, "abc", {}, 0}}, scratch / "short", 1);
  expect_error([&] { open_database(scratch / "short")->next(); }, "as many values as its shape");
  write_database({}, scratch / "empty", 1);
  expect_error([&] { open_database(scratch / "empty"); }, "is empty");
}

}  // namespace
}  // namespace anygpu::caffe
