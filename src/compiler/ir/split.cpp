#include "compiler/ir/split.h"

#include <utility>

#include "support/integers.h"

namespace anygpu {
namespace {

// Parts start at a multiple of this, so that their loads stay aligned.
constexpr int64_t kPartMultiple = 8;

// Output s * outputs + i takes part s of the terms of output i.
void split_terms(ReduceWork& work, int64_t splits, std::optional<bool> checks_end) {
  const ReduceShape whole = work.shape;
  work.output_shape.clear();
  work.shape.outputs *= splits;
  work.shape.terms = ceil_div(whole.terms, splits);
  if (whole.terms_adjacent) work.shape.terms = round_up(work.shape.terms, kPartMultiple);
  const Index element = Index::variable(variable::kElement, work.shape.outputs);
  const Index term = element / whole.outputs * work.shape.terms +
                     Index::variable(variable::kTerm, work.shape.terms);
  const Index::Bindings at = {{variable::kElement, element % whole.outputs},
                              {variable::kTerm, term}};
  Bounds exists;
  if (checks_end.value_or(term.max() >= whole.terms)) exists.push_back({term, whole.terms});
  std::vector<Instruction>& steps = work.terms.instructions;
  for (Instruction& step : steps) {
    step.index = step.index.substitute(at).recombined();
    step.bounds = substitute(step.bounds, at);
    if (step.kind == Instruction::Kind::load) step.bounds = concatenated(step.bounds, exists);
  }
  for (size_t i = 0; i < work.reductions.size() && !exists.empty(); ++i) {
    const DType dtype = work.terms.dtype_of_result(i);
    const int identity = static_cast<int>(steps.size());
    steps.push_back({.kind = Instruction::Kind::literal,
                     .dtype = dtype,
                     .value = identity_of(work.reductions[i], dtype)});
    steps.push_back({.kind = Instruction::Kind::choose,
                     .dtype = dtype,
                     .arguments = {std::exchange(work.terms.results[i], identity + 1), identity},
                     .bounds = exists});
  }
}

}  // namespace

int64_t splits_for(const Kernel& kernel, const Target& target) {
  if (const auto* reduce = std::get_if<ReduceWork>(&kernel.work)) {
    return target.splits(reduce->shape);
  }
  const auto* product = std::get_if<ProductWork>(&kernel.work);
  return product != nullptr ? target.splits(product->shape) : 1;
}

SplitKernel split(const Kernel& kernel, int64_t splits, std::vector<Slot>& slots,
                  std::optional<bool> checks_end) {
  SplitKernel both{kernel, kernel};
  Kernel& partial = both.partial;
  partial.elements *= splits;
  partial.epilogue = {};
  partial.outputs.clear();
  partial.whole = std::make_shared<const Kernel>(kernel);

  ReduceWork join{{kernel.elements, splits, kernel.elements == 1}, {Reduction::sum}, {}};
  std::vector<DType> dtypes;
  if (auto* reduce = std::get_if<ReduceWork>(&partial.work)) {
    split_terms(*reduce, splits, checks_end);
    join.reductions = reduce->reductions;
    for (size_t i = 0; i < join.reductions.size(); ++i) {
      dtypes.push_back(reduce->terms.dtype_of_result(i));
    }
  } else {
    auto& product = std::get<ProductWork>(partial.work);
    product.splits = splits;
    dtypes = {sums_of(product.shape.precision)};
  }

  const Index place = Index::variable(variable::kTerm, splits) * kernel.elements +
                      Index::variable(variable::kElement, kernel.elements);
  for (int i = 0; i < std::ssize(dtypes); ++i) {
    const int slot = static_cast<int>(slots.size());
    slots.push_back({partial.elements * size_of(dtypes[i])});
    partial.outputs.push_back(slot);
    partial.epilogue.instructions.push_back(
        {.kind = Instruction::Kind::result, .dtype = dtypes[i], .source = i});
    partial.epilogue.results.push_back(i);
    join.terms.instructions.push_back(
        {.kind = Instruction::Kind::load, .dtype = dtypes[i], .source = slot, .index = place});
    join.terms.results.push_back(i);
  }
  both.join.name = name_of(op::Reduce{join.reductions[0], {}});
  both.join.shape = {splits};
  both.join.is_join = true;
  both.join.work = std::move(join);
  return both;
}

}  // namespace anygpu
