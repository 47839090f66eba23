// Your own OpenCL C. It needs an OpenCL device.
#pragma once

#include "anygpu/array.h"

namespace ag {

class Kernel {
 public:
  Kernel(std::string source, std::string name);

  // A pointer gets an array's elements in row-major order. Unless it points at const, the array is
  // assigned what the kernel leaves there. Any other parameter takes one number. `items` and
  // `group` count work-items in up to three dimensions.
  void operator()(const Arrays& arguments, const Shape& items, const Shape& group = {}) const;

 private:
  std::string source_;
  std::string name_;
};

using Names = std::vector<std::string>;

// Statements for one element, such as "z = a * x + y". `i` is its position, and `T` the common type
// of the inputs, which outputs have unless `dtypes` says otherwise. A name may be both input and
// output.
struct ElementwiseKernel {
  Arrays operator()(const Arrays& arguments, const std::vector<DType>& dtypes = {}) const;

  std::string operation;
  Names inputs;
  Names outputs;
  std::string preamble = {};
};

// Joins the values of the expression `map`, in any order, with the expression `reduce` of `a` and
// `b`.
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
