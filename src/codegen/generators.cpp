// Chooses how many elements a work-item takes, by counting the loads and stores of each choice.
#include "codegen/generators.h"

#include <algorithm>

namespace anygpu::opencl {
namespace {

class Chooser {
 public:
  Chooser(const Kernel& kernel, const GpuTarget& tuning)
      : kernel_(kernel),
        tuning_(tuning),
        reduce_(std::get_if<ReduceWork>(&kernel.work)),
        values_(kernel.elements * (reduce_ != nullptr ? reduce_->shape.terms : 1)),
        best_(generate(share_)) {}

  KernelCode choose() && {
    widen(tuning_.lanes(values_));
    if (tuning_.takes_blocks(values_ / share_.lanes)) {
      try_share({share_.lanes, reduce_ != nullptr ? block_of_terms() : block_of_elements()});
    }
    if (has_16_bit_tensors() && tuning_.takes_blocks(values_ / share_.size())) widen(8);
    return std::move(best_);
  }

 private:
  KernelCode generate(const Share& share) const {
    return (reduce_ != nullptr ? generate_reduce : generate_map)(kernel_, tuning_, share);
  }

  // More lanes are taken while they turn into wider loads and stores.
  void widen(int most_lanes) {
    int64_t extent = kernel_.elements;
    if (reduce_ != nullptr && reduce_->shape.terms_adjacent) extent = reduce_->shape.terms;
    if (reduce_ == nullptr && !share_.block.empty()) extent = kernel_.shape.back();
    for (int lanes = share_.lanes * 2; lanes <= most_lanes && extent % lanes == 0; lanes *= 2) {
      if (!try_share({lanes, share_.block})) break;
    }
  }

  bool try_share(const Share& share) {
    const Body& body = reduce_ != nullptr ? reduce_->terms : kernel_.epilogue;
    if (share.size() == share_.size()) return false;
    if (share.size() > 4 &&
        share.size() * std::ssize(body.instructions) > tuning_.instructions_in_flight()) {
      return false;
    }
    KernelCode code = generate(share);
    if (code.accesses_per_element >= best_.accesses_per_element * 0.88 ||
        code.scratch_floats * size_of(DType::float32) > tuning_.scratch_bytes()) {
      return false;
    }
    best_ = std::move(code);
    share_ = share;
    return true;
  }

  // Neighbouring pixels share their windows' taps, and their channel's parameters. Two by two of
  // them also hold each phase of a stride of two.
  Shape block_of_elements() const {
    const Shape& shape = kernel_.shape;
    if (shape.size() < 2 || shape.back() % share_.lanes != 0) return {};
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
  const GpuTarget& tuning_;
  const ReduceWork* reduce_;
  int64_t values_;
  Share share_;
  KernelCode best_;
};

}  // namespace

KernelCode generate_kernel(const Kernel& kernel, const GpuTarget& tuning) {
  if (std::holds_alternative<TransformWork>(kernel.work)) return generate_transform(kernel, tuning);
  if (std::holds_alternative<ScatterWork>(kernel.work)) return generate_scatter(kernel, tuning);
  if (std::holds_alternative<RadixHistogramWork>(kernel.work))
    return generate_tally(kernel, tuning);
  if (std::holds_alternative<CallWork>(kernel.work)) return {};
  const auto* product = std::get_if<ProductWork>(&kernel.work);
  if (product == nullptr) return Chooser(kernel, tuning).choose();
  const Tile tile = tuning.tiling(product->shape).tile;
  return (tile.core == Core::tensor ? generate_tensor_product : generate_product)(kernel, tuning,
                                                                                  tile);
}

}  // namespace anygpu::opencl
