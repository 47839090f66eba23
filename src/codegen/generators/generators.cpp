// Chooses how many elements a work-item takes, by counting the loads and stores of each choice.
#include "codegen/generators/generators.h"

#include <algorithm>

namespace anygpu::codegen {
namespace {

class CoarseningSearch {
 public:
  CoarseningSearch(const Kernel& kernel, const GpuTarget& target, const Dialect& dialect)
      : kernel_(kernel),
        target_(target),
        dialect_(dialect),
        reduce_(std::get_if<ReduceWork>(&kernel.work)),
        values_(kernel.elements * (reduce_ != nullptr ? reduce_->shape.terms : 1)),
        best_(generate(coarsening_)) {}

  KernelCode choose() && {
    widen(target_.lanes(values_));
    if (target_.takes_blocks(values_ / coarsening_.lanes)) {
      try_coarsening(
          {coarsening_.lanes, reduce_ != nullptr ? block_of_terms() : block_of_elements()});
    }
    if (has_16_bit_tensors() && target_.takes_blocks(values_ / coarsening_.size())) widen(8);
    return std::move(best_);
  }

 private:
  KernelCode generate(const Coarsening& coarsening) const {
    Code code(dialect_, target_.compute_capability());
    return (reduce_ != nullptr ? generate_reduce : generate_map)(kernel_, target_, code,
                                                                 coarsening);
  }

  // Doubles the lanes for as long as that saves loads and stores.
  void widen(int most_lanes) {
    int64_t extent = kernel_.elements;
    if (reduce_ != nullptr && reduce_->shape.terms_adjacent) extent = reduce_->shape.terms;
    if (reduce_ == nullptr && !coarsening_.block.empty()) extent = kernel_.shape.back();
    for (int lanes = coarsening_.lanes * 2; lanes <= most_lanes && extent % lanes == 0;
         lanes *= 2) {
      if (!try_coarsening({lanes, coarsening_.block})) break;
    }
  }

  bool try_coarsening(const Coarsening& coarsening) {
    const Body& body = reduce_ != nullptr ? reduce_->terms : kernel_.epilogue;
    if (coarsening.size() == coarsening_.size()) return false;
    if (coarsening.size() > 4 &&
        coarsening.size() * std::ssize(body.instructions) > target_.instructions_in_flight()) {
      return false;
    }
    KernelCode code = generate(coarsening);
    if (code.accesses_per_element >= best_.accesses_per_element * 0.88 ||
        code.scratch_words * size_of(DType::float32) > target_.scratch_bytes()) {
      return false;
    }
    best_ = std::move(code);
    coarsening_ = coarsening;
    return true;
  }

  // Neighbouring pixels load the same window elements and the same channel parameters. A block of
  // 2x2 pixels also covers every phase of a stride of two.
  Shape block_of_elements() const {
    const Shape& shape = kernel_.shape;
    if (shape.size() < 2 || shape.back() % coarsening_.lanes != 0) return {};
    Shape block(shape.size(), 1);
    for (size_t axis = shape.size() - 1; axis-- > 0 && element_count(block) < 4;) {
      if (shape[axis] % 2 == 0) block[axis] = 2;
    }
    return block;
  }

  Shape block_of_terms() const {
    const bool has_windows =
        std::ranges::any_of(reduce_->terms.instructions,
                            [](const Instruction& step) { return step.bounds.size() > 1; });
    if (reduce_->shape.terms_adjacent || !has_windows) return {};
    for (const int64_t terms : {4, 7, 2, 3}) {
      if (kernel_.shape.back() % terms == 0 && reduce_->shape.terms % terms == 0) return {terms};
    }
    return {};
  }

  bool has_16_bit_tensors() const {
    return std::ranges::any_of(kernel_.accesses(),
                               [](const Access& access) { return is_16_bit_float(access.dtype); });
  }

  const Kernel& kernel_;
  const GpuTarget& target_;
  const Dialect& dialect_;
  const ReduceWork* reduce_;
  int64_t values_;
  Coarsening coarsening_;
  KernelCode best_;
};

}  // namespace

KernelCode generate_kernel(const Kernel& kernel, const GpuTarget& target, const Dialect& dialect) {
  Code code(dialect, target.compute_capability());
  const auto& work = kernel.work;
  if (std::holds_alternative<TransformWork>(work)) return generate_transform(kernel, target, code);
  if (std::holds_alternative<ScatterWork>(work)) return generate_scatter(kernel, target, code);
  if (std::holds_alternative<RadixHistogramWork>(work)) {
    return generate_radix_histogram(kernel, target, code);
  }
  if (std::holds_alternative<CallWork>(work)) return {};
  const auto* product = std::get_if<ProductWork>(&work);
  if (product == nullptr) return CoarseningSearch(kernel, target, dialect).choose();
  const Tile tile = target.tiling(product->shape).tile;
  return (tile.core == Core::tensor ? generate_tensor_product : generate_product)(kernel, code,
                                                                                  tile);
}

}  // namespace anygpu::codegen
