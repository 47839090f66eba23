// Blocked attention. A task owns as many rows as the micro-kernel is wide, one in each lane. Its
// scores and sums are then panels of that micro-kernel, and no step needs a transpose.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "backends/cpu/passes.h"
#include "support/error.h"
#include "support/integers.h"

namespace anygpu::cpu {
namespace {

constexpr int kLines = 96;  // of a block of scores; a multiple of every micro-kernel's rows
constexpr int kMostFeatures = 256;

// Evaluates a body with the variables `names` running over `shape`, in row-major order.
Evaluator evaluator_over(const Body& body, const std::array<const char*, 3>& names,
                         const Shape& shape, const Slots& slots, Workspace& workspace) {
  const auto bindings = [&](const Index& position) -> Index::Bindings {
    return {{names[0], position / (shape[1] * shape[2])},
            {names[1], position / shape[2] % shape[1]},
            {names[2], position % shape[2]}};
  };
  const int64_t positions = shape[0] * shape[1] * shape[2];
  const Evaluator::Space space = Evaluator::with_longest_runs(body, shape[2], [&](int length) {
    return Evaluator::Space{positions, length, bindings};
  });
  if (positions / space.run_length > kMaxElements) {
    fail("a mask for {} scores is too large for the cpu device; use a smaller batch", positions);
  }
  Evaluator evaluator(body, space, slots, workspace.routines);
  workspace.reserve(evaluator);
  return evaluator;
}

// A float32 copy of an operand, as [batch, rows, features] for each result of its body.
struct Matrix {
  Evaluator evaluator;
  int64_t rows;
  int features;
  int64_t size;
  size_t results;
  int64_t first_float;  // within the workspace's copies
};

// A worker's memory. The blocks and sums have a lane for each own row.
struct Scratch {
  std::array<float*, 2> own;
  std::array<float*, 2> blocks;  // the scores, and their gradients
  std::array<float*, 2> sums;
  std::array<float*, 3> masks;  // each for all lines of the other side
};

class Attention {
 public:
  Attention(const Kernel& kernel, const Slots& slots, Workspace& workspace)
      : work_(std::get<AttentionWork>(kernel.work)),
        outputs_(kernel.outputs),
        slots_(slots),
        workspace_(workspace),
        owns_keys_(work_.pass() == AttentionPass::keys),
        own_length_(owns_keys_ ? work_.shape.keys : work_.shape.queries),
        other_length_(owns_keys_ ? work_.shape.queries : work_.shape.keys),
        heads_per_key_(work_.shape.heads / work_.shape.key_heads),
        kernel_(micro_kernel()),
        width_(kernel_.columns) {
    const AttentionShape& shape = work_.shape;
    const int64_t heads = shape.batch * shape.heads;
    add_matrix(own_, work_.queries, {heads, shape.queries, shape.features});
    add_matrix(own_, work_.output_gradient, {heads, shape.queries, shape.value_features});
    add_matrix(other_, work_.keys, {heads / heads_per_key_, shape.keys, shape.features});
    add_matrix(other_, work_.values, {heads / heads_per_key_, shape.keys, shape.value_features});
    add_matrix(statistics_, work_.statistics, {heads, shape.queries, 1});
    if (owns_keys_) std::swap(own_, other_);
    std::array names = {variable::kBatch, variable::kRow, variable::kColumn};
    if (owns_keys_) std::swap(names[1], names[2]);
    for (const Body* body : {&work_.bias, &work_.visible, &work_.factors}) {
      std::optional<Evaluator>& mask = masks_.emplace_back();
      if (body->empty()) continue;
      mask.emplace(
          evaluator_over(*body, names, {heads, own_length_, other_length_}, slots, workspace));
    }
    // The last task reads the statistics of a whole block of lanes.
    workspace.work_results.reserve((copied_floats_ + width_) * size_of(DType::float32));
    const int64_t lines =
        4 * kFeatureLines + 2 * kLines + std::ranges::count(masks_, true, has_mask) * other_length_;
    for (auto& worker : workspace.workers)
      worker.scratch.reserve(lines * width_ * size_of(DType::float32));
  }

  void operator()() const {
    for (const auto* matrices : {&own_, &other_, &statistics_}) {
      for (const Matrix& matrix : *matrices) copy(matrix);
    }
    const int64_t blocks = ceil_div(own_length_, width_);
    const int64_t batches = own_[0].size / own_length_ / own_[0].features;
    workspace_.pool.run(batches * blocks, [&](int64_t task, int worker) {
      run_task(task / blocks, task % blocks * width_, workspace_.workers[worker]);
    });
  }

 private:
  using Result = op::Attention::Result;
  static constexpr int kFeatureLines = kMostFeatures + 8;  // with the micro-kernel's padding

  static bool has_mask(const std::optional<Evaluator>& mask) { return mask.has_value(); }

  const MicroKernel<float>& micro_kernel() const {
    const auto& kernels = workspace_.routines.float_products->micro_kernels;
    return *std::find_if(kernels, kernels + 2,
                         [&](const auto& x) { return x.columns >= own_length_; });
  }

  void add_matrix(std::vector<Matrix>& matrices, const Body& body, const Shape& shape) {
    if (body.empty()) return;
    const int64_t size = element_count(shape);
    matrices.push_back({evaluator_over(body, {variable::kBatch, variable::kRow, variable::kDepth},
                                       shape, slots_, workspace_),
                        shape[1], static_cast<int>(shape[2]), size, body.results.size(),
                        copied_floats_});
    copied_floats_ += size * std::ssize(body.results);
  }

  float* rows_of(const Matrix& x, int64_t batch, int64_t row) const {
    return workspace_.work_results.data<float>() + x.first_float +
           (batch * x.rows + row) * x.features;
  }

  void copy(const Matrix& x) const {
    for_each_block(x.evaluator, x.size, {}, workspace_,
                   [&](const Evaluator::Frame& frame, int64_t first, int count) {
                     for (size_t i = 0; i < x.results; ++i) {
                       std::memcpy(rows_of(x, 0, 0) + i * x.size + first,
                                   x.evaluator.result(frame, i), count * sizeof(float));
                     }
                   });
  }

  Scratch scratch_in(const Memory& memory) const {
    auto* next = memory.data<float>();
    const auto take = [&](int64_t lines) { return std::exchange(next, next + lines * width_); };
    const auto mask = [&](size_t i) { return masks_[i] ? take(other_length_) : nullptr; };
    return {{take(kFeatureLines), take(kFeatureLines)},
            {take(kLines), take(kLines)},
            {take(kFeatureLines), take(kFeatureLines)},
            {mask(0), mask(1), mask(2)}};
  }

  // sums[row][lane] = or += left[row * row_step + k * depth_step] * panel[k][lane]
  void multiply(const float* left, std::pair<int, int> rows, std::pair<int, int> depths,
                const float* panel, float* sums, bool first) const {
    std::array<int32_t, kFeatureLines> row_offsets;
    std::array<int32_t, kFeatureLines> depth_offsets;
    const auto padded = static_cast<int>(round_up(rows.first, kernel_.rows));
    for (int i = 0; i < padded; ++i) row_offsets[i] = std::min(i, rows.first - 1) * rows.second;
    for (int i = 0; i < depths.first; ++i) depth_offsets[i] = i * depths.second;
    kernel_.multiply(
        {left, row_offsets.data(), padded, depth_offsets.data(), depths.first, panel, sums, first});
  }

  void read_masks(int64_t query_batch, int64_t first, int lanes, const Scratch& scratch,
                  Evaluator::Frame& frame) const {
    for (size_t i = 0; i < masks_.size(); ++i) {
      const std::optional<Evaluator>& mask = masks_[i];
      if (!mask) continue;
      if (lanes < width_) std::fill_n(scratch.masks[i], other_length_ * width_, 0);
      for (int lane = 0; lane < lanes; ++lane) {
        const int64_t start = (query_batch * own_length_ + first + lane) * other_length_;
        mask->evaluate(frame, start, start + other_length_, {}, [&](int64_t at, int count) {
          const auto* values = static_cast<const float*>(mask->result(frame, 0));
          float* to = scratch.masks[i] + (at - start) * width_ + lane;
          for (int64_t n = 0; n < count; ++n)
            std::memcpy(to + n * width_, values + n, sizeof(float));
        });
      }
    }
  }

  ScoreBlock block_at(int64_t own, int64_t other, int lines, const Scratch& scratch) const {
    const Scoring& scoring = work_.scoring;
    const auto mask = [&](size_t i) {
      return masks_[i] ? scratch.masks[i] + other * width_ : nullptr;
    };
    const int64_t query_ahead = owns_keys_ ? other - own : own - other;
    const int64_t limit = scoring.diagonal ? *scoring.diagonal + query_ahead : kLines;
    const auto scale = static_cast<float>(scoring.scale);
    return {.scores = scratch.blocks[0],
            .lines = lines,
            .width = width_,
            .bias = mask(0),
            .visible = reinterpret_cast<const int32_t*>(mask(1)),
            .factors = mask(2),
            .scale = work_.is_plain() ? 1 : scale,
            .soft_cap = static_cast<float>(scoring.soft_cap),
            .hidden_score = static_cast<float>(scoring.hidden_score),
            .softmax_factor = work_.is_plain() ? scale : 1,
            .direction = owns_keys_ ? -1 : 1,
            .limit = static_cast<int>(std::clamp<int64_t>(limit, -kLines, kLines))};
  }

  // The rows of the other side that the causal mask leaves to a block.
  std::pair<int64_t, int64_t> range_for(int64_t first) const {
    const std::optional<int64_t>& diagonal = work_.scoring.diagonal;
    if (!diagonal) return {0, other_length_};
    if (owns_keys_) return {std::max<int64_t>(first - *diagonal, 0), other_length_};
    return {0, std::min(first + width_ + *diagonal, other_length_)};
  }

  void run_step(const ScoreBlock& block, int64_t batch, int64_t other, const float* statistics,
                const Scratch& scratch, const OnlineSoftmax& softmax) const {
    for (size_t i = 0; i < own_.size(); ++i) {
      const int features = other_[i].features;
      multiply(rows_of(other_[i], batch, other), {block.lines, features}, {features, 1},
               scratch.own[i], scratch.blocks[i], true);
    }
    const auto accumulate = [&](size_t i, const float* weights) {
      const int features = other_[i].features;
      multiply(rows_of(other_[i], batch, other), {features, 1}, {block.lines, features}, weights,
               scratch.sums[i], false);
    };
    if (statistics == nullptr) {
      workspace_.routines.update_softmax(block, softmax);
    } else {
      const int64_t size = statistics_[0].size;
      workspace_.routines.differentiate_softmax(
          block, {statistics, statistics + size, statistics + 2 * size}, scratch.blocks[1]);
      accumulate(0, scratch.blocks[1]);
    }
    if (work_.pass() != AttentionPass::queries) accumulate(1, scratch.blocks[0]);
  }

  void run_task(int64_t batch, int64_t first, Workspace::Worker& worker) const {
    const Scratch scratch = scratch_in(worker.scratch);
    const auto lanes = static_cast<int>(std::min<int64_t>(width_, own_length_ - first));
    for (size_t i = 0; i < own_.size(); ++i) {
      const float* rows = rows_of(own_[i], batch, first);
      for (int feature = 0; feature < own_[i].features; ++feature) {
        for (int lane = 0; lane < width_; ++lane) {
          scratch.own[i][feature * width_ + lane] =
              lane < lanes ? rows[lane * own_[i].features + feature] : 0;
        }
      }
    }
    for (size_t i = 0; i < other_.size(); ++i) {
      std::fill_n(scratch.sums[i], round_up(other_[i].features, kernel_.rows) * width_, 0);
    }
    std::array<float, kWidestMicroKernel> maxima;
    std::array<float, kWidestMicroKernel> totals{};
    maxima.fill(-INFINITY);
    const OnlineSoftmax softmax{maxima.data(), totals.data(), scratch.sums[1], other_[1].features};

    const auto [begin, end] = range_for(first);
    for (int64_t head = 0; head < (owns_keys_ ? heads_per_key_ : 1); ++head) {
      const int64_t query_batch = owns_keys_ ? batch * heads_per_key_ + head : batch;
      read_masks(query_batch, first, lanes, scratch, worker.frame);
      for (int64_t other = begin; other < end; other += kLines) {
        const auto lines = static_cast<int>(std::min<int64_t>(kLines, end - other));
        const float* statistics =
            statistics_.empty() ? nullptr
                                : rows_of(statistics_[0], query_batch, owns_keys_ ? other : first);
        run_step(block_at(first, other, lines, scratch),
                 owns_keys_ ? query_batch : batch / heads_per_key_, other, statistics, scratch,
                 softmax);
      }
    }
    for (int lane = 0; lane < lanes; ++lane) store_row(batch, first + lane, lane, scratch, softmax);
  }

  void store_row(int64_t batch, int64_t row, int lane, const Scratch& scratch,
                 const OnlineSoftmax& softmax) const {
    const float total = softmax.totals[lane] == 0 ? 1 : softmax.totals[lane];
    const float maximum = softmax.maxima[lane] == -INFINITY ? 0 : softmax.maxima[lane];
    const int64_t heads = owns_keys_ ? work_.shape.key_heads : work_.shape.heads;
    for (size_t output = 0; output < outputs_.size(); ++output) {
      const Result result = work_.results[output];
      std::byte* memory = slots_[outputs_[output]].data();
      if (result == Result::maxima || result == Result::log_sums) {
        reinterpret_cast<float*>(memory)[batch * own_length_ + row] =
            result == Result::maxima ? maximum : std::log(total);
        continue;
      }
      const size_t which = result == Result::output || result == Result::value_gradient ? 1 : 0;
      const float factor = which == 1 ? 1 / total : static_cast<float>(work_.scoring.scale);
      const int features = other_[which].features;
      std::array<float, kMostFeatures + kSlackBytes> values;
      std::array<float, kMostFeatures + kSlackBytes> rounded;
      for (int i = 0; i < features; ++i)
        values[i] = scratch.sums[which][i * width_ + lane] * factor;
      const std::array<const void*, 2> inputs = {values.data(), values.data()};
      round_(rounded.data(), inputs.data(), features, 0);
      const int64_t position =
          ((batch / heads * own_length_ + row) * heads + batch % heads) * features;
      store_(memory + position * size_of(work_.dtype()), rounded.data(), features);
    }
  }

  AttentionWork work_;
  std::vector<int> outputs_;
  const Slots& slots_;
  Workspace& workspace_;
  bool owns_keys_;
  int64_t own_length_;
  int64_t other_length_;
  int64_t heads_per_key_;
  const MicroKernel<float>& kernel_;
  int width_;
  Routine round_ = workspace_.routines.scalar_op(ScalarOp::cast, DType::float32, work_.dtype());
  Store store_ = workspace_.routines.store(work_.dtype());
  int64_t copied_floats_ = 0;
  std::vector<Matrix> own_;
  std::vector<Matrix> other_;
  std::vector<Matrix> statistics_;
  std::vector<std::optional<Evaluator>> masks_;  // the bias, the mask and the factors
};

}  // namespace

Pass attention_pass(const Kernel& kernel, const Slots& slots, Workspace& workspace) {
  return [attention = std::make_shared<Attention>(kernel, slots, workspace)](
             std::span<void* const>) { (*attention)(); };
}

}  // namespace anygpu::cpu
