#include <random>

#include "data/formats/archives.h"
#include "data/formats/checksums.h"
#include "data/formats/dataset_files.h"
#include "data/pipeline/datasets.h"
#include "samples.h"

namespace anygpu::data {
namespace {

using Names = std::vector<std::string>;

std::string noise(size_t count) {
  std::minstd_rand random(1);
  std::string bytes(count, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random() >> 8);
  return bytes;
}

class Gzip : public FolderTest {
 protected:
  std::string unpacked(const std::string& bytes) { return read_decompressed(write("file", bytes)); }
};

TEST_F(Gzip, UnpacksStreamsOfManyBlocks) {
  for (const std::string& bytes : {noise(300000), std::string(1 << 20, 'x'), std::string()}) {
    EXPECT_TRUE(unpacked(gzipped(bytes)) == bytes);
  }
}

TEST_F(Gzip, JoinsStreamsAndPassesPlainDataThrough) {
  EXPECT_EQ(unpacked(gzipped("one") + gzipped("two")), "onetwo");
  EXPECT_EQ(unpacked("plain"), "plain");
}

TEST_F(Gzip, NoticesDamage) {
  std::string packed = gzipped(noise(1000));
  EXPECT_TRUE(fails_with("cut short", [&] { unpacked(packed.substr(0, packed.size() - 1)); }));
  packed[500] ^= 1;
  EXPECT_TRUE(fails_with("damaged", [&] { unpacked(packed); }));
}

TEST_F(Gzip, RefusesWhatGrowsTooMuchOrCannotBeRead) {
  EXPECT_TRUE(fails_with("grows more than", [&] { unpacked(gzipped(std::string(160 << 20, 0))); }));
  EXPECT_TRUE(fails_with("cannot read", [&] { read_decompressed(folder()); }));
  EXPECT_TRUE(fails_with("cannot read", [&] { read_decompressed(folder() / "absent"); }));
}

TEST(Checksums, HaveTheStandardValues) {
  EXPECT_EQ(sha1_checksum("abc"), "a9993e364706816aba3e25717850c26c9cd0d89d");
  EXPECT_EQ(crc32_checksum("6789", crc32_checksum("12345")), 0xcbf43926U);
}

TEST(Tar, FindsFilesInFolders) {
  const std::string archive =
      tar_archive({{"set/", ""}, {"set/a.bin", noise(513)}, {"b.bin", "second"}});
  EXPECT_EQ(file_in_tar(archive, "a.bin"), noise(513));
  EXPECT_EQ(file_in_tar(archive, "b.bin"), "second");
  EXPECT_TRUE(fails_with("no file \"c.bin\"", [&] { file_in_tar(archive, "c.bin"); }));
  EXPECT_TRUE(fails_with("cut short", [&] { file_in_tar(archive.substr(0, 1200), "a.bin"); }));
  EXPECT_TRUE(fails_with("not a tar", [&] { file_in_tar(std::string(2048, 'x'), "a.bin"); }));
}

using Idx = FolderTest;

TEST_F(Idx, ReadsPlainAndGzippedFiles) {
  const auto records = read_idx(write("images", gzipped(idx_file({2, 2, 3}, "abcdefghijkl"))),
                                write("labels", idx_file({2}, "\x07\xc8")));
  ASSERT_EQ(records.size(), 2U);
  EXPECT_EQ(std::tuple(records[1].channels, records[1].height, records[1].width),
            std::tuple(1, 2, 3));
  EXPECT_EQ(records[1].bytes, "ghijkl");
  EXPECT_EQ(records[0].label, 7);
  EXPECT_EQ(records[1].label, 200);
}

TEST_F(Idx, ExplainsBadFiles) {
  const auto labels = write("labels", idx_file({2}, "ab"));
  const auto reading = [&](const std::string& images) {
    return [&labels, path = write("images", images)] { read_idx(path, labels); };
  };
  EXPECT_TRUE(fails_with("not an IDX file of images", reading("")));
  EXPECT_TRUE(fails_with("not an IDX file of images", reading(idx_file({20}, noise(20)))));
  EXPECT_TRUE(fails_with("cut short", reading(idx_file({2, 2, 2}, "1234567"))));
  EXPECT_TRUE(fails_with("cut short", reading(idx_file({1 << 30, 1 << 30, 1 << 30}, "1"))));
  EXPECT_TRUE(fails_with("dimension of 0", reading(idx_file({0, 2, 2}, ""))));
  EXPECT_TRUE(fails_with("has 3 images, but", reading(idx_file({3, 1, 1}, "123"))));
}

using Cifar = FolderTest;

TEST_F(Cifar, JoinsBatchesInOrder) {
  const auto records =
      read_cifar({write("1", cifar_batch({3, 4})), write("2", gzipped(cifar_batch({9})))});
  ASSERT_EQ(records.size(), 3U);
  EXPECT_EQ(records[1].label, 4);
  EXPECT_EQ(records[2].size(), 3072);
  EXPECT_EQ(records[2].bytes, std::string(3072, 9));
  EXPECT_TRUE(fails_with("cut short", [&] { read_cifar({write("3", cifar_batch({1}) + "x")}); }));
}

TEST_F(Cifar, MissingBatchesAreRefusedUnlessAllowed) {
  EXPECT_TRUE(fails_with("no data set in", [&] { format_of(folder()); }));
  write("data_batch_1.bin", cifar_batch({1}));
  write("data_batch_3.bin.gz", gzipped(cifar_batch({3})));
  write("test_batch.bin", cifar_batch({6}));
  ASSERT_EQ(format_of(folder()), Format::cifar);
  const Split split = read_dataset(Format::cifar, folder(), MissingBatches::allow);
  EXPECT_EQ(split.train.size(), 2U);
  EXPECT_EQ(split.test.at(0).label, 6);
  EXPECT_TRUE(fails_with("no data_batch_2.bin",
                         [&] { read_dataset(Format::cifar, folder(), MissingBatches::refuse); }));
}

class Download : public FolderTest {
 protected:
  void fetch(const std::string& archive) {
    const Dataset dataset{
        "set", Format::cifar, "", archive, {{"a", sha1_checksum("A")}, {"b", sha1_checksum("B")}}};
    download(dataset, "file://" + folder().string(), folder() / "kept");
  }
};

TEST_F(Download, TakesTheListedFilesFromAnArchive) {
  write("set.tgz", gzipped(tar_archive({{"set/b", "B"}, {"set/other", "?"}, {"set/a", "A"}})));
  fetch("set.tgz");
  EXPECT_EQ(names_in("kept"), Names({"a", "b"}));
  EXPECT_EQ(os::read_file(folder() / "kept/b"), "B");
}

TEST_F(Download, KeepsOnlyFilesWithTheRightHashAndResumes) {
  write("a.gz", gzipped("A"));
  write("b.gz", gzipped("wrong"));
  EXPECT_TRUE(fails_with("b has the SHA-1 hash", [&] { fetch(""); }));
  EXPECT_EQ(names_in("kept"), Names({"a"}));

  std::filesystem::remove(folder() / "a.gz");
  write("b.gz", gzipped("B"));
  fetch("");
  EXPECT_EQ(names_in("kept"), Names({"a", "b"}));
}

}  // namespace
}  // namespace anygpu::data
