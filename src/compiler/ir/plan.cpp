#include "compiler/ir/plan.h"

#include <fmt/core.h>

#include "support/overloaded.h"
#include "support/text.h"

namespace anygpu {
namespace {

std::string describe_work(const Kernel& kernel) {
  return std::visit(
      Overloaded{
          [&](const MapWork&) { return fmt::format("{} elements", kernel.elements); },
          [](const ReduceWork& work) {
            return fmt::format("{} x {} terms", work.shape.outputs, work.shape.terms);
          },
          [](const LoopWork&) { return std::string("a loop"); },
          [](const CallWork&) { return std::string("a call"); },
          [](const ScatterWork& work) { return fmt::format("{} values", work.count); },
          [](const RadixHistogramWork& work) {
            return fmt::format("{} rows of {}", work.rows, work.length);
          },
          [](const TransformWork& work) { return fmt::format("{} tiles", work.tiles); },
          [](const StencilWork& work) {
            return to_string(work.shapes.front()) + " to " + to_string(work.shapes.back());
          },
          [](const AttentionWork& work) {
            return fmt::format("{} x {} heads of [{} x {} x {}]", work.shape.batch,
                               work.shape.heads, work.shape.queries, work.shape.keys,
                               work.shape.features);
          },
          [](const ProductWork& work) {
            return fmt::format("{} x [{} x {} x {}] in {} part(s)", work.shape.batch,
                               work.shape.rows, work.shape.columns, work.shape.depth, work.splits);
          },
      },
      kernel.work);
}

}  // namespace

std::vector<const Kernel*> Plan::kernels() const {
  std::vector<const Kernel*> all;
  for (const Stage& stage : stages) {
    for (const Kernel& kernel : stage) all.push_back(&kernel);
  }
  return all;
}

Motion motion_of(const Plan& plan, int slot) {
  Motion motion;
  for (; slot >= 0; slot = plan.slots[slot].within) {
    const Slot& view = plan.slots[slot];
    if (view.stride != 0) motion.push_back({view.repetition, view.stride});
  }
  return motion;
}

std::string describe(const Plan& plan) {
  std::string text;
  size_t number = 0;
  for (size_t stage = 0; stage < plan.stages.size(); ++stage) {
    for (const Kernel& kernel : plan.stages[stage]) {
      for (const auto& [first, end, steps, guard] : plan.repetitions) {
        if (first != number) continue;
        text += guard < 0 ? fmt::format("{} times", steps)
                          : fmt::format("{} ${}", steps == 1 ? "if" : "while", guard);
        text += fmt::format(", {} kernels:\n", end - first);
      }
      ++number;
      std::vector<std::string> reads;
      std::vector<std::string> writes;
      for (const Access& access : kernel.accesses()) {
        (access.written ? writes : reads).push_back(fmt::format("${}", access.slot));
      }
      text +=
          fmt::format("{:3} {}: {}; {} -> {}  # {}\n", stage, kernel.name, describe_work(kernel),
                      join(reads, " "), join(writes, " "), join(kernel.origins, ", "));
    }
  }
  for (size_t slot = 0; slot < plan.slots.size(); ++slot) {
    const Slot& view = plan.slots[slot];
    if (view.within < 0) continue;
    text += fmt::format("${} is ${} from byte {}{}\n", slot, view.within, view.offset,
                        view.stride == 0 ? "" : fmt::format(", {:+} per step", view.stride));
  }
  for (const int64_t bytes : plan.slab_bytes)
    text += fmt::format("slab of {}\n", format_bytes(bytes));
  return text;
}

}  // namespace anygpu
