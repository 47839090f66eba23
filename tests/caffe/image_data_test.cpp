// The ImageData layer, and encoded images in databases.
#include <algorithm>
#include <set>

#include <gtest/gtest.h>

#include "caffe/io/databases.h"
#include "fixtures.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

const data::Image kColored = {3, 1, 2, {10, 20, 30, 40, 50, 60}, {}};
const data::Image kGrey = {1, 1, 2, {7, 9}, {}};

class Images : public ::testing::Test {
 protected:
  std::string image_data(const std::string& list, const std::string& options,
                         const std::string& transform = "") const {
    return fmt::format(R"(layer {{ name: "data" type: "ImageData" top: "x" top: "label"
      image_data_param {{ source: '{}' root_folder: '{}' {} }} transform_param {{ {} }} }})",
                       scratch_.write("list", list), scratch_ / "", options, transform);
  }

  std::string data(const std::string& transform) const {
    return fmt::format(R"(layer {{ name: "data" type: "Data" top: "x" top: "label"
      data_param {{ source: '{}' batch_size: 3 }} transform_param {{ {} }} }})",
                       scratch_ / "db", transform);
  }

  void store(const std::vector<std::string>& files) const {
    const auto writer = data::create_database(scratch_ / "db", data::Backend::lmdb);
    for (int i = 0; i < std::ssize(files); ++i)
      writer->put(std::to_string(i), encoded_datum(files[i], i));
    writer->commit();
  }

  Scratch scratch_;
  std::string colored_ = scratch_.write("in colour.png", data::encode_png(kColored));
  std::string grey_ = scratch_.write("grey.png", data::encode_png(kGrey));
};

TEST_F(Images, SkippingEqualsReading) {
  store(std::vector(5, data::encode_png(kGrey)));
  for (const int64_t read : {0, 1, 3}) {
    for (const int64_t skipped : {0LL, 1LL, 4LL, 5LL, 10LL, 23LL, 1'000'000'000'002LL}) {
      const auto records = open_database(scratch_ / "db");
      for (int i = 0; i < read; ++i) records->next();
      records->skip(skipped);
      EXPECT_EQ(records->next().label, (read + skipped) % 5);
    }
  }
}

TEST_F(Images, AListIsReadRoundAfterRound) {
  TestNet test(image_data("in colour.png 4\r\n\ngrey.png -1\n", "batch_size: 3", "scale: 0.5"));
  expect_near(test.output("x"),
              {5, 20, 10, 25, 15, 30, 3.5, 4.5, 3.5, 4.5, 3.5, 4.5, 5, 20, 10, 25, 15, 30});
  expect_near(test.output("label"), {-1, 4, -1});
}

TEST_F(Images, MayBeGreyAndResized) {
  TestNet test(image_data("grey.png 0", "is_color: false new_height: 2 new_width: 1"));
  EXPECT_EQ(test.blob("x").shape(), (Shape{1, 1, 2, 1}));
  expect_near(test.output("x"), {8, 8});
}

TEST_F(Images, ShufflingAndSkippingKeepEveryLine) {
  std::string list;
  for (int i = 1; i <= 30; ++i) list += fmt::format("grey.png {}\n", i);
  TestNet shuffled(image_data(list, "batch_size: 30 shuffle: true"));
  const Floats first = shuffled.output("label");
  const Floats second = shuffled.output("label");
  EXPECT_NE(first, counting(30));
  EXPECT_NE(first, second);
  EXPECT_TRUE(std::ranges::is_permutation(first, counting(30)));
  EXPECT_TRUE(std::ranges::is_permutation(second, counting(30)));

  // Each layer draws its own start.
  std::string net;
  std::vector<Value> labels;
  for (int i = 0; i < 20; ++i) {
    net += fmt::format(R"(layer {{ name: "d" type: "ImageData" top: "x{0}" top: "y{0}"
      image_data_param {{ source: '{1}' root_folder: '{2}' rand_skip: 3 batch_size: 2 }} }})",
                       i, scratch_ / "list", scratch_ / "");
  }
  TestNet skipping(net);
  labels.reserve(20);
  for (int i = 0; i < 20; ++i) labels.push_back(skipping.blob(fmt::format("y{}", i)));
  const std::vector<Floats> batches = skipping.compute(labels);
  const std::set<Floats> starts(batches.begin(), batches.end());
  EXPECT_GT(starts.size(), 1);
  EXPECT_TRUE(std::ranges::includes(std::set<Floats>{{1, 2}, {2, 3}, {3, 4}}, starts));
}

TEST_F(Images, CroppingBringsThemToOneSize) {
  scratch_.write("tall.png", data::encode_png({1, 3, 1, {1, 2, 3}, {}}));
  const std::string list = "grey.png 0\ntall.png 1";
  expect_near(TestNet(image_data(list, "batch_size: 2", "crop_size: 1")).output("x"),
              {7, 7, 7, 2, 2, 2});
  const Floats seen =
      TestNet("state { phase: TRAIN }" + image_data(list, "batch_size: 200", "crop_size: 1"))
          .output("x");
  EXPECT_EQ(std::set(seen.begin(), seen.end()), (std::set<float>{1, 2, 3, 7, 9}));
  expect_error([&] { TestNet(image_data(list, "batch_size: 2")).output("x"); },
               "resize them to one size");
  expect_error([&] { TestNet(image_data(list, "", "crop_size: 2")); },
               "crop_size 2 is larger than its 1x2 images");
}

TEST_F(Images, AMissingOneFailsOnlyItsOwnBatch) {
  TestNet test(image_data("grey.png 0\ngrey.png 1\nabsent.png 2", ""));
  expect_near(test.output("label"), {0});
  expect_near(test.output("label"), {1});
  expect_error([&] { test.output("label"); }, "absent.png");
  expect_error([&] { TestNet(image_data("\n", "")); }, "names no image");
  expect_error([&] { TestNet(image_data("grey.png 0", "new_width: 3")); }, "or neither");
}

TEST_F(Images, AnEncodedJpegThatIsCutShortIsAnError) {
  const std::string whole = data::encode_jpeg(data::allocate_image(1, 256, 256));
  store({whole.substr(0, whole.size() - 100)});
  expect_error([&] { open_database(scratch_ / "db")->next(); }, "its JPEG is cut short");
}

TEST_F(Images, EncodedOnesKeepTheirChannelsUnlessForced) {
  store({data::encode_png(kGrey), data::encode_png(kColored)});
  expect_near(TestNet(data("force_gray: true")).output("x"), {7, 9, 21, 51, 7, 9});
  expect_near(TestNet(data("force_color: true")).output("x"),
              {7, 9, 7, 9, 7, 9, 10, 40, 20, 50, 30, 60, 7, 9, 7, 9, 7, 9});
  expect_error([&] { TestNet(data("")).output("x"); }, "give force_color or force_gray");
  expect_error([&] { TestNet(data("force_color: true force_gray: true")); }, "not both");
}

TEST_F(Images, ADamagedRecordIsNamed) {
  store({data::encode_png(kGrey), "no image"});
  expect_error([&] { TestNet(data("")).output("x"); }, "record \"1\" of the database");
}

}  // namespace
}  // namespace anygpu::caffe
