// A net's first convolution has too few channels to fill a vector. This pass pads them with zeros.
// With a stride, it first folds neighbouring pixels into the channels (space-to-depth).
#include "compiler/passes/passes.h"
#include "graph/primitives.h"
#include "support/integers.h"

namespace anygpu {
namespace {

bool is_worth_widening(int64_t channels, int64_t multiple) {
  // Beyond this, narrower loads cost less than a padded copy.
  constexpr int64_t kFewChannels = 16;
  if (channels % multiple == 0) return false;
  // A multiple of 8 means 16-bit elements, which are slow to copy singly.
  if (multiple >= 8) return channels <= kFewChannels || channels % 2 != 0;
  return channels <= kFewChannels && round_up(channels, multiple) * 2 <= channels * 3;
}

// Pads or crops `axis` to the size `extent`, with the old content placed at `start`.
Value resized(const Value& x, int axis, int64_t start, int64_t extent) {
  const Shape steps(x.rank(), 1);
  Shape starts(x.rank(), 0);
  Shape shape = x.shape();
  starts[axis] = std::max<int64_t>(start, 0);
  shape[axis] = std::max(starts[axis] + shape[axis], extent - std::min<int64_t>(start, 0));
  const Value padded = shape == x.shape() ? x : pad(x, starts, steps, shape, 0);
  starts[axis] -= start;
  shape[axis] = extent;
  return slice(padded, starts, steps, shape);
}

// Folds each `run_` pixels along the last spatial axis into the channels of one pixel.
class Widening {
 public:
  Widening(const op::Product& op, int64_t channels, int64_t multiple)
      : op_(op), window_(op.windows.back()), channels_(channels) {
    const auto depth = [&](int64_t run) {
      return ceil_div(window_.size, run) * round_up(run * channels, multiple);
    };
    run_ = window_.dilation == 1 && depth(window_.stride) < depth(1) ? window_.stride : 1;
    wide_ = round_up(run_ * channels, multiple);
    taps_ = ceil_div(window_.size, run_);
    if (run_ > 1) op_.windows.back() = {.size = taps_};
  }

  Value convolution(const Value& images, const Value& filters, const TensorType& type) const {
    return {op_,
            {widened_images(images, type.shape), widened(filters, filters.rank() - 3, 0, taps_)},
            type};
  }

  Value filter_gradient(const Value& images, const Value& gradient, const Shape& filters) const {
    const int axis = static_cast<int>(filters.size()) - 3;
    const DType gradient_type = sums_of(op_.precision);
    Shape shape = filters;
    shape[axis] = taps_;
    shape[axis + 1] = wide_;
    const Value wide(op_, {widened_images(images, gradient.shape()), gradient},
                     {shape, gradient_type});
    shape[axis] = taps_ * run_;
    shape[axis + 1] = channels_;
    return resized(reshape(resized(wide, axis + 1, 0, run_ * channels_), shape), axis, 0,
                   window_.size);
  }

 private:
  Value widened_images(const Value& images, const Shape& results) const {
    const int axis = images.rank() - 2;
    if (run_ == 1) return widened(images, axis, 0, images.extent(axis));
    return widened(images, axis, window_.before, results[axis] + taps_ - 1);
  }

  // The channels follow `axis`.
  Value widened(const Value& x, int axis, int64_t start, int64_t runs) const {
    Shape shape = x.shape();
    shape[axis] = runs;
    shape[axis + 1] = run_ * channels_;
    return resized(reshape(resized(x, axis, start, runs * run_), shape), axis + 1, 0, wide_);
  }

  op::Product op_;
  Window window_;
  int64_t channels_;
  int64_t run_;
  int64_t wide_;
  int64_t taps_;
};

}  // namespace

Values widen_channels(const Values& outputs, const Target& target, Precision precision) {
  using enum op::Product::Kind;
  return revise(outputs, [&](const Value& node) {
    const Values& x = node.inputs();
    const auto* op = node.as<op::Product>();
    const bool reads_images = op != nullptr && !op->windows.empty() && op->kind != input_gradient;
    const int64_t channels = reads_images && op->groups == 1 ? x[0].extent(-1) : 0;
    const bool is_narrow = channels > 0 && is_16_bit_float(x[0].dtype());
    const int64_t multiple = target.channel_multiple(is_narrow ? op->precision : precision);
    if (!is_worth_widening(channels, multiple)) return node;
    const Widening widening(*op, channels, multiple);
    return op->kind == convolution ? widening.convolution(x[0], x[1], node.type())
                                   : widening.filter_gradient(x[0], x[1], node.shape());
  });
}

}  // namespace anygpu
