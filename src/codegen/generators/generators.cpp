// Chooses how many elements a work-item takes, by counting the loads and stores of each choice.
#include "codegen/generators/generators.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace anygpu::codegen {
namespace {

bool has_16_bit_tensors(const Kernel& kernel) {
  return std::ranges::any_of(kernel.accesses(),
                             [](const Access& access) { return is_16_bit_float(access.dtype); });
}

// The widest vector that is worth loading, if its instructions fit the registers.
int widest_lanes(const Kernel& kernel, const Body& body, const GpuTarget& target) {
  const bool is_short = 8 * std::ssize(body.instructions) <= target.instructions_in_flight();
  const int usual = target.lanes(kMaxElements);
  if (usual == 1 || !is_short) return std::min(usual, 4);
  return has_16_bit_tensors(kernel) ? 8 : usual;
}

class CoarseningSearch {
 public:
  CoarseningSearch(const Kernel& kernel, const GpuTarget& target, const Dialect& dialect)
      : kernel_(kernel),
        target_(target),
        dialect_(dialect),
        reduce_(std::get_if<ReduceWork>(&kernel.work)),
        values_(kernel.elements * (reduce_ != nullptr ? reduce_->shape.terms : 1)) {}

  KernelCode specialized() {
    if (has_fixed_lanes()) return generate({reduction_lanes(kernel_, target_)});
    best_ = generate(coarsening_);
    widen(target_.lanes(values_));
    const int lanes = coarsening_.lanes;
    if (target_.takes_blocks(values_ / lanes)) {
      if (reduce_ == nullptr) try_coarsening({lanes, block_of_elements()});
      if (reduce_ != nullptr && try_coarsening({lanes, {}, block_of_terms()})) add_pixels();
    }
    if (has_16_bit_tensors(kernel_) && target_.takes_blocks(values_ / coarsening_.size())) widen(8);
    return std::move(best_);
  }

  // It cannot depend on the size. Only a block of terms is searched, which changes their order.
  KernelCode generic(Code& code) {
    if (has_fixed_lanes()) return generate({reduction_lanes(kernel_, target_)}, code);
    if (reduce_ != nullptr && reads_windows()) specialized();
    int lanes =
        widest_lanes(kernel_, reduce_ != nullptr ? reduce_->terms : kernel_.epilogue, target_);
    if (!code.has_vectors() || kernel_.elements % lanes != 0) lanes = 1;
    const bool has_inner_loop = reduce_ != nullptr && reads_windows();
    return generate({lanes, {}, 1, has_inner_loop ? coarsening_.terms : 0}, code);
  }

 private:
  // Its lanes decide the order of its terms.
  bool has_fixed_lanes() const { return reduce_ != nullptr && reduce_->shape.terms_adjacent; }

  KernelCode generate(const Coarsening& coarsening, Code& code) const {
    return (reduce_ != nullptr ? generate_reduce : generate_map)(kernel_, target_, code,
                                                                 coarsening);
  }

  KernelCode generate(const Coarsening& coarsening) const {
    Code code(dialect_, target_.compute_capability());
    return generate(coarsening, code);
  }

  // Doubles the lanes for as long as that saves loads and stores.
  void widen(int most_lanes) {
    int64_t extent = kernel_.elements;
    if (!coarsening_.block.empty()) {
      extent = (reduce_ != nullptr ? reduce_->output_shape : kernel_.shape).back();
    }
    for (int lanes = coarsening_.lanes * 2; lanes <= most_lanes && extent % lanes == 0;
         lanes *= 2) {
      if (!try_coarsening({lanes, coarsening_.block, coarsening_.terms})) break;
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

  bool reads_windows() const {
    return std::ranges::any_of(reduce_->terms.instructions,
                               [](const Instruction& step) { return step.bounds.size() > 1; });
  }

  int64_t block_of_terms() const {
    for (const int64_t terms : {4, 7, 2, 3, 5}) {
      const bool divides = kernel_.shape.back() % terms == 0 && reduce_->shape.terms % terms == 0;
      if (divides && reads_windows()) return terms;
    }
    return 1;
  }

  // The windows of neighbouring pixels overlap, so a row of taps serves several pixels.
  void add_pixels() {
    const Shape& shape = reduce_->output_shape;
    const int items = target_.items_per_output(reduce_->shape, reduction_lanes(kernel_, target_));
    if (items > 1 || shape.size() < 3 || shape.back() % coarsening_.lanes != 0) return;
    const size_t across = shape.size() - 2;
    for (const int64_t pixels : {4, 7, 2}) {
      Coarsening wider{coarsening_.lanes, Shape(shape.size(), 1), coarsening_.terms};
      wider.block[across] = pixels;
      if (shape[across] % pixels == 0 && try_coarsening(wider)) return;
    }
  }

  const Kernel& kernel_;
  const GpuTarget& target_;
  const Dialect& dialect_;
  const ReduceWork* reduce_;
  int64_t values_;
  Coarsening coarsening_;
  KernelCode best_;
};

KernelCode generate_into(Code& code, const Kernel& kernel, const GpuTarget& target,
                         const Variant& variant) {
  const auto& work = kernel.work;
  if (std::holds_alternative<AttentionWork>(work)) return generate_attention(kernel, target, code);
  if (std::holds_alternative<TransformWork>(work)) return generate_transform(kernel, target, code);
  if (std::holds_alternative<ScatterWork>(work)) return generate_scatter(kernel, target, code);
  if (std::holds_alternative<RadixHistogramWork>(work)) {
    return generate_radix_histogram(kernel, target, code);
  }
  if (std::holds_alternative<CallWork>(work)) return {};
  if (const auto* product = std::get_if<ProductWork>(&work)) {
    const Tile tile = variant.tile ? *variant.tile : target.tiling(product->shape).tile;
    if (tile.core == Core::matrix) {
      return generate_matrix_product(kernel, code, tile, target.matrix_unit());
    }
    if (tile.has_tensor_cores()) return generate_tensor_product(kernel, code, tile);
    return generate_product(kernel, code, tile, target);
  }
  CoarseningSearch search(kernel, target, code.dialect());
  return code.is_generic() ? search.generic(code) : search.specialized();
}

}  // namespace

KernelCode generate_kernel(const Kernel& kernel, const GpuTarget& target, const Dialect& dialect,
                           const Variant& variant) {
  Code code(dialect, target.compute_capability(), variant.form);
  KernelCode result = generate_into(code, kernel, target, variant);
  result.is_generic = code.is_generic();
  result.sizes = code.sizes();
  return result;
}

int reduction_lanes(const Kernel& kernel, const GpuTarget& target) {
  const auto& work = std::get<ReduceWork>(kernel.work);
  int lanes = widest_lanes(kernel, work.terms, target);
  if (work.shape.terms_adjacent) return lanes;
  const int64_t values = work.shape.outputs * work.shape.terms;
  if (!target.takes_blocks(values / 4)) lanes = std::min(lanes, target.lanes(values));
  return static_cast<int>(std::gcd<int64_t>(std::bit_floor<unsigned>(lanes), work.shape.outputs));
}

}  // namespace anygpu::codegen
