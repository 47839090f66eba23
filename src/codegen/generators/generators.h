#pragma once

#include "codegen/code.h"
#include "codegen/gpu_target.h"
#include "compiler/ir/kernel.h"

namespace anygpu::codegen {

// An instruction of a body takes about as long as this many multiply-adds of a product.
constexpr int64_t kWorkPerInstruction = 16;

// The statements of one kernel. They may use each tensor_view(), the ints `group`, `item` and
// `count`, and the scratch memory. They never return early, so that several kernels can share a
// launch.
struct KernelCode {
  std::string text;
  int64_t groups = 1;
  int group_size = 1;
  int64_t count = 0;  // kept out of the text, so that kernels of different sizes can be equal
  int scratch_words = 0;
  bool has_wide_scratch = false;  // it holds 64-bit values
  double accesses_per_element = 0;
  int64_t work_per_group = 1;  // in multiply-adds, or what takes as long
  bool is_generic = false;
  std::vector<uint32_t> sizes = {};  // the further arguments of a generic kernel
  MatrixUse matrices = {};
};

// The ways to write a kernel that all give the same bits.
struct Variant {
  Form form = Form::specialized;
  std::optional<Tile> tile = {};  // for a product, in place of the target's
};

KernelCode generate_kernel(const Kernel& kernel, const GpuTarget& target, const Dialect& dialect,
                           const Variant& variant = {});

// The width of the vectors for which a reduction's order is laid out. It depends on the shape
// alone.
int reduction_lanes(const Kernel& kernel, const GpuTarget& target);

// Thread coarsening: what one work-item of a map or a reduction takes at a time. Each number
// divides the size of its axis.
struct Coarsening {
  int lanes = 1;      // elements or terms that are neighbours in memory
  Shape block = {};   // how many such vectors of elements, along each axis of their shape
  int64_t terms = 1;  // how many terms of a reduction whose lanes are elements
  // A generic kernel takes this many terms in an inner loop instead, in the same order. 0 for none.
  int64_t looped_terms = 0;

  int64_t size() const { return lanes * element_count(block) * terms; }
};

// The elements of work-item `i`.
std::vector<Index> elements_of(const Index& i, const Shape& shape, const Coarsening& coarsening,
                               Code& code);

// Each writes into `code`, which must be empty.
KernelCode generate_map(const Kernel& kernel, const GpuTarget& target, Code& code,
                        const Coarsening& coarsening);
KernelCode generate_reduce(const Kernel& kernel, const GpuTarget& target, Code& code,
                           const Coarsening& coarsening);
KernelCode generate_transform(const Kernel& kernel, const GpuTarget& target, Code& code);
KernelCode generate_scatter(const Kernel& kernel, const GpuTarget& target, Code& code);
KernelCode generate_radix_histogram(const Kernel& kernel, const GpuTarget& target, Code& code);
KernelCode generate_attention(const Kernel& kernel, const GpuTarget& target, Code& code);
KernelCode generate_product(const Kernel& kernel, Code& code, const Tile& tile,
                            const GpuTarget& target);
KernelCode generate_tensor_product(const Kernel& kernel, Code& code, const Tile& tile);
KernelCode generate_matrix_product(const Kernel& kernel, Code& code, const Tile& tile,
                                   const MatrixUnit& unit);

}  // namespace anygpu::codegen
