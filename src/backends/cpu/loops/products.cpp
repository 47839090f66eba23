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

// Copies four columns of four adjacent depths, and returns false if the depths are not adjacent.
template <typename Real>
bool pack_square(const Packing<Real>& job, int column, int k) {
  using Four [[gnu::vector_size(4 * sizeof(Real)), gnu::aligned(4), gnu::may_alias]] = Real;
  if (sizeof(Real) > 4 || job.depths[k + 1] != job.depths[k] + 1 ||
      job.depths[k + 2] != job.depths[k] + 2 || job.depths[k + 3] != job.depths[k] + 3) {
    return false;
  }
  Four in[4];
  for (int i = 0; i < 4; ++i) {
    in[i] = *reinterpret_cast<const Four*>(job.right + job.columns[column + i] + job.depths[k]);
  }
  const Four low[2] = {{in[0][0], in[1][0], in[0][1], in[1][1]},
                       {in[2][0], in[3][0], in[2][1], in[3][1]}};
  const Four high[2] = {{in[0][2], in[1][2], in[0][3], in[1][3]},
                        {in[2][2], in[3][2], in[2][3], in[3][3]}};
  const Four out[4] = {{low[0][0], low[0][1], low[1][0], low[1][1]},
                       {low[0][2], low[0][3], low[1][2], low[1][3]},
                       {high[0][0], high[0][1], high[1][0], high[1][1]},
                       {high[0][2], high[0][3], high[1][2], high[1][3]}};
  for (int64_t i = 0; i < 4; ++i) {
    *reinterpret_cast<Four*>(job.panel + (k + i) * job.panel_width + column) = out[i];
  }
  return true;
}

// For an operand whose depth is the adjacent direction.
template <typename Real>
void pack_transposed(const Packing<Real>& job) {
  for (int column = 0; column < job.column_count; column += 4) {
    for (int first = 0; first < job.depth_count; first += 4) {
      const bool is_whole = column + 4 <= job.column_count && first + 4 <= job.depth_count;
      if (is_whole && pack_square(job, column, first)) continue;
      for (int64_t k = first; k < smaller(first + 4, job.depth_count); ++k) {
        for (int c = column; c < smaller(column + 4, job.column_count); ++c) {
          job.panel[k * job.panel_width + c] = job.right[job.columns[c] + job.depths[k]];
        }
      }
    }
  }
}

template <typename Real>
void pack(const Packing<Real>& given) {
  constexpr int kWords = sizeof(Real) / sizeof(Word);
  const Packing<Real> job = given;
  const bool adjacent = job.columns[job.column_count - 1] - job.columns[0] == job.column_count - 1;
  Real* line = job.panel;
  const bool is_overwritten = !adjacent && job.column_count == job.panel_width;
  for (int k = 0; k < job.depth_count && !is_overwritten; ++k, line += job.panel_width) {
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
  if (!adjacent) pack_transposed(job);
}

// The left operand is read in place, through its tables, so a convolution needs no copy of its
// patches.
template <typename Real, int kRows, int kVectors>
void multiply(const ProductBlock<Real>& given) {
  using Reals = typename Vectors<Real>::Reals;
  constexpr int kAhead = 2;
  const ProductBlock<Real> block = given;
  for (int first = 0; first < block.row_count; first += kRows) {
    Reals* stored = reinterpret_cast<Reals*>(block.sums) + int64_t{first} * kVectors;
    const Real* rows[kRows];
    Reals sums[kRows * kVectors];
#pragma GCC unroll 32
    for (int i = 0; i < kRows * kVectors; ++i) sums[i] = Reals{};
#pragma GCC unroll 16
    for (int r = 0; r < kRows; ++r) rows[r] = block.left + block.rows[first + r];
    // The hardware cannot foresee where the next rows begin.
    const int32_t* next = block.rows + smaller(first + kAhead * kRows, block.row_count - kRows);
    const Reals* panel = reinterpret_cast<const Reals*>(block.panel);
    for (int k = 0; k < block.depth_count; ++k, panel += kVectors) {
      const int64_t depth = block.depths[k];
      __builtin_prefetch(block.left + next[static_cast<unsigned>(k) % 8 * kRows / 8] + depth);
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
