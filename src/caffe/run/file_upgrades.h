// Rewriting files in today's form. Each function writes its output even if there was nothing to
// change, and returns whether there was.
#pragma once

#include <filesystem>

namespace anygpu::caffe {

bool upgrade_net_text(const std::filesystem::path& input, const std::filesystem::path& output);
bool upgrade_net_binary(const std::filesystem::path& input, const std::filesystem::path& output);
bool upgrade_solver_text(const std::filesystem::path& input, const std::filesystem::path& output);

}  // namespace anygpu::caffe
