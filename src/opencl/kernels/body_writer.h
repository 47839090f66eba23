#pragma once

#include "compiler/kernel.h"
#include "opencl/kernels/code.h"

namespace anygpu::opencl {

// One C expression per lane.
using Lanes = std::vector<std::string>;

// The pointer through which a kernel reaches its nth access.
std::string tensor_name(size_t access);

std::string scalar_op_text(ScalarOp op, DType dtype, const std::vector<std::string>& arguments);

// Writes a kernel's bodies for several neighbouring elements at once, with vector loads and stores
// wherever the addresses allow.
class BodyWriter {
 public:
  BodyWriter(const Kernel& kernel, Code& code);

  // Lane n has `bindings`, with n added to the variable `along`. Returns the body's results.
  std::vector<Lanes> evaluate(const Body& body, const Index::Bindings& bindings,
                              const std::string& along, int lanes,
                              const std::vector<Lanes>& work_results = {});

  // Runs the epilogue and stores its results, for one element per lane.
  void finish_elements(const std::vector<Index>& elements, const std::vector<Lanes>& work_results);

  // How many loads and stores have been written.
  int memory_operations() const { return memory_operations_; }

 private:
  std::vector<Lanes> evaluate(const Body& body, std::vector<Index::Bindings> lanes,
                              const std::vector<Lanes>& work_results);
  std::string compute(const Instruction& step, const std::vector<std::string>& arguments,
                      const Index::Bindings& bindings);
  Lanes load(const Instruction& step, const std::vector<Index::Bindings>& lanes);
  std::string location(int slot, DType dtype, const Index& index, int width, bool written);

  const Kernel& kernel_;
  Code& code_;
  std::map<int, std::string> pointers_;
  int memory_operations_ = 0;
};

// first, first + 1, ...
std::vector<Index> consecutive(const Index& first, int count);

// The widest vector, up to `limit`, in which every load of `body` can follow the variable `along`.
int vector_width(const Body& body, const std::string& along, int64_t extent, int limit);

}  // namespace anygpu::opencl
