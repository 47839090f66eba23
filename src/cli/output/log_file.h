#pragma once

#include <filesystem>
#include <string>

#include "os/growing_file.h"

namespace anygpu::cli {

// A file that is named as glog would name it, and that the link PROGRAM.INFO then leads to.
os::GrowingFile open_log_file(const std::filesystem::path& folder, const std::string& program);

}  // namespace anygpu::cli
