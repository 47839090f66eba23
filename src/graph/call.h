// Custom calls, which are opaque to the compiler: a user's kernel, or a function on the host.
#pragma once

#include <cstddef>
#include <span>

#include "graph/value.h"

namespace anygpu {

// Where a tensor lies. Only its device knows what `memory` is.
struct Region {
  void* memory;
  int64_t offset;
  int64_t bytes;
};

struct Callee {
  enum class Role : uint8_t {
    read,
    scalar,  // read, and passed to a kernel by value
    update,  // a result that starts as a copy of its argument
    write,   // a result that has no argument; all of it must be written
  };

  struct Parameter {
    Role role;
    TensorType type;

    bool is_result() const { return role == Role::update || role == Role::write; }
  };

  // Callees are told apart by their name, parameters, source and sizes.
  std::string name;
  std::vector<Parameter> parameters;

  // A callee has one of three forms. The first is a function that gets a row-major copy of each
  // parameter in host memory.
  std::function<void(const std::vector<std::span<std::byte>>&)> on_host = {};

  // The second gets regions of device memory. It must not wait for the device, and reaches the
  // memory only through a StagingBuffer.
  std::function<void(std::span<const Region>)> on_regions = {};

  // The third is source in the back end's language that defines the kernel `name`, with its
  // work-items in up to three dimensions.
  std::string source = {};
  Shape items = {};
  Shape group = {};  // empty for the driver's choice

  bool is_urgent = false;  // it is scheduled as soon as its arguments are ready
  int64_t own_bytes = 0;   // the device memory that it needs besides its parameters
};

// Takes an argument for each parameter whose role is not `write`, and returns the results in the
// order of their parameters.
Values call(Callee callee, Values arguments);

// A new op::Call node for each result of a callee.
Values call_results(const std::shared_ptr<const Callee>& callee, const Values& arguments);

// The argument that an op::Call has for a parameter of its callee.
const Value& argument_for(const Value& result, size_t parameter);

}  // namespace anygpu
