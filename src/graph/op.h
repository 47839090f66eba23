#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "graph/precision.h"
#include "graph/scalar_ops.h"
#include "graph/types.h"

namespace anygpu {

// A window that slides along one axis. Tap t of position p reads p * stride + t * dilation -
// before.
struct Window {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t before = 0;  // padding
  int64_t after = 0;
  int64_t dilation = 1;

  int64_t span() const { return (size - 1) * dilation + 1; }
  bool fits(int64_t extent) const { return span() <= before + extent + after; }
  int64_t positions(int64_t extent) const {
    return (before + extent + after - span()) / stride + 1;
  }
  bool operator==(const Window&) const = default;
};

// How attention makes scores of the dot products of queries and keys.
struct Scoring {
  double scale = 1;
  double soft_cap = 0;  // if positive, a scaled product s becomes soft_cap * tanh(s / soft_cap)
  double hidden_score = -std::numeric_limits<double>::infinity();  // where a mask hides the key
  // For causal attention: query i gives no weight to the keys after i + diagonal.
  std::optional<int64_t> diagonal = {};

  bool operator==(const Scoring&) const = default;
};

enum class Reduction : uint8_t { sum, max, min };

// The operation that combines two partial results, and its identity element.
ScalarOp combiner_of(Reduction reduction);
double identity_of(Reduction reduction, DType dtype);

using Values = std::vector<Value>;

// A VJP rule: returns the gradient of each argument, given the gradient of the result.
using GradientRule = std::function<Values(const Value& gradient, const Values& inputs)>;

struct Loop;
struct Callee;
struct CheckMessage;
struct Subgraph;

// A front end's data about an input. The engine never looks at it.
struct Content {
  virtual ~Content() = default;
};

// The primitives. Ops do not store their output shape; the node does.
namespace op {

struct Input {
  std::string name;
  std::shared_ptr<const Content> content = nullptr;
  bool operator==(const Input&) const = default;
};

struct Fill {
  double value;
  bool operator==(const Fill& other) const;
};

struct Iota {
  int axis;
  bool operator==(const Iota&) const = default;
};

struct Map {
  ScalarOp op;
  bool operator==(const Map&) const = default;
};

struct Reshape {
  bool operator==(const Reshape&) const = default;
};

struct Transpose {
  Axes order;
  bool operator==(const Transpose&) const = default;
};

// Repeats axes of size 1, and keeps the rank.
struct Broadcast {
  bool operator==(const Broadcast&) const = default;
};

// Element i is the input's element start + i * step.
struct Slice {
  Shape starts;
  Shape steps;
  bool operator==(const Slice&) const = default;
};

struct Flip {
  Axes axes;
  bool operator==(const Flip&) const = default;
};

// The input's element i goes to start + i * step, and `value` everywhere else.
struct Pad {
  Shape starts;
  Shape steps;
  Fill value;
  bool operator==(const Pad&) const = default;
};

struct Concat {
  int axis;
  bool operator==(const Concat&) const = default;
};

// The inputs are the values, and int32 indices along `axis`. The indices are clamped to the axis,
// which only keeps the kernel within its buffer: a user's indices go through checked_indices()
// first.
struct Gather {
  int axis;
  bool operator==(const Gather&) const = default;
};

// The inputs are int32 indices into the flattened result, a value for each index, and a base that
// supplies all other elements. The base may be left out if the values fill the result. Indices out
// of range are dropped, and the others must be unique.
struct Scatter {
  bool operator==(const Scatter&) const = default;
};

// One step of a radix sort, on each row of a matrix of bytes. A row of the uint16 result holds each
// byte's rank among the equal bytes, followed by the histogram of the kDigits byte values.
struct RadixHistogram {
  static constexpr int64_t kDigits = 256;
  static constexpr int64_t kLongestRow = 4096;  // and each is a multiple of kDigits long
  bool operator==(const RadixHistogram&) const = default;
};

// Sliding windows, as in im2col. Each of `axes` now counts its window's placements, and one axis of
// taps per window is appended.
struct Windows {
  Axes axes;
  std::vector<Window> windows;
  Fill padding;
  bool operator==(const Windows&) const = default;
};

// The adjoint of Windows: adds every tap to the element that it was read from.
struct OverlapAdd {
  Axes axes;
  std::vector<Window> windows;
  bool operator==(const OverlapAdd&) const = default;
};

// Reduced axes are kept, with size 1.
struct Reduce {
  Reduction reduction;
  Axes axes;
  bool operator==(const Reduce&) const = default;
};

// A sum of products. Images are [batch, space..., channels], and filters are
// [taps..., input channels per group, output channels].
struct Product {
  enum class Kind : uint8_t {
    matmul,           // [batch..., m, k] and [batch..., k, n]
    convolution,      // images and filters
    input_gradient,   // the result's gradient and filters
    filter_gradient,  // images and the result's gradient
  };

  Kind kind = Kind::matmul;
  std::vector<Window> windows = {};
  int64_t groups = 1;
  // Both operands have the type storage_of(precision). Only the compiler goes below fp32.
  Precision precision = Precision::fp32;
  bool operator==(const Product&) const = default;
};

// One result of attention or of its gradient. attention.h describes the inputs.
struct Attention {
  enum class Result : uint8_t {
    output,    // [batch, queries, heads, value features]; zeros for a query that sees no key
    maxima,    // of each query's scores, or 0
    log_sums,  // the logarithm of the softmax's denominator, or 0
    query_gradient,
    key_gradient,
    value_gradient,
  };

  Scoring scoring;
  Result result = Result::output;
  bool operator==(const Attention&) const = default;
};

// A Winograd transform, which only the compiler creates. The input's last two axes hold square
// tiles, and each becomes matrix * tile * transpose(matrix). A transform that ends a convolution
// has two more inputs, which define the same results directly for tiles that are not finite. The
// first of them holds the tiles of the convolution's images.
struct TileTransform {
  using Matrix = std::vector<std::vector<double>>;

  enum class Kind : uint8_t {
    // The new tiles are in the result's first two axes.
    evaluation,
    // The [batch, down, across, channels] tiles are laid side by side as images, and cropped to the
    // node's shape. The third input holds the filters.
    images,
    // The [parts, channels, filters] tiles are laid out as in an evaluation. Each part sums over an
    // equal share of the images' tiles. The third input is the gradient of the convolution's
    // result.
    filter_gradient,
  };

  Matrix matrix;
  Kind kind = Kind::evaluation;
  bool operator==(const TileTransform&) const = default;
};

// Pooling or a depthwise convolution of float32 images, [batch, space..., channels], which only the
// compiler creates. Taps in the padding are skipped.
struct Stencil {
  enum class Kind : uint8_t {
    sum,
    max,
    argmax,           // the number of the first tap that has the maximum, or of the last for a NaN
    weighted_sum,     // the second input is [taps..., channels]
    routed_sum,       // the second input, of bytes, names the one tap of each window that counts
    filter_gradient,  // of a weighted sum; [parts, taps..., channels], each of some rows
  };

  Kind kind = Kind::sum;
  std::vector<Window> windows = {};
  bool is_adjoint = false;  // each pixel sums over the windows that read it, as in OverlapAdd
  bool operator==(const Stencil&) const = default;
};

// One result of a loop, which scan.h describes. The nodes that have the same loop and inputs are
// computed together.
struct Scan {
  std::shared_ptr<const Loop> loop;
  std::shared_ptr<const Value> stacked;  // the node of the step to stack over all steps
  size_t carry = 0;                      // if that is null, the carry whose last value this is
  bool operator==(const Scan& other) const;
};

// One result of a call, which call.h describes. The nodes that have the same callee and inputs are
// computed together.
struct Call {
  std::shared_ptr<const Callee> callee;
  size_t parameter;
  bool operator==(const Call&) const = default;
};

// The value of its first input. Gradients reach only the other inputs, through `rule`.
struct CustomGradient {
  std::shared_ptr<const GradientRule> rule;
  bool operator==(const CustomGradient&) const = default;
};

// An optimization barrier. It has the value of its input, but what is computed from it is not
// merged with the same work on the input itself.
struct Barrier {
  bool operator==(const Barrier&) const = default;
};

// Has the value of its first input. The check fails if the second input, of unsigned integers, is
// not all zeros. See checks.h.
struct Check {
  std::shared_ptr<const CheckMessage> message;
  bool operator==(const Check&) const = default;
};

// A complex tensor from its real and imaginary parts, and those parts. See complex.h.
struct Complex {
  bool operator==(const Complex&) const = default;
};

struct RealPart {
  bool operator==(const RealPart&) const = default;
};

struct ImaginaryPart {
  bool operator==(const ImaginaryPart&) const = default;
};

// Stands for a copy of `graph` on its inputs, in a lazy array. It is expanded before anything is
// compiled. With one output it has that value, and else InlinedResult nodes take its outputs.
struct Inlined {
  std::shared_ptr<const Subgraph> graph;
  bool operator==(const Inlined&) const = default;
};

struct InlinedResult {
  size_t index;
  bool operator==(const InlinedResult&) const = default;
};

}  // namespace op

using Op = std::variant<op::Input, op::Fill, op::Iota, op::Map, op::Reshape, op::Transpose,
                        op::Broadcast, op::Slice, op::Flip, op::Pad, op::Concat, op::Gather,
                        op::Scatter, op::RadixHistogram, op::Windows, op::OverlapAdd, op::Reduce,
                        op::Product, op::Attention, op::TileTransform, op::Stencil, op::Scan,
                        op::Call, op::CustomGradient, op::Barrier, op::Check, op::Complex,
                        op::RealPart, op::ImaginaryPart, op::Inlined, op::InlinedResult>;

std::string_view name_of(const Op& op);

}  // namespace anygpu
