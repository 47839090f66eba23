#include "codegen/body_writer.h"
#include "codegen/generators/generators.h"
#include "support/integers.h"

namespace anygpu::codegen {

// Each work-item writes one value, so writes to neighbouring indices coalesce.
KernelCode generate_scatter(const Kernel& kernel, const GpuTarget& target, Code& code) {
  const auto& work = std::get<ScatterWork>(kernel.work);
  const int group_size = target.group_size();
  BodyWriter writer(kernel, code);
  code.line("const int i = group * {} + item;", group_size);
  code.block("if (i < count)", [&] {
    const Index::Bindings at = {{variable::kElement, Index::variable("i", work.count)}};
    const std::vector<Lanes> placement = writer.evaluate(work.placements, {at}, {});
    const Index position = code.variable("position", placement[0][0], INT32_MAX);
    Bounds exists;
    code.require(exists, position, "elements", kernel.elements);
    code.only_if(exists, [&] { writer.store(0, position, placement[1]); });
  });
  return {.text = code.text(),
          .groups = ceil_div(work.count, group_size),
          .group_size = group_size,
          .count = work.count,
          .work_per_group =
              kWorkPerInstruction * std::ssize(work.placements.instructions) * group_size};
}

}  // namespace anygpu::codegen
