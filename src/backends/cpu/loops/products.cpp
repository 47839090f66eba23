// The micro-kernel of products, and the packing that feeds it.
#include "backends/cpu/loops/common.h"

// NOLINTBEGIN(modernize-avoid-c-arrays)
namespace anygpu::cpu::ANYGPU_INSTRUCTIONS {
namespace {

template <typename Real>
struct Vectors {
  using Reals [[gnu::vector_size(kWidth * 4), gnu::aligned(4), gnu::may_alias]] = Real;
  static constexpr int kLanes = sizeof(Reals) / sizeof(Real);
};

template <typename Real>
void pack(const Packing<Real>& given) {
  constexpr int kWords = sizeof(Real) / sizeof(Word);
  const Packing<Real> job = given;
  const bool adjacent = job.columns[job.column_count - 1] - job.columns[0] == job.column_count - 1;
  Real* line = job.panel;
  for (int k = 0; k < job.depth_count; ++k, line += job.panel_width) {
    const Real* from = job.right + job.depths[k];
    for (int c = 0; c < job.panel_width; c += Vectors<Real>::kLanes) {
      Words values{};
      if (adjacent && c < job.column_count) {
        const Words all = *reinterpret_cast<const Words*>(from + job.columns[c]);
        values =
            lane_numbers() < static_cast<uint32_t>((job.column_count - c) * kWords) ? all : values;
      }
      *reinterpret_cast<Words*>(line + c) = values;
    }
  }
  // Otherwise the depth is the adjacent direction.
  for (int c = 0; !adjacent && c < job.column_count; ++c) {
    const Real* from = job.right + job.columns[c];
    for (int64_t k = 0; k < job.depth_count; ++k)
      job.panel[k * job.panel_width + c] = from[job.depths[k]];
  }
}

// The left operand is read in place, through its tables, so a convolution needs no copy of its
// patches.
template <typename Real, int kRows, int kVectors>
void multiply(const ProductBlock<Real>& given) {
  using Reals = typename Vectors<Real>::Reals;
  const ProductBlock<Real> block = given;
  for (int first = 0; first < block.row_count; first += kRows) {
    Reals* stored = reinterpret_cast<Reals*>(block.sums) + int64_t{first} * kVectors;
    const Real* rows[kRows];
    Reals sums[kRows * kVectors];
#pragma GCC unroll 32
    for (int i = 0; i < kRows * kVectors; ++i) sums[i] = Reals{};
#pragma GCC unroll 16
    for (int r = 0; r < kRows; ++r) rows[r] = block.left + block.rows[first + r];
    const Reals* panel = reinterpret_cast<const Reals*>(block.panel);
    for (int k = 0; k < block.depth_count; ++k, panel += kVectors) {
      const int64_t depth = block.depths[k];
#pragma GCC unroll 16
      for (int r = 0; r < kRows; ++r) {
        const Real left = rows[r][depth];
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) sums[r * kVectors + v] += left * panel[v];
      }
    }
#pragma GCC unroll 32
    for (int i = 0; i < kRows * kVectors; ++i)
      stored[i] = block.first ? sums[i] : stored[i] + sums[i];
  }
}

template <typename Real, int kRows, int kVectors>
constexpr MicroKernel<Real> kMicroKernel = {kRows, kVectors* Vectors<Real>::kLanes,
                                            multiply<Real, kRows, kVectors>};

template <typename Real>
constexpr ProductRoutines<Real> kProducts = {
    pack<Real>,
    {kMicroKernel<Real, 8, 1>, kMicroKernel<Real, kRegisters == 32 ? 8 : 6, 2>,
     kRegisters == 32 ? kMicroKernel<Real, 6, 4> : kMicroKernel<Real, 4, 3>}};

}  // namespace

const ProductRoutines<float> kFloatProducts = kProducts<float>;
const ProductRoutines<double> kDoubleProducts = kProducts<double>;

}  // namespace anygpu::cpu::ANYGPU_INSTRUCTIONS
// NOLINTEND(modernize-avoid-c-arrays)
