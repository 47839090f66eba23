#pragma once

#include <gtest/gtest.h>

#include "os/files.h"

namespace anygpu::testing {

// No code page has all of these characters, and the last takes two units of UTF-16.
inline constexpr const char* kWorldlyName = "größe 学習 ש 🙂";

class InScratchFolder : public ::testing::Test {
 protected:
  InScratchFolder() { os::create_private_directory(folder()); }

  const std::filesystem::path& folder() const { return folder_.path(); }

 private:
  os::ScopedRemoval folder_{
      os::temporary_sibling(std::filesystem::temp_directory_path() / kWorldlyName)};
};

}  // namespace anygpu::testing
