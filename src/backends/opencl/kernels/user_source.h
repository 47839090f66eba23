// A user's own OpenCL C, changed as little as it takes to launch it. Every line keeps its number.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "graph/call.h"

namespace anygpu::opencl {

struct UserParameter {
  std::string name;
  std::string type;  // all that stands before the name
  bool is_pointer = false;
  bool is_constant = false;    // what a pointer points at
  std::optional<DType> dtype;  // of that, where it is a built-in scalar type
};

// Fails if the source defines no such function.
std::vector<UserParameter> parameters_of(const std::string& source, const std::string& kernel);

// A name for the kernel that is unique to its text, and that text. It takes a buffer for each
// parameter, and then an offset for each.
std::pair<std::string, std::string> launchable_source(const Callee& callee);

// The driver's refusal, with the lines of the source that it names.
std::string explain_refusal(const Callee& callee, const std::string& refusal);

}  // namespace anygpu::opencl
