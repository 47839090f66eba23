// Makes the nodes of a graph. Each function checks shapes and types, so that an error points at the
// call that caused it. Negative axes count from the end.
#pragma once

#include "graph/value.h"

namespace anygpu {

Value input(std::string name, TensorType type);
Value full(const Shape& shape, double value, DType dtype = DType::float32);
Value zeros_like(const Value& x);

// Each element is its own index along `axis`.
Value iota(const Shape& shape, int axis, DType dtype = DType::int32);

// The shape that both broadcast to. If there is none, the error names `op`.
Shape common_shape(std::string_view op, const Shape& first, const Shape& second);

// Broadcasts the arguments against each other as NumPy does.
Value map(ScalarOp op, Values arguments);
Value cast(const Value& x, DType dtype);

// Between float32 and uint32, or float64 and uint64, with the same bits.
Value bitcast(const Value& x);

Value reshape(const Value& x, const Shape& shape);

// Axis i of the result is axis order[i] of x.
Value transpose(const Value& x, const Axes& order);
Value broadcast_to(const Value& x, const Shape& shape);

// Element i is x[starts + i * steps]. Steps are positive.
Value slice(const Value& x, const Shape& starts, const Shape& steps, const Shape& shape);

Value flip(const Value& x, const Axes& axes);

// Puts x[i] at starts + i * steps of a tensor that is `value` elsewhere.
Value pad(const Value& x, const Shape& starts, const Shape& steps, const Shape& shape,
          double value);

Value concat(const Values& parts, int axis);

// NumPy's take_along_axis. Indices out of range are clamped.
Value gather(const Value& x, const Value& indices, int axis);

// See op::Scatter. Without a base, `indices` must cover a result shaped like `values`.
Value scatter(const Value& indices, const Value& values, const Value& base = {});

// Returns an empty Value unless the node is a scatter with a base.
Value base_of_scatter(const Value& node);

// See op::RadixHistogram.
Value radix_histogram(const Value& digits);

// See op::Windows and op::OverlapAdd.
Value sliding_windows(const Value& x, const Axes& axes, const std::vector<Window>& windows,
                      double padding);
Value overlap_add(const Value& taps, const Axes& axes, const std::vector<Window>& windows,
                  const Shape& shape);

// Keeps the reduced axes, with size 1.
Value reduce(Reduction reduction, const Value& x, const Axes& axes);

// [batch..., m, k] times [batch..., k, n]. The batch axes broadcast.
Value matmul(const Value& a, const Value& b);

// Channels-last correlation, with one window per spatial axis. See op::Product for the layouts.
Value convolution(const Value& images, const Value& filters, const std::vector<Window>& windows,
                  int64_t groups = 1);
Value convolution_input_gradient(const Value& gradient, const Value& filters,
                                 const Shape& images_shape, const std::vector<Window>& windows,
                                 int64_t groups = 1);
Value convolution_filter_gradient(const Value& images, const Value& gradient,
                                  const std::vector<Window>& windows, int64_t groups = 1);

// Has the value of `result`. `rule` is given {result, arguments...} and returns one gradient per
// argument; an empty Value stands for none.
Value with_gradient(const Value& result, const Values& arguments, GradientRule rule);
Value stop_gradient(const Value& x);

}  // namespace anygpu
