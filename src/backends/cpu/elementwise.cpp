#include <algorithm>

#include "backends/cpu/passes.h"
#include "support/error.h"
#include "support/integers.h"

namespace anygpu::cpu {
namespace {

// Positions run over terms, and within a term over the neighbouring outputs that form a run.
Evaluator::Space column_space(const ReduceShape& shape, int width) {
  return {shape.outputs * shape.terms, width, [=](const Index& position) -> Index::Bindings {
            return {{variable::kElement, position / width / shape.terms * width + position % width},
                    {variable::kTerm, position / width % shape.terms}};
          }};
}

Evaluator::Space row_space(const ReduceShape& shape, int run_length) {
  Evaluator::Space space = column_space(shape, 1);
  space.run_length = run_length;
  return space;
}

class Reducer {
 public:
  Reducer(const ReduceWork& work, const Slots& slots, Workspace& workspace)
      : workspace_(workspace),
        shape_(work.shape),
        evaluator_(work.terms,
                   Evaluator::with_longest_runs(
                       work.terms, shape_.terms_adjacent ? shape_.terms : shape_.outputs,
                       [&](int length) {
                         return (shape_.terms_adjacent ? row_space : column_space)(shape_, length);
                       }),
                   slots, workspace.routines),
        width_(shape_.terms_adjacent ? 1 : evaluator_.run_length()) {
    if (shape_.outputs * shape_.terms / evaluator_.run_length() > kMaxElements) {
      fail("a reduction over {} values is too large for the cpu device; use a smaller batch",
           shape_.outputs * shape_.terms);
    }
    workspace.reserve(evaluator_);
    for (size_t i = 0; i < work.reductions.size(); ++i) {
      const DType dtype = work.terms.dtype_of_result(i);
      folds_.push_back(workspace.routines.fold(combiner_of(work.reductions[i]), dtype));
      identities_.emplace_back(identity_of(work.reductions[i], dtype), dtype);
    }
  }

  void operator()(std::span<void* const> results) const {
    const int64_t rows = shape_.outputs / width_;
    const int64_t per_task = ceil_div(int64_t{kBlock} * kBlocksPerTask, shape_.terms * width_);
    workspace_.pool.run(ceil_div(rows, per_task), [&](int64_t task, int worker) {
      reduce_rows(task * per_task, std::min(rows, (task + 1) * per_task), results,
                  workspace_.workers[worker].frame);
    });
  }

 private:
  // A row is `width_` outputs, and a line is one term of a row.
  void reduce_rows(int64_t first_row, int64_t end_row, std::span<void* const> results,
                   Evaluator::Frame& frame) const {
    const auto sums = [&](size_t result, int64_t row) {
      return static_cast<std::byte*>(results[result]) + row * width_ * identities_[result].bytes;
    };
    for (size_t i = 0; i < folds_.size(); ++i) {
      identities_[i].fill(sums(i, first_row), (end_row - first_row) * width_);
    }
    const auto fold = [&](int64_t position, int count) {
      const int64_t first = position / width_;
      const int64_t last = first + count / width_;
      for (int64_t line = first; line < last;) {
        const int64_t row = line / shape_.terms;
        const int64_t lines = std::min(last, (row + 1) * shape_.terms) - line;
        for (size_t i = 0; i < folds_.size(); ++i) {
          const auto* values = static_cast<const std::byte*>(evaluator_.result(frame, i));
          folds_[i](sums(i, row), values + (line - first) * width_ * identities_[i].bytes,
                    static_cast<int>(lines), width_);
        }
        line += lines;
      }
    };
    const int64_t per_row = shape_.terms * width_;
    evaluator_.evaluate(frame, first_row * per_row, end_row * per_row, {}, std::cref(fold));
  }

  Workspace& workspace_;
  ReduceShape shape_;
  Evaluator evaluator_;
  int width_;
  std::vector<Routines::Fold> folds_;
  std::vector<Constant> identities_;
};

}  // namespace

std::shared_ptr<const Evaluator> element_evaluator(const Body& body, int64_t elements,
                                                   const Slots& slots, Workspace& workspace,
                                                   int64_t row) {
  const auto space = Evaluator::with_longest_runs(body, row > 0 ? row : elements, [=](int length) {
    return Evaluator::Space{elements, length, [](const Index& position) -> Index::Bindings {
                              return {{variable::kElement, position}};
                            }};
  });
  auto evaluator = std::make_shared<const Evaluator>(body, space, slots, workspace.routines);
  workspace.reserve(*evaluator);
  return evaluator;
}

void for_each_block(const Evaluator& evaluator, int64_t elements,
                    std::span<void* const> work_results, Workspace& workspace,
                    const BlockConsumer& consume) {
  const int64_t per_task = int64_t{evaluator.block()} * kBlocksPerTask;
  const auto work = [&](int64_t task, int worker) {
    Evaluator::Frame& frame = workspace.workers[worker].frame;
    evaluator.evaluate(frame, task * per_task, std::min(elements, (task + 1) * per_task),
                       work_results,
                       [&](int64_t first, int count) { consume(frame, first, count); });
  };
  workspace.pool.run(ceil_div(elements, per_task), std::cref(work));
}

Epilogue::Epilogue(const Kernel& kernel, const Slots& slots, Workspace& workspace, int64_t row)
    : evaluator_(element_evaluator(kernel.epilogue, kernel.elements, slots, workspace, row)),
      elements_(kernel.elements),
      slots_(slots),
      workspace_(workspace) {
  for (size_t i = 0; i < kernel.outputs.size(); ++i) {
    const DType dtype = kernel.epilogue.dtype_of_result(i);
    outputs_.push_back({kernel.outputs[i], size_of(dtype), workspace.routines.store(dtype)});
  }
}

void Epilogue::store(const Evaluator::Frame& frame, int64_t first, int count) const {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Output& output = outputs_[i];
    output.store(slots_[output.slot].data() + first * output.element_bytes,
                 evaluator_->result(frame, i), count);
  }
}

void Epilogue::operator()(std::span<void* const> work_results) const {
  for_each_block(*evaluator_, elements_, work_results, workspace_,
                 [this](const Evaluator::Frame& frame, int64_t first, int count) {
                   store(frame, first, count);
                 });
}

void Epilogue::run_on_rows(const void* sums, int64_t first, int64_t end,
                           Evaluator::Frame& frame) const {
  frame.first_work_result = first;
  evaluator_->evaluate(frame, first, end, {&sums, 1},
                       [&](int64_t at, int count) { store(frame, at, count); });
  frame.first_work_result = 0;
}

Pass reduce_pass(const ReduceWork& work, const Slots& slots, Workspace& workspace) {
  return [reducer = std::make_shared<Reducer>(work, slots, workspace)](
             std::span<void* const> results) { (*reducer)(results); };
}

}  // namespace anygpu::cpu
