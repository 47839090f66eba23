// Your own OpenCL C. It needs an OpenCL device.
#pragma once

#include "anygpu/array.h"

namespace ag {

class Kernel {
 public:
  Kernel(std::string source, std::string name);

  // A pointer parameter gets an array's elements in row-major order. Unless it points to const, the
  // kernel's writes are assigned to that array. Any other parameter takes one number. `items` and
  // `group` count work-items in up to three dimensions.
  void operator()(const Arrays& arguments, const Shape& items, const Shape& group = {}) const;

 private:
  std::string source_;
  std::string name_;
};

using Names = std::vector<std::string>;

// Statements for one element, such as "z = a * x + y". `i` is the element's index, and `T` is the
// common type of the inputs. The outputs have that type unless `dtypes` says otherwise. A name may
// be both an input and an output.
struct ElementwiseKernel {
  Arrays operator()(const Arrays& arguments, const std::vector<DType>& dtypes = {}) const;

  std::string operation;
  Names inputs;
  Names outputs;
  std::string preamble = {};
};

// A map-reduce. It evaluates the expression `map` for each element, and combines the values in any
// order with `reduce`, an expression of `a` and `b`.
struct ReductionKernel {
  Array operator()(const Arrays& arguments, const Axes& axis = {},
                   std::optional<DType> dtype = {}) const;

  std::string map;
  std::string reduce;
  std::string neutral;
  Names inputs;
  std::string preamble = {};
};

}  // namespace ag
