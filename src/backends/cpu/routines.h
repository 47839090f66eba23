// The inner loops of the cpu device. The folder `loops` has them, built once per instruction set.
#pragma once

#include <cstdint>

#include "graph/op.h"

namespace anygpu::cpu {

// Routines may read this far beyond the end of any array, and write this far beyond a register's.
constexpr int kSlackBytes = 64;

// A register holds values of 32 or 64 bits; narrower types are widened.
inline int64_t register_size_of(DType dtype) {
  return size_of(dtype) == 8 ? 8 : 4;
}

// Works on `count` values of registers. `out` overlaps no input.
using Routine = void (*)(void* out, const void* const* in, int count, int32_t constant);

// Where the runs of a load start, and how each goes on.
struct Runs {
  const int32_t* starts;  // `count` of them, and as many after those that are only prefetched
  const int32_t* valid;   // null if all are; other runs are zeros
  int count;
  int length;
  int64_t stride;
};

// Between memory, where elements have their type's size, and registers.
using Load = void (*)(void* out, const void* memory, const Runs& runs);
using Store = void (*)(void* memory, const void* values, int count);

// A block of a product: sums[r][c] += left[rows[r] + depths[k]] * panel[k][c].
template <typename Real>
struct ProductBlock {
  const Real* left;
  const int32_t* rows;  // a multiple of the micro-kernel's
  int row_count;
  const int32_t* depths;
  int depth_count;
  const Real* panel;  // both this and `sums` are as wide as the micro-kernel
  Real* sums;
  bool first;  // the sums start from zero
};

// Copies right[columns[c] + depths[k]] to panel[k][c], and zeros to the rest of each line.
template <typename Real>
struct Packing {
  const Real* right;
  const int32_t* columns;
  int column_count;
  const int32_t* depths;
  int depth_count;
  Real* panel;
  int panel_width;
};

constexpr int kWidestMicroKernel = 64;

template <typename Real>
struct MicroKernel {
  int rows;
  int columns;
  void (*multiply)(const ProductBlock<Real>& block);
};

template <typename Real>
struct ProductRoutines {
  void (*pack)(const Packing<Real>& packing);

  // One, two and more vectors wide.
  MicroKernel<Real> micro_kernels[3];  // NOLINT(modernize-avoid-c-arrays): see loops/common.h
};

// A block of attention's scores. Each lane of a line belongs to one of the task's own rows.
struct ScoreBlock {
  float* scores;  // dot products at first
  int lines;
  int width;
  // Each has the layout of the scores, or is null.
  const float* bias;
  const int32_t* visible;
  const float* factors;
  float scale;  // of the dot products
  float soft_cap;
  float hidden_score;
  float softmax_factor;
  // A score does not count if direction * (line - lane) > limit.
  int direction;
  int limit;
};

// The running state of a softmax, with one value for each lane.
struct OnlineSoftmax {
  float* maxima;
  float* totals;
  float* sums;
  int sum_lines;
};

// Of each lane's query, or of each line's where the lanes are keys.
struct QueryStatistics {
  const float* maxima;
  const float* log_sums;
  const float* deltas;
};

// Some taps of a stencil along the last spatial axis. Within them, both numbers move by steps.
struct TapRun {
  int32_t source;  // the pixel that the first reads
  int32_t number;  // of the first, which is also the row of its weights
  int32_t count;
};

// What one tap of the other spatial axes adds to those.
struct TapLine {
  int32_t source;
  int32_t number;
};

// Neighbouring pixels of a stencil's result. Each takes its own run of taps on each of the lines.
struct StencilRow {
  const float* images;
  const void* second_input;
  int64_t channels;
  const TapLine* lines;
  int line_count;
  const TapRun* pixels;
  int pixel_count;
  int source_step;
  int number_step;
  int last_tap;
  void* results;  // as in a register
};

using StencilLoop = void (*)(const StencilRow& row);

struct Routines {
  const char* name;
  int width;  // floats per vector

  // The routine takes `op` as its constant.
  Routine (*scalar_op)(ScalarOp op, DType from, DType to);

  // Integer arithmetic for addresses.
  Routine fill;          // constant
  Routine count_from;    // constant + position
  Routine add_constant;  // in[0] + constant
  Routine add_multiple;  // in[0] + in[1] * constant
  Routine divide;        // in[0] / constant, for non-negative in[0]
  Routine clamp;         // in[0] clamped to [0, constant)
  Routine and_within;    // in[0] && 0 <= in[1] < constant

  Load (*load)(DType dtype);
  Store (*store)(DType dtype);  // of values that the type holds exactly

  // Each of `runs` values becomes a run that starts with it and goes on by `stride`.
  void (*spread)(void* out, const int32_t* values, int runs, int length, int32_t stride);

  // Joins `rows` rows of `width` values into `sums`, which is one row.
  using Fold = void (*)(void* sums, const void* values, int rows, int width);
  Fold (*fold)(ScalarOp op, DType dtype);

  // Both turn the scores into weights. The second also turns the weights' gradients into those of
  // the scaled dot products.
  void (*update_softmax)(const ScoreBlock& block, const OnlineSoftmax& state);
  void (*differentiate_softmax)(const ScoreBlock& block, const QueryStatistics& statistics,
                                float* gradients);

  StencilLoop (*stencil)(op::Stencil::Kind kind);

  const ProductRoutines<float>* float_products;
  const ProductRoutines<double>* double_products;
};

// clang-format off
namespace baseline { const Routines& routines(); }
namespace avx2 { const Routines& routines(); }
namespace avx512 { const Routines& routines(); }
// clang-format on

}  // namespace anygpu::cpu
