#include "data/formats/hdf5.h"

#include "samples.h"

namespace anygpu::data {
namespace {

using Floats = std::vector<float>;

class Hdf5 : public FolderTest {
 protected:
  void SetUp() override {
    if (!has_hdf5()) {
      EXPECT_TRUE(fails_with("Install libhdf5-dev", [&] { create_hdf5(path_); }));
      GTEST_SKIP() << "this build has no HDF5";
    }
    const auto writer = create_hdf5(path_);
    writer->add_floats("a/b/c", {2, 1}, Floats{0.5, 3});
    writer->add_floats("scalar", {}, Floats{7});
    writer->add_integer("count", 16777217);
    writer->add_text("text", "two words");
    writer->commit();
  }

  std::filesystem::path path_ = folder() / "file.h5";
};

TEST_F(Hdf5, WhatIsWrittenIsRead) {
  const auto file = read_hdf5(path_);
  EXPECT_EQ(file->describe("a/b/c").shape, (std::vector<int64_t>{2, 1}));
  EXPECT_EQ(file->floats("a/b/c"), (Floats{0.5, 3}));
  EXPECT_TRUE(file->describe("scalar").shape.empty());
  EXPECT_EQ(file->floats("scalar"), Floats{7});
  EXPECT_EQ(file->integer("count"), 16777217);
  EXPECT_EQ(file->text("text"), "two words");
  EXPECT_TRUE(file->has("a/b"));
  EXPECT_FALSE(file->has("x/y"));
  EXPECT_EQ(names_in(), std::vector<std::string>{"file.h5"});
}

TEST_F(Hdf5, MistakesAndDamageAreErrors) {
  const auto file = read_hdf5(path_);
  EXPECT_TRUE(fails_with("cannot read \"x\" in the HDF5 file", [&] { file->floats("x"); }));
  EXPECT_TRUE(fails_with("does not hold numbers", [&] { file->floats("text"); }));
  EXPECT_TRUE(fails_with("is not a text", [&] { file->text("count"); }));
  EXPECT_TRUE(fails_with("is not one number", [&] { file->integer("a/b/c"); }));
  EXPECT_TRUE(fails_with("does not exist", [&] { read_hdf5(folder() / "absent"); }));
  const auto cut = write("cut", os::read_file(path_).substr(0, 500));
  EXPECT_TRUE(fails_with("cut\": truncated file", [&] { read_hdf5(cut); }));
}

}  // namespace
}  // namespace anygpu::data
