#include "opencl/kernels/body_writer.h"
#include "opencl/kernels/generators.h"
#include "support/integers.h"

namespace anygpu::opencl {

KernelCode generate_map(const Kernel& kernel, const Tuning& tuning, int lanes) {
  const int group_size = tuning.group_size();
  const int64_t count = kernel.elements / lanes;
  Code code;
  BodyWriter writer(kernel, code);
  code.line("const int i = group * {} + item;", group_size);
  code.block("if (i < count)", [&] {
    writer.finish_elements(consecutive(Index::variable("i", count) * lanes, lanes), {});
  });
  return {.text = code.text(),
          .groups = ceil_div(count, group_size),
          .group_size = group_size,
          .count = count,
          .accesses_per_element = static_cast<double>(writer.memory_operations()) / lanes,
          .work_per_group =
              kWorkPerInstruction * std::ssize(kernel.epilogue.instructions) * group_size * lanes};
}

}  // namespace anygpu::opencl
