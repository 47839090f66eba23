#pragma once

#include "anygpu/transforms.h"
#include "arrays/core/operation.h"

namespace ag {

// A function that is traced once. Each call copies its graph into the lazy graph of the arguments,
// which costs far less than running the function again. Unlike with jit, nothing is compiled, so
// the copy fuses with the work around it, and plain numbers stay data.
class InlinedFunction {
 public:
  // Fails with a TypeError if the function needs the value of an argument.
  InlinedFunction(const Function& function, const Arrays& examples);

  // The arguments must have the shapes and types of the examples.
  Arrays operator()(const Arrays& arguments) const;

 private:
  struct Step {
    Value node;
    std::vector<size_t> inputs;  // indices among the arguments, and then the steps
    bool is_shared;              // a stored constant, which all calls read
  };

  Device device_;
  std::vector<anygpu::TensorType> argument_types_;
  std::vector<Step> steps_;
  std::vector<size_t> results_;
};

}  // namespace ag
