// Small files in the formats that src/data reads, and a folder to put them in.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "os/files.h"

namespace anygpu::data {

std::string gzipped(const std::string& bytes);
std::string idx_file(const std::vector<uint32_t>& shape, const std::string& elements);

// One record for each label, whose pixels all have the label's value.
std::string cifar_batch(const std::vector<char>& labels);

std::string tar_archive(const std::vector<std::pair<std::string, std::string>>& files);

// A data.mdb in the format of LMDB 1.0, with one entry in each leaf and two children in each
// branch.
std::string lmdb_1_0_file(size_t page_bytes,
                          const std::vector<std::pair<std::string, std::string>>& entries);

// One strip or tile. `tags` are added to those of 8-bit grey, or replace them.
std::string tiff_file(uint16_t height, uint16_t width, const std::string& samples,
                      std::map<uint16_t, uint16_t> tags = {});

// Two lossless pixels side by side, whose RGBA samples count from 1 to 8.
std::string transparent_webp_file(const std::string& exif = "");

// Exif data that hold only that.
std::string exif_with_orientation(char orientation);

// Whether `action` raises an Error whose text contains `part`.
::testing::AssertionResult fails_with(const std::string& part, const std::function<void()>& action);

class FolderTest : public ::testing::Test {
 protected:
  FolderTest();

  const std::filesystem::path& folder() const { return folder_.path(); }
  std::filesystem::path write(const std::string& name, const std::string& bytes) const;

  // Sorted.
  std::vector<std::string> names_in(const std::string& subfolder = "") const;

 private:
  os::ScopedRemoval folder_;
};

}  // namespace anygpu::data
