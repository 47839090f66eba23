// Small files in the formats that src/data reads, and a folder to put them in.
#pragma once

#include <filesystem>
#include <functional>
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
