#include "codegen/body_writer.h"
#include "codegen/generators.h"
#include "support/integers.h"

namespace anygpu::opencl {
namespace {

// The elements of work-item `i`.
std::vector<Index> elements_of(const Index& i, const Shape& shape, const Share& share, Code& code) {
  if (share.block.empty()) return consecutive(i * share.lanes, share.lanes);
  Shape block = share.block;
  block.back() = share.lanes;
  Shape blocks = shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) blocks[axis] /= block[axis];
  Coordinates corner = unflatten(i, blocks);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    corner[axis] = code.variable(fmt::format("block{}", axis), corner[axis]) * block[axis];
  }
  std::vector<Index> elements;
  elements.reserve(share.size());
  for (int64_t within = 0; within < share.size(); ++within) {
    elements.push_back(flatten(corner, shape) + flatten(unflatten(within, block), shape));
  }
  return elements;
}

}  // namespace

KernelCode generate_map(const Kernel& kernel, const GpuTarget& tuning, const Share& share) {
  const int group_size = tuning.group_size();
  const int64_t count = kernel.elements / share.size();
  Code code(tuning.compute_capability());
  BodyWriter writer(kernel, code);
  code.line("const int i = group * {} + item;", group_size);
  code.block("if (i < count)", [&] {
    writer.finish_elements(elements_of(Index::variable("i", count), kernel.shape, share, code), {});
  });
  return {.text = code.text(),
          .groups = ceil_div(count, group_size),
          .group_size = group_size,
          .count = count,
          .accesses_per_element = writer.memory_operations() / static_cast<double>(share.size()),
          .work_per_group = kWorkPerInstruction * std::ssize(kernel.epilogue.instructions) *
                            group_size * share.size()};
}

}  // namespace anygpu::opencl
