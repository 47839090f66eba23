#pragma once

#include "anygpu/transforms.h"
#include "arrays/core/operation.h"
#include "arrays/core/subgraph.h"

namespace ag {

// A function that is traced once. A call then adds only one node to the lazy graph, which is
// expanded when that graph is planned. Unlike with jit, its work fuses with the work around it,
// and plain numbers stay data. It must not be called within a Trace.
class InlinedFunction {
 public:
  // Fails with a TypeError if the function needs the value of an argument.
  InlinedFunction(const Function& function, const Arrays& examples);

  // The arguments must have the shapes and types of the examples.
  Arrays operator()(const Arrays& arguments) const;

  // Whether this thread is within the constructor.
  static bool is_tracing();

 private:
  struct Result {
    bool is_parameter;  // in another shape, so that it needs no kernel
    size_t index;       // among the parameters or the outputs
    anygpu::TensorType type;
  };

  Device device_;
  Values constants_;  // stored arrays, which follow the arguments
  std::shared_ptr<const anygpu::Subgraph> graph_;
  std::vector<Result> results_;
};

}  // namespace ag
