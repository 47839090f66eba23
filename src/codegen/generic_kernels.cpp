#include "codegen/generic_kernels.h"

#include <algorithm>

#include "compiler/ir/split.h"

namespace anygpu::codegen {
namespace {

constexpr size_t kMostOutlines = 1024;
constexpr size_t kMostPerOutline = 16;

// OpenCL promises 1,024 bytes of arguments, of which the tensors take up to 300.
constexpr size_t kMostSizes = 160;

// A known tile serves until the cost model expects it to take this many times the best one's time.
constexpr double kTolerableSlowdown = 2.5;
constexpr double kNegligibleCycles = 100'000;

// What a kernel does, without any size. It only narrows the search.
std::string outline_of(const Kernel& kernel) {
  std::string outline(1, static_cast<char>(kernel.work.index()));
  for (const Body* body : kernel.bodies()) {
    for (const Instruction& step : body->instructions) {
      outline += {static_cast<char>(step.kind), static_cast<char>(step.dtype),
                  static_cast<char>(step.op), static_cast<char>(step.index.terms().size())};
      // Each variant that is tried in vain costs a whole text, so layouts are told apart here.
      for (const auto& [factor, atom] : step.index.terms()) {
        if (factor == 1 && atom->kind == Atom::Kind::variable) outline += atom->text;
      }
    }
  }
  return outline;
}

// The next size may not be a multiple of the vectors, though this one is.
bool has_changing_rows(const Kernel& kernel, const ShapeChange& change) {
  const auto* reduce = std::get_if<ReduceWork>(&kernel.work);
  if (reduce != nullptr && !reduce->shape.terms_adjacent) {
    return change.sizes.contains(kernel.elements);
  }
  return (reduce != nullptr || std::holds_alternative<MapWork>(kernel.work)) &&
         !kernel.shape.empty() && change.sizes.contains(kernel.shape.back());
}

}  // namespace

std::vector<GenericKernels::Known> GenericKernels::known_for(const std::string& outline) {
  const std::lock_guard lock(mutex_);
  if (known_.size() > kMostOutlines) known_.clear();
  return known_[outline];
}

KernelCode GenericKernels::generate(const Kernel& kernel, const GpuTarget& target,
                                    const Dialect& dialect, const ShapeChange& change) {
  const std::string outline = outline_of(kernel);
  std::vector<Known> candidates = known_for(outline);
  Variant best{has_changing_rows(kernel, change) ? Form::generic_scalar : Form::generic};
  if (const auto* product = std::get_if<ProductWork>(&kernel.work)) {
    const Tile tile = *(best.tile = target.tiling(product->shape).tile);
    const auto cost = [&](const Tile& other) {
      return target.cost(product->shape, {other, product->splits});
    };
    const double limit =
        change.count > 1 ? cost(tile) * kTolerableSlowdown + kNegligibleCycles : cost(tile);
    std::erase_if(candidates,
                  [&](const Known& known) { return cost(*known.variant.tile) > limit; });
    std::ranges::stable_sort(candidates, {}, [&](const Known& x) { return cost(*x.variant.tile); });
  }
  std::ranges::stable_sort(candidates, {}, [](const Known& x) { return x.variant.form; });

  // One variant may have several texts, for operands in different layouts.
  std::map<std::pair<Form, std::string>, KernelCode> codes;
  const auto code_of = [&](const Variant& variant) -> KernelCode& {
    const auto [code, is_new] =
        codes.try_emplace({variant.form, variant.tile ? to_string(*variant.tile) : ""});
    if (is_new) code->second = generate_kernel(kernel, target, dialect, variant);
    return code->second;
  };
  const std::hash<std::string> hash;
  for (const auto& [variant, text_hash] : candidates) {
    if (hash(code_of(variant).text) == text_hash) return std::move(code_of(variant));
  }
  const KernelCode& code = code_of(best);
  if (code.sizes.size() > kMostSizes) return generate_kernel(kernel, target, dialect);
  const std::lock_guard lock(mutex_);
  std::vector<Known>& known = known_[outline];
  if (known.size() >= kMostPerOutline) known.erase(known.begin());
  known.push_back({best, hash(code.text)});
  return code;
}

std::vector<Kernel> kernels_for_other_sizes(const Plan& plan, const GpuTarget& target) {
  // Products are slow to build. They wait for a third size, since many runs have just two.
  const int count = plan.shape_change ? plan.shape_change->count : 0;
  std::vector<Kernel> kernels;
  std::vector<Slot> slots = plan.slots;
  for (const Kernel* given : plan.kernels()) {
    const Kernel& whole = given->whole ? *given->whole : *given;
    const auto* reduce = std::get_if<ReduceWork>(&whole.work);
    const bool is_due = reduce != nullptr ? count == 1 && !whole.is_join
                                          : count == 2 && target.is_gpu_like() &&
                                                std::holds_alternative<ProductWork>(whole.work);
    if (!is_due) continue;
    kernels.push_back(whole);
    for (const bool checks_end : {false, true}) {
      SplitKernel both = split(whole, 2, slots, checks_end);
      kernels.insert(kernels.end(), {std::move(both.partial), std::move(both.join)});
    }
  }
  return kernels;
}

}  // namespace anygpu::codegen
