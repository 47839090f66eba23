// Once convolutions are padded in memory, every address in a product is a part that depends on the
// row or column plus a part that depends on the depth. Tables of those parts drive one
// micro-kernel.
#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

#include "backends/cpu/passes.h"
#include "support/integers.h"

namespace anygpu::cpu {
namespace {

constexpr int64_t kPanelBytes = 24576;  // stays in the first-level cache
constexpr int64_t kMaxTaskRows = 960;   // their sums stay in the second
constexpr int64_t kMinTaskRows = 96;    // pay for packing a panel
constexpr int64_t kTasksPerThread = 4;
constexpr int64_t kMaxTaskSums = 1 << 18;  // of a task that takes whole rows

template <typename Real>
const MicroKernel<Real>& micro_kernel_for(const ProductShape& shape,
                                          const ProductRoutines<Real>& routines) {
  // The narrowest micro-kernel is limited by its loads, so it costs most per element.
  const auto cost = [&](const MicroKernel<Real>& kernel) {
    const int vectors = kernel.columns / routines.micro_kernels[0].columns;
    return round_up(shape.columns, kernel.columns) * round_up(shape.rows, kernel.rows) *
           (vectors == 1   ? 16
            : vectors == 2 ? 11
                           : 10);
  };
  return *std::ranges::min_element(routines.micro_kernels, {}, cost);
}

template <typename Real>
int64_t rows_per_task(const ProductShape& shape, int64_t splits, const MicroKernel<Real>& kernel,
                      int threads) {
  const int64_t others = shape.batch * splits * ceil_div(shape.columns, kernel.columns);
  const int64_t wanted =
      std::min(ceil_div(threads * kTasksPerThread, others), shape.rows / kMinTaskRows);
  const int64_t blocks = std::max(wanted, ceil_div(shape.rows, kMaxTaskRows));
  return round_up(ceil_div(shape.rows, blocks), kernel.rows);
}

// For tasks that take whole rows. Each thread gets equally many.
int64_t whole_rows_per_task(const ProductShape& shape, int threads) {
  const int64_t most = std::clamp<int64_t>(kMaxTaskSums / shape.columns, 1, kMaxTaskRows);
  const int64_t blocks = ceil_div(shape.rows, most);
  return ceil_div(shape.rows, shape.batch > 1 ? blocks : round_up(blocks, threads));
}

const Instruction& load_of(const Body& body) {
  return body.instructions[body.results[0]];
}

// The values of an index along one variable, with the other two at zero, for every product of a
// batch.
class Table {
 public:
  // The value where a bound fails. The bounds must not depend on the other variables.
  static constexpr int32_t kOutside = INT32_MIN;

  Table(const Index& index, const Bounds& bounds, const char* along, int64_t extent, int64_t batch,
        const Routines& routines)
      : extent_(extent) {
    const auto bindings = [=](const Index& position) {
      Index::Bindings at = {{variable::kRow, 0}, {variable::kColumn, 0}, {variable::kDepth, 0}};
      at[along] = position % extent;
      at[variable::kBatch] = position / extent;
      return at;
    };
    using Kind = Instruction::Kind;
    const Body body{
        {{.kind = Kind::index, .dtype = DType::int32, .index = index},
         {.kind = Kind::literal, .dtype = DType::int32, .value = kOutside},
         {.kind = Kind::choose, .dtype = DType::int32, .arguments = {0, 1}, .bounds = bounds}},
        {2}};
    const Evaluator evaluator(body, {batch * extent, 1, bindings}, {}, routines);
    Evaluator::Frame frame;
    evaluator.reserve(frame);
    values_.resize(batch * extent);
    evaluator.evaluate(frame, 0, batch * extent, {}, [&](int64_t first, int count) {
      std::memcpy(&values_[first], evaluator.result(frame, 0), count * sizeof(int32_t));
    });
  }

  const int32_t* of(int64_t batch) const { return &values_[batch * extent_]; }

 private:
  int64_t extent_;
  std::vector<int32_t> values_;
};

// The micro-kernel reads each element many times, so one of 16 bits is widened once, beforehand.
class WideOperand {
 public:
  WideOperand(const Body& body, const Slots& slots, Memory& wide)
      : dtype_(load_of(body).dtype), stored_(slots[load_of(body).source]), wide_(wide) {
    if (is_narrow()) wide.reserve(size() * size_of(DType::float32));
  }

  void prepare(Workspace& workspace) const {
    if (!is_narrow()) return;
    constexpr int64_t kPerTask = int64_t{kBlock} * kBlocksPerTask;
    const Load load = workspace.routines.load(dtype_);
    workspace.pool.run(ceil_div(size(), kPerTask), [&](int64_t task, int /*worker*/) {
      const auto first = static_cast<int32_t>(task * kPerTask);
      const int count = static_cast<int>(std::min(kPerTask, size() - first));
      const std::array<int32_t, 2> starts = {first, first};
      load(wide_.data<float>() + first, stored_.data(), {starts.data(), nullptr, 1, count, 1});
    });
  }

  template <typename Real>
  const Real* elements() const {
    return is_narrow() ? wide_.data<Real>() : reinterpret_cast<const Real*>(stored_.data());
  }

 private:
  bool is_narrow() const { return is_16_bit_float(dtype_); }
  int64_t size() const { return std::ssize(stored_) / size_of(dtype_); }

  DType dtype_;
  const std::span<std::byte>& stored_;
  const Memory& wide_;
};

// What the depth adds to an address.
Index depth_part(const Index& index) {
  return index - index.substitute({{variable::kDepth, 0}});
}

template <typename Real>
class Multiplier {
 public:
  Multiplier(const ProductWork& work, int64_t elements, std::optional<Epilogue> epilogue,
             const Slots& slots, Workspace& workspace, const ProductRoutines<Real>& routines)
      : workspace_(workspace),
        epilogue_(std::move(epilogue)),
        routines_(routines),
        shape_(work.shape),
        splits_(work.splits),
        split_elements_(elements / work.splits),
        kernel_(micro_kernel_for(shape_, routines)),
        task_rows_(epilogue_
                       ? round_up(whole_rows_per_task(shape_, workspace.pool.size()), kernel_.rows)
                       : rows_per_task(shape_, splits_, kernel_, workspace.pool.size())),
        panel_depth_(kPanelSize / kernel_.columns),
        left_(work.left, slots, workspace.wide_left),
        right_(work.right, slots, workspace.wide_right),
        rows_(table(load_of(work.left).index, {}, variable::kRow, shape_.rows)),
        positions_(table(work.position, work.bounds, variable::kRow, shape_.rows)),
        columns_(table(load_of(work.right).index, {}, variable::kColumn, shape_.columns)),
        left_depths_(
            table(depth_part(load_of(work.left).index), {}, variable::kDepth, shape_.depth)),
        right_depths_(table(depth_part(load_of(work.right).index), load_of(work.right).bounds,
                            variable::kDepth, shape_.depth)) {
    const int64_t words = own_words() + (epilogue_ ? task_rows_ * shape_.columns : 0);
    for (Workspace::Worker& worker : workspace.workers)
      worker.scratch.reserve(words * int64_t{sizeof(Real)});
  }

  void operator()(std::span<void* const> work_results) const {
    left_.prepare(workspace_);
    right_.prepare(workspace_);
    const int64_t panels = ceil_div(shape_.columns, kernel_.columns);
    const int64_t blocks = ceil_div(shape_.rows, task_rows_);
    if (epilogue_) {
      return workspace_.pool.run(shape_.batch * blocks, [&](int64_t task, int worker) {
        finish_rows(*epilogue_, task / blocks, task % blocks * task_rows_,
                    workspace_.workers[worker]);
      });
    }
    auto* results = static_cast<Real*>(work_results[0]);
    workspace_.pool.run(splits_ * shape_.batch * blocks * panels, [&](int64_t task, int worker) {
      const int64_t product = task / panels / blocks;
      multiply({product / shape_.batch, product % shape_.batch, task / panels % blocks * task_rows_,
                task % panels * kernel_.columns},
               results, workspace_.workers[worker].scratch);
    });
  }

 private:
  static constexpr int64_t kPanelSize = kPanelBytes / sizeof(Real);

  struct Task {
    int64_t split;
    int64_t batch;
    int64_t first_row;
    int64_t first_column;
    int64_t first_result = 0;  // the element with which the results start
  };

  int64_t own_words() const {
    return round_up(kPanelSize + task_rows_ * (kernel_.columns + 2) + 2 * panel_depth_, 16);
  }

  // The sums are still in the cache when the epilogue reads them.
  void finish_rows(const Epilogue& epilogue, int64_t batch, int64_t first_row,
                   Workspace::Worker& worker) const {
    Real* sums = worker.scratch.data<Real>() + own_words();
    const int64_t first = (batch * shape_.rows + first_row) * shape_.columns;
    for (int64_t column = 0; column < shape_.columns; column += kernel_.columns) {
      multiply({0, batch, first_row, column, first}, sums, worker.scratch);
    }
    const int64_t rows = std::min(task_rows_, shape_.rows - first_row);
    epilogue.run_on_rows(sums, first, first + rows * shape_.columns, worker.frame);
  }

  Table table(const Index& index, const Bounds& bounds, const char* along, int64_t extent) const {
    return {index, bounds, along, extent, shape_.batch, workspace_.routines};
  }

  // Copies the entries of [first, end) that `selector` has inside its bounds, and counts them.
  static int keep_inside(const int32_t* selector, const int32_t* other, int64_t first, int64_t end,
                         int32_t* kept_selector, int32_t* kept_other) {
    int count = 0;
    for (int64_t i = first; i < end; ++i) {
      kept_selector[count] = selector[i];
      kept_other[count] = other[i];
      count += selector[i] != Table::kOutside ? 1 : 0;
    }
    return count;
  }

  void multiply(const Task& task, Real* results, const Memory& scratch) const {
    auto* panel = scratch.data<Real>();
    Real* sums = panel + kPanelSize;
    auto* rows = reinterpret_cast<int32_t*>(sums + task_rows_ * kernel_.columns);
    int32_t* positions = rows + task_rows_;
    int32_t* left_depths = positions + task_rows_;
    int32_t* right_depths = left_depths + panel_depth_;

    const int row_count =
        keep_inside(positions_.of(task.batch), rows_.of(task.batch), task.first_row,
                    std::min(shape_.rows, task.first_row + task_rows_), positions, rows);
    if (row_count == 0) return;
    const int padded_rows = static_cast<int>(round_up(row_count, kernel_.rows));
    std::fill(rows + row_count, rows + padded_rows, rows[0]);
    const int columns =
        static_cast<int>(std::min<int64_t>(kernel_.columns, shape_.columns - task.first_column));

    Real* to = results + task.split * split_elements_ + task.first_column;
    // Where the output has the layout of the sums, the micro-kernel accumulates straight into it.
    const bool in_place = columns == kernel_.columns && padded_rows == row_count &&
                          positions[row_count - 1] - positions[0] == (row_count - 1) * columns;
    if (in_place) sums = to + (positions[0] - task.first_result);

    const int64_t begin = shape_.depth * task.split / splits_;
    const int64_t end = shape_.depth * (task.split + 1) / splits_;
    const int64_t step = ceil_div(end - begin, ceil_div(end - begin, panel_depth_));
    for (int64_t first = begin; first < end; first += step) {
      const int depth = keep_inside(right_depths_.of(task.batch), left_depths_.of(task.batch),
                                    first, std::min(end, first + step), right_depths, left_depths);
      routines_.pack({right_.elements<Real>(), columns_.of(task.batch) + task.first_column, columns,
                      right_depths, depth, panel, kernel_.columns});
      kernel_.multiply({left_.elements<Real>(), rows, padded_rows, left_depths, depth, panel, sums,
                        first == begin});
    }
    for (int64_t row = 0; !in_place && row < row_count; ++row) {
      std::memcpy(to + (positions[row] - task.first_result), sums + row * kernel_.columns,
                  columns * sizeof(Real));
    }
  }

  Workspace& workspace_;
  std::optional<Epilogue> epilogue_;
  const ProductRoutines<Real>& routines_;
  ProductShape shape_;
  int64_t splits_;
  int64_t split_elements_;
  const MicroKernel<Real>& kernel_;
  int64_t task_rows_;
  int64_t panel_depth_;
  WideOperand left_;
  WideOperand right_;
  Table rows_;
  Table positions_;
  Table columns_;
  Table left_depths_;
  Table right_depths_;
};

}  // namespace

int64_t product_tasks(const ProductShape& shape, const Routines& routines) {
  const MicroKernel<float>& kernel = micro_kernel_for(shape, *routines.float_products);
  return shape.batch * ceil_div(shape.columns, kernel.columns) *
         ceil_div(shape.rows, kMaxTaskRows / 2);
}

bool finishes_by_rows(const Kernel& kernel, const Workspace& workspace) {
  const auto* work = std::get_if<ProductWork>(&kernel.work);
  if (work == nullptr || work->splits > 1 || !work->bounds.empty()) return false;
  const ProductShape& shape = work->shape;
  const Index in_order = flatten(
      {Index::variable(variable::kBatch, shape.batch), Index::variable(variable::kRow, shape.rows),
       Index::variable(variable::kColumn, shape.columns)},
      {shape.batch, shape.rows, shape.columns});
  return work->position == in_order &&
         whole_rows_per_task(shape, workspace.pool.size()) >= kMinTaskRows;
}

Pass product_pass(const Kernel& kernel, bool has_epilogue, const Slots& slots,
                  Workspace& workspace) {
  const auto& work = std::get<ProductWork>(kernel.work);
  std::optional<Epilogue> epilogue;
  if (has_epilogue) epilogue.emplace(kernel, slots, workspace, work.shape.columns);
  const Routines& routines = workspace.routines;
  if (work.shape.precision == Precision::fp64) {
    return Multiplier(work, kernel.elements, epilogue, slots, workspace, *routines.double_products);
  }
  return Multiplier(work, kernel.elements, epilogue, slots, workspace, *routines.float_products);
}

}  // namespace anygpu::cpu
