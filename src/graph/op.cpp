#include "graph/op.h"

#include <bit>

#include "graph/call.h"
#include "support/overloaded.h"

namespace anygpu {

ScalarOp combiner_of(Reduction reduction) {
  constexpr std::array kCombiners = {ScalarOp::add, ScalarOp::maximum, ScalarOp::minimum};
  return kCombiners[static_cast<size_t>(reduction)];
}

double identity_of(Reduction reduction, DType dtype) {
  if (reduction == Reduction::sum) return 0;
  return reduction == Reduction::max ? lowest_of(dtype) : highest_of(dtype);
}

// By bits, so that 0 and -0 differ and NaN equals itself.
bool op::Fill::operator==(const Fill& other) const {
  return std::bit_cast<uint64_t>(value) == std::bit_cast<uint64_t>(other.value);
}

bool op::Scan::operator==(const Scan& other) const {
  const auto node = [](const Scan& result) { return result.stacked ? *result.stacked : Value(); };
  return loop == other.loop && carry == other.carry && node(*this) == node(other);
}

std::string_view name_of(const Op& op) {
  using Name = std::string_view;
  static constexpr std::array<Name, 3> kReductions = {"sum", "max", "min"};
  static constexpr std::array<Name, 4> kProducts = {"matmul", "convolution", "input_gradient",
                                                    "filter_gradient"};
  static constexpr std::array<Name, 6> kAttentions = {"attention",          "attention_maxima",
                                                      "attention_log_sums", "query_gradient",
                                                      "key_gradient",       "value_gradient"};
  static constexpr std::array<Name, 6> kStencils = {"sum_pool",          "max_pool",
                                                    "argmax_pool",       "depthwise",
                                                    "max_pool_gradient", "depthwise_gradient"};
  return std::visit(
      Overloaded{
          [](const op::Input&) -> Name { return "input"; },
          [](const op::Fill&) -> Name { return "fill"; },
          [](const op::Iota&) -> Name { return "iota"; },
          [](const op::Map& map) { return row_of(map.op).name; },
          [](const op::Reshape&) -> Name { return "reshape"; },
          [](const op::Transpose&) -> Name { return "transpose"; },
          [](const op::Broadcast&) -> Name { return "broadcast"; },
          [](const op::Slice&) -> Name { return "slice"; },
          [](const op::Flip&) -> Name { return "flip"; },
          [](const op::Pad&) -> Name { return "pad"; },
          [](const op::Concat&) -> Name { return "concat"; },
          [](const op::Gather&) -> Name { return "gather"; },
          [](const op::Scatter&) -> Name { return "scatter"; },
          [](const op::RadixHistogram&) -> Name { return "radix_histogram"; },
          [](const op::Windows&) -> Name { return "windows"; },
          [](const op::OverlapAdd&) -> Name { return "overlap_add"; },
          [](const op::Reduce& reduce) { return kReductions[static_cast<int>(reduce.reduction)]; },
          [](const op::Product& product) { return kProducts[static_cast<int>(product.kind)]; },
          [](const op::Attention& part) { return kAttentions[static_cast<int>(part.result)]; },
          [](const op::TileTransform&) -> Name { return "winograd"; },
          [](const op::Stencil& stencil) { return kStencils[static_cast<int>(stencil.kind)]; },
          [](const op::Scan&) -> Name { return "scan"; },
          [](const op::Call& call) -> Name { return call.callee->name; },
          [](const op::CustomGradient&) -> Name { return "custom_gradient"; },
          [](const op::Barrier&) -> Name { return "barrier"; },
          [](const op::Check&) -> Name { return "check"; },
          [](const op::Complex&) -> Name { return "complex"; },
          [](const op::RealPart&) -> Name { return "real"; },
          [](const op::ImaginaryPart&) -> Name { return "imaginary"; },
          [](const op::Inlined&) -> Name { return "inlined"; },
          [](const op::InlinedResult&) -> Name { return "inlined_result"; },
      },
      op);
}

}  // namespace anygpu
