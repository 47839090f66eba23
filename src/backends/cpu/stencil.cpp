// Tables say which taps each pixel of a stencil has, so that its loops check no bounds. The filter
// gradient is a weighted sum too: its pixels are the filter's taps, and its weights the gradient.
#include <algorithm>
#include <numeric>
#include <utility>

#include "backends/cpu/passes.h"
#include "support/integers.h"

namespace anygpu::cpu {
namespace {

// Of one task. They are still in the cache when the epilogue reads them.
constexpr int64_t kStencilResults = 8192;

// The taps of each position along one axis, without those in the padding.
struct AxisTaps {
  AxisTaps(const Window& window, int64_t positions, int64_t sources, bool is_adjoint)
      : runs(positions) {
    const int64_t common = std::gcd(window.stride, window.dilation);
    source_step = static_cast<int>(is_adjoint ? -window.dilation / common : window.dilation);
    number_step = static_cast<int>(is_adjoint ? window.stride / common : 1);
    for (int64_t position = 0; position < positions; ++position) {
      TapRun& run = runs[position];
      for (int32_t tap = 0; tap < window.size; ++tap) {
        const int64_t offset = tap * window.dilation - window.before;
        if (is_adjoint && (position - offset) % window.stride != 0) continue;
        const int64_t source =
            is_adjoint ? (position - offset) / window.stride : position * window.stride + offset;
        if (source < 0 || source >= sources) continue;
        if (run.count++ == 0) run = {static_cast<int32_t>(source), tap, 1};
      }
    }
  }

  std::vector<TapRun> runs;
  int source_step;
  int number_step;
};

// The lines of each row. A row has one position on every axis but the last two.
using RowLines = std::vector<std::vector<TapLine>>;

// Here a line counts rows of the source, and taps of the outer axes.
RowLines outer_taps(const op::Stencil& stencil, const Shape& source, const Shape& result) {
  RowLines rows;
  for (int32_t image = 0; image < source[0]; ++image) rows.push_back({{image, 0}});
  for (size_t axis = 1; axis < stencil.windows.size(); ++axis) {
    const Window& window = stencil.windows[axis - 1];
    const AxisTaps taps(window, result[axis], source[axis], stencil.is_adjoint);
    for (const std::vector<TapLine>& outer : std::exchange(rows, {})) {
      for (const TapRun& run : taps.runs) {
        std::vector<TapLine>& lines = rows.emplace_back();
        for (const TapLine& line : outer) {
          for (int i = 0; i < run.count; ++i) {
            lines.push_back({line.source * static_cast<int32_t>(source[axis]) + run.source +
                                 i * taps.source_step,
                             line.number * static_cast<int32_t>(window.size) + run.number +
                                 i * taps.number_step});
          }
        }
      }
    }
  }
  return rows;
}

// For each part and outer tap, the rows of the gradient that it sums over.
RowLines by_tap(const RowLines& rows, int64_t parts, int64_t taps) {
  RowLines sums(parts * taps);
  for (int32_t row = 0; row < std::ssize(rows); ++row) {
    const int64_t part = row * parts / std::ssize(rows);
    for (const TapLine& line : rows[row])
      sums[part * taps + line.number].push_back({line.source, row});
  }
  return sums;
}

int64_t row_length(const Shape& images) {
  return images[images.size() - 2];
}

bool is_filter_gradient(const StencilWork& work) {
  return work.stencil.kind == op::Stencil::Kind::filter_gradient;
}

Window inner_window(const StencilWork& work) {
  Window window = work.stencil.windows.back();
  if (is_filter_gradient(work)) {
    window.size = row_length(work.shapes[1]);
    std::swap(window.stride, window.dilation);
  }
  return window;
}

RowLines lines_of(const StencilWork& work) {
  const Shape& source = work.shapes[0];
  const Shape& result = work.shapes.back();
  RowLines rows =
      outer_taps(work.stencil, source, is_filter_gradient(work) ? work.shapes[1] : result);
  if (is_filter_gradient(work)) {
    rows = by_tap(rows, result[0], element_count(result, 1, static_cast<int>(result.size()) - 2));
  }
  const auto inner_taps = static_cast<int32_t>(inner_window(work).size);
  for (std::vector<TapLine>& lines : rows) {
    for (TapLine& line : lines) {
      line = {line.source * static_cast<int32_t>(row_length(source)), line.number * inner_taps};
    }
  }
  return rows;
}

class StencilPass {
 public:
  StencilPass(const Kernel& kernel, const StencilWork& work, const Slots& slots,
              Workspace& workspace)
      : workspace_(workspace),
        loop_(workspace.routines.stencil(work.stencil.kind)),
        images_(slots[work.inputs.instructions[work.inputs.results.front()].source]),
        second_input_(slots[work.inputs.instructions[work.inputs.results.back()].source]),
        channels_(work.shapes[0].back()),
        pixels_(kernel.elements / channels_),
        task_pixels_(is_filter_gradient(work) ? row_length(work.shapes.back())
                                              : ceil_div(kStencilResults, channels_)),
        rows_(lines_of(work)),
        inner_(inner_window(work), row_length(work.shapes.back()), row_length(work.shapes[0]),
               work.stencil.is_adjoint),
        epilogue_(kernel, slots, workspace, channels_) {
    for (const Window& window : work.stencil.windows) taps_ *= static_cast<int>(window.size);
    for (Workspace::Worker& worker : workspace.workers) {
      worker.scratch.reserve(task_pixels_ * channels_ * size_of(DType::float32));
    }
  }

  void operator()(std::span<void* const> /*work_results*/) const {
    workspace_.pool.run(ceil_div(pixels_, task_pixels_), [this](int64_t task, int worker) {
      compute(task * task_pixels_, std::min(pixels_, (task + 1) * task_pixels_),
              workspace_.workers[worker]);
    });
  }

 private:
  void compute(int64_t first, int64_t end, Workspace::Worker& worker) const {
    auto* results = worker.scratch.data<float>();
    const int64_t length = std::ssize(inner_.runs);
    for (int64_t pixel = first; pixel < end;) {
      const std::vector<TapLine>& lines = rows_[pixel / length];
      const int64_t count = std::min(end - pixel, length - pixel % length);
      loop_({.images = reinterpret_cast<const float*>(images_.data()),
             .second_input = second_input_.data(),
             .channels = channels_,
             .lines = lines.data(),
             .line_count = static_cast<int>(lines.size()),
             .pixels = &inner_.runs[pixel % length],
             .pixel_count = static_cast<int>(count),
             .source_step = inner_.source_step,
             .number_step = inner_.number_step,
             .last_tap = taps_ - 1,
             .results = results + (pixel - first) * channels_});
      pixel += count;
    }
    epilogue_.run_on_rows(results, first * channels_, end * channels_, worker.frame);
  }

  Workspace& workspace_;
  StencilLoop loop_;
  const std::span<std::byte>& images_;
  const std::span<std::byte>& second_input_;
  int64_t channels_;
  int64_t pixels_;
  int64_t task_pixels_;
  int taps_ = 1;
  RowLines rows_;
  AxisTaps inner_;
  Epilogue epilogue_;
};

}  // namespace

Pass stencil_pass(const Kernel& kernel, const Slots& slots, Workspace& workspace) {
  return StencilPass(kernel, std::get<StencilWork>(kernel.work), slots, workspace);
}

}  // namespace anygpu::cpu
