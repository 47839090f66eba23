#include "codegen/body_writer.h"
#include "codegen/generators/generators.h"
#include "support/integers.h"

namespace anygpu::codegen {

std::vector<Index> elements_of(const Index& i, const Shape& shape, const Coarsening& coarsening,
                               Code& code) {
  if (coarsening.block.empty()) return consecutive(i * coarsening.lanes, coarsening.lanes);
  Shape block = coarsening.block;
  block.back() = coarsening.lanes;
  Shape blocks = shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) blocks[axis] /= block[axis];
  Coordinates corner = unflatten(i, blocks);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    corner[axis] = code.variable(fmt::format("block{}", axis), corner[axis]) * block[axis];
  }
  std::vector<Index> elements;
  elements.reserve(coarsening.size());
  for (int64_t within = 0; within < coarsening.size(); ++within) {
    elements.push_back(flatten(corner, shape) + flatten(unflatten(within, block), shape));
  }
  return elements;
}

KernelCode generate_map(const Kernel& kernel, const GpuTarget& target, Code& code,
                        const Coarsening& coarsening) {
  const int group_size = target.group_size();
  const int64_t count = kernel.elements / coarsening.size();
  BodyWriter writer(kernel, code);
  code.line("const int i = group * {} + item;", group_size);
  code.block("if (i < count)", [&] {
    writer.write_epilogue(elements_of(Index::variable("i", count), kernel.shape, coarsening, code),
                          {});
  });
  return {
      .text = code.text(),
      .groups = ceil_div(count, group_size),
      .group_size = group_size,
      .count = count,
      .accesses_per_element = writer.memory_operations() / static_cast<double>(coarsening.size()),
      .work_per_group = kWorkPerInstruction * std::ssize(kernel.epilogue.instructions) *
                        group_size * coarsening.size()};
}

}  // namespace anygpu::codegen
