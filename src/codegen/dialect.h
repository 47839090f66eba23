// The boundary between the kernel generators and a shading language.
//
// Generators write only the syntax that C-like shading languages share: scalar `int`, `uint` and
// `float` variables, private arrays, operators, `min`, `clamp`, `fma`, `if` and `for`. They ask a
// Dialect for everything else. They never see a pointer: memory is reached through typed views.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "device/device_info.h"
#include "graph/scalar_ops.h"

namespace anygpu::codegen {

// One expression per lane of a vector.
using Lanes = std::vector<std::string>;

enum class Space : uint8_t { global, local };

// A named array of scalars in memory.
struct View {
  Space space;
  std::string name;
  DType dtype;
  bool is_writable = true;
  std::string array = {};  // the local array that holds it
};

// An element of a view. Its index is the sum of `offsets`, of which the last is constant once loops
// are unrolled. A vector that starts here is aligned to its size.
struct Location {
  View view;
  std::vector<std::string> offsets;
  bool steps_by_four = false;  // all offsets but the first are multiples of 4
};

// An element of the scratch memory, which is an array of 32-bit words in local memory that all
// kernels of a launch share. `index` counts elements of `dtype` from the word `first_word`.
struct ScratchElement {
  DType dtype;
  std::string first_word;
  std::string index;
};

// The statements of a kernel that uses a matrix unit may name the types LeftMatrix, RightMatrix and
// Sums. A whole subgroup calls these functions together. `first` is an address() in local memory,
// and `pitch` counts the elements from one line to the next.
//
//   load_left(first, pitch, along_depth)     along_depth is 1 if the lines run that way, else 0
//   load_right(first, pitch, along_depth)
//   zero_sums()
//   multiply_matrices(left, right, sums)     gives the new sums
//   store_sums(first, pitch, sums)           in rows of floats
//   subgroup_barrier()
struct MatrixUse {
  MatrixUnit unit = {};
  DType dtype = DType::float16;

  bool empty() const { return unit.kind == MatrixUnit::Kind::none; }
};

// A kernel function, apart from its parameters. The dialect declares `item`, the work-item's index
// in its one-dimensional work-group, before `statements`. A subgroup's items are consecutive.
struct KernelFunction {
  std::string label;
  int group_size = 1;
  int scratch_words = 0;
  bool has_wide_scratch = false;  // it holds 64-bit values
  std::string statements = {};
  size_t sizes = 0;  // how many int arguments size0, size1... it has
  MatrixUse matrices = {};
};

// The kernel's name and its source. The name is the label and a hash, so equal names mean equal
// sources.
using KernelSource = std::pair<std::string, std::string>;

// A method gives an expression, unless it says that it gives statements.
class Dialect {
 public:
  virtual ~Dialect() = default;

  // The type in which a value is computed: 16-bit floats as `float`, and booleans as `int`.
  virtual std::string compute_type(DType dtype) const = 0;
  // The type of `lanes` values in memory. 16-bit floats are their bits, two to a 32-bit word.
  virtual std::string storage_type(DType dtype, int lanes) const = 0;
  // The most values that storage_type() takes.
  virtual int max_lanes(DType dtype) const = 0;
  // The type of a comparison's result.
  virtual std::string condition_type() const = 0;

  virtual std::string literal(double value, DType dtype) const = 0;
  // `operand` is a name, a literal or in parentheses.
  virtual std::string convert(DType dtype, const std::string& operand) const = 0;
  // `dtype` is that of the result.
  virtual std::string scalar_op(ScalarOp op, DType dtype, Lanes arguments) const = 0;
  // Whether all or any of `conditions` hold, without a branch.
  virtual std::string all_of(const Lanes& conditions) const = 0;
  virtual std::string any_of(const Lanes& conditions) const = 0;

  // Whether the driver's compiler may fuse a * b + c unasked.
  virtual bool contracts() const = 0;
  // The statement that adds a scalar times a vector to the vector `sums`.
  virtual std::string multiply_add(DType dtype, int lanes, const std::string& sums,
                                   const std::string& scalar, const std::string& vector) const = 0;

  // A value of storage_type(dtype, lanes), from all its components or from one that fills them.
  virtual std::string vector(DType dtype, int lanes, const Lanes& components) const = 0;
  // Zero, to be assigned to a vector of floats.
  virtual std::string zero(DType dtype, int lanes) const = 0;
  // A scalar is its own component.
  virtual std::string component(const std::string& vector, int lane, int lanes) const = 0;
  // The first or second half of a vector of four.
  virtual std::string half(const std::string& vector, int which) const = 0;

  // Memory holds storage_type(dtype, lanes). The stores and atomic_or() give statements.
  virtual std::string load(const Location& from, DType dtype, int lanes) const = 0;
  virtual std::string store(const Location& to, DType dtype, int lanes,
                            const std::string& value) const = 0;
  virtual std::string load(const ScratchElement& from) const = 0;
  virtual std::string store(const ScratchElement& to, const std::string& value) const = 0;
  virtual std::string atomic_or(const ScratchElement& to, const std::string& bits) const = 0;

  // Statements. A constant converts `value` to its type. A local array holds `count` vectors, and
  // is used only through views, which start `offset` of their own elements into it.
  virtual std::string constant(const std::string& type, const std::string& name,
                               const std::string& value) const = 0;
  virtual std::string local_array(const std::string& name, DType dtype, int lanes, int64_t count,
                                  int alignment) const = 0;
  virtual std::string local_view(const View& view, const std::string& offset) const = 0;
  // It waits for the work-group, and orders its accesses to local memory.
  virtual std::string barrier() const = 0;
  // Whether compilers tend to make it wait for loads from global memory too.
  virtual bool barrier_awaits_loads() const = 0;
  // The line before a loop that is to be unrolled `factor` times, or wholly if that is 0.
  virtual std::string unroll(int factor) const = 0;
  // How many lines of a product's slice are worth unrolling.
  virtual int unrolled_lines() const = 0;

  // The name of a helper function; each dialect's functions.cpp defines them. A compute capability
  // above 0 allows forms for NVIDIA's cards. Helpers take memory as an address().
  virtual std::string function(std::string_view name, int compute_capability) const = 0;
  virtual std::string address(const Location& location) const = 0;

  // The index of the work-group. A launch that `is_split` is enqueued in several parts.
  virtual std::string group_index(int group_size, bool is_split) const = 0;

  // Its arguments are a buffer for each tensor, then each one's offset in elements, then `count`,
  // then the sizes.
  // `group` is the expression for the variable of that name.
  virtual KernelSource single_kernel(KernelFunction function, const std::vector<View>& tensors,
                                     const std::string& group) const = 0;

  // Its arguments are `buffers` buffers, a table of words, and its sizes. The table's word number
  // group_index() says where the group's entry starts. `statements` read that entry with
  // table_word(), and declare their tensors with buffer_view(), which gives a statement.
  virtual KernelSource batched_kernel(KernelFunction function, size_t buffers) const = 0;
  virtual std::string table_word(size_t word) const = 0;
  virtual std::string buffer_view(const View& view, size_t buffer,
                                  const std::string& offset) const = 0;
};

}  // namespace anygpu::codegen
