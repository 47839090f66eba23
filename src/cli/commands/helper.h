// The hidden commands with which this program works for another process of anygpu's.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace anygpu::cli {

// The exit status, or nothing if the arguments are a user's.
std::optional<int> serve_as_helper(const std::vector<std::string>& arguments);

}  // namespace anygpu::cli
