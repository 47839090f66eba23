#include "engine/reference.h"

#include <algorithm>
#include <optional>

#include "engine/reference_scalars.h"
#include "graph/call.h"
#include "graph/scan.h"
#include "ops/attention.h"

namespace anygpu::testing {
namespace {

using Position = std::vector<int64_t>;

// Calls action(position, count) for each position of `shape`, in row-major order.
template <typename Action>
void for_each_position(const Shape& shape, Action action) {
  Position position(shape.size(), 0);
  const int64_t size = element_count(shape);
  for (int64_t count = 0; count < size; ++count) {
    action(position, count);
    for (size_t axis = shape.size(); axis-- > 0 && ++position[axis] == shape[axis];) {
      position[axis] = 0;
    }
  }
}

// Nothing for a position outside the shape.
std::optional<int64_t> offset_in(const Shape& shape, const Position& position) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (position[axis] < 0 || position[axis] >= shape[axis]) return std::nullopt;
    offset = offset * shape[axis] + position[axis];
  }
  return offset;
}

Position strided(Position position, const Shape& starts, const Shape& steps) {
  for (size_t axis = 0; axis < position.size(); ++axis) {
    position[axis] = starts[axis] + position[axis] * steps[axis];
  }
  return position;
}

// Where an axis of extent 1 is broadcast or reduced, every position along it meets the first.
Position collapsed(Position position, const Shape& shape) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) position[axis] = 0;
  }
  return position;
}

int64_t tapped(const Window& window, int64_t place, int64_t tap) {
  return place * window.stride + tap * window.dilation - window.before;
}

// The element that a position in a tensor of taps stands for.
Position under_tap(Position position, const Axes& axes, const std::vector<Window>& windows) {
  const size_t rank = position.size() - windows.size();
  for (size_t i = 0; i < windows.size(); ++i) {
    position[axes[i]] = tapped(windows[i], position[axes[i]], position[rank + i]);
  }
  position.resize(rank);
  return position;
}

// Calls term(image, filter, result) with the offsets of each product that a convolution adds up.
template <typename Term>
void for_each_term(const op::Product& op, const Shape& images, const Shape& filters,
                   const Shape& results, Term term) {
  const int64_t outputs = results.back();
  const int64_t group_inputs = images.back() / op.groups;
  const int64_t group_outputs = outputs / op.groups;
  const Shape pixels(results.begin(), results.end() - 1);
  const Shape image_pixels(images.begin(), images.end() - 1);
  const Shape taps(filters.begin(), filters.end() - 2);
  for_each_position(pixels, [&](const Position& pixel, int64_t pixel_number) {
    for_each_position(taps, [&](const Position& tap, int64_t tap_number) {
      Position source = pixel;
      for (size_t i = 0; i < tap.size(); ++i) {
        source[i + 1] = tapped(op.windows[i], pixel[i + 1], tap[i]);
      }
      const auto source_number = offset_in(image_pixels, source);
      for (int64_t out = 0; source_number && out < outputs; ++out) {
        for (int64_t in = 0; in < group_inputs; ++in) {
          term(*source_number * images.back() + out / group_outputs * group_inputs + in,
               (tap_number * group_inputs + in) * outputs + out, pixel_number * outputs + out);
        }
      }
    });
  });
}

// Computes one node from its inputs.
class Primitives {
 public:
  Primitives(const Value& node, const Contents& known) : node_(node), known_(known) {}

  Array operator()(const op::Input&) const { return known_.at(node_); }
  Array operator()(const op::Fill& op) const { return filled(op.value); }
  Array operator()(const op::Reshape&) const { return content(0); }
  Array operator()(const op::CustomGradient&) const { return content(0); }
  Array operator()(const op::Check&) const { return content(0); }
  Array operator()(const op::TileTransform&) const {
    throw std::logic_error("the reference takes graphs from before the compiler");
  }
  Array operator()(const op::Stencil&) const { return (*this)(op::TileTransform{}); }

  Array operator()(const op::Scan& op) const {
    const Loop& loop = *op.loop;
    Contents given;
    for (size_t i = 0; i < loop.parameters.size(); ++i) given[loop.parameters[i]] = content(i);
    Array stack = filled(0);
    for (int64_t done = 0; done < loop.steps; ++done) {
      if (loop.guarded && given[loop.parameters[0]][0] == 0) break;
      const int64_t row = loop.reverse ? loop.steps - 1 - done : done;
      Contents step = given;
      for (size_t i = loop.next.size(); i < loop.next.size() + loop.slice_count; ++i) {
        const auto first = content(i).begin() + row * loop.parameters[i].size();
        step[loop.parameters[i]].assign(first, first + loop.parameters[i].size());
      }
      evaluate(loop.next, step);
      for (size_t i = 0; i < loop.next.size(); ++i) given[loop.parameters[i]] = step[loop.next[i]];
      if (!op.stacked) continue;
      evaluate({*op.stacked}, step);
      std::ranges::copy(step[*op.stacked], stack.begin() + row * op.stacked->size());
    }
    return op.stacked ? stack : given[loop.parameters[op.carry]];
  }

  Array operator()(const op::Iota& op) const {
    return tabulated([&](const Position& at) { return static_cast<double>(at[op.axis]); });
  }

  Array operator()(const op::Map& op) const {
    const size_t last = node_.inputs().size() - 1;
    const Array& a = content(0);
    const Array& b = content(std::min<size_t>(1, last));
    const Array& c = content(last);
    Array result = filled(0);
    for (size_t i = 0; i < result.size(); ++i) {
      result[i] = reference_scalar(op.op, node_.dtype(), a[i], b[i], c[i]);
    }
    return result;
  }

  Array operator()(const op::Transpose& op) const {
    return tabulated([&](const Position& at) {
      Position source(at.size());
      for (size_t axis = 0; axis < at.size(); ++axis) source[op.order[axis]] = at[axis];
      return element(0, source).value();
    });
  }

  Array operator()(const op::Broadcast&) const {
    return tabulated(
        [&](const Position& at) { return element(0, collapsed(at, shape(0))).value(); });
  }

  Array operator()(const op::Slice& op) const {
    return tabulated(
        [&](const Position& at) { return element(0, strided(at, op.starts, op.steps)).value(); });
  }

  Array operator()(const op::Flip& op) const {
    return tabulated([&](Position at) {
      for (const int axis : op.axes) at[axis] = node_.extent(axis) - 1 - at[axis];
      return element(0, at).value();
    });
  }

  Array operator()(const op::Scatter&) const {
    Array result = node_.inputs().size() > 2 ? content(2) : filled(0);
    for (size_t i = 0; i < content(0).size(); ++i) {
      const auto place = static_cast<int64_t>(content(0)[i]);
      if (place >= 0 && place < node_.size()) result[place] = content(1)[i];
    }
    return result;
  }

  Array operator()(const op::RadixHistogram&) const {
    const int64_t length = shape(0)[1];
    return tabulated([&](const Position& at) {
      const auto row = content(0).begin() + at[0] * length;
      const double digit = at[1] < length ? row[at[1]] : static_cast<double>(at[1] - length);
      return static_cast<double>(std::count(row, row + std::min(at[1], length), digit));
    });
  }

  // Its definition is checked against NumPy in the Python tests.
  Array operator()(const op::Attention&) const {
    Contents operands;
    for (const Value& input : node_.inputs()) operands[input] = known_.at(input);
    return evaluated(unfused_attention(node_), std::move(operands));
  }

  Array operator()(const op::Barrier&) const { return content(0); }

  template <typename Other>
  Array operator()(const Other&) const {
    throw std::logic_error("only arrays have complex tensors and inlined functions");
  }

  // Of a function on the host, with float32 parameters.
  Array operator()(const op::Call& op) const {
    std::vector<std::vector<float>> memory;
    std::vector<std::span<std::byte>> spans;
    for (const auto& [role, type] : op.callee->parameters) {
      const Array start = role == Callee::Role::write
                              ? Array(element_count(type.shape))
                              : known_.at(argument_for(node_, memory.size()));
      spans.push_back(
          std::as_writable_bytes(std::span(memory.emplace_back(start.begin(), start.end()))));
    }
    op.callee->on_host(spans);
    return {memory[op.parameter].begin(), memory[op.parameter].end()};
  }

  Array operator()(const op::Pad& op) const {
    return scattered(
        op.value.value, [&](const Position& at) { return strided(at, op.starts, op.steps); },
        [](double, double value) { return value; });
  }

  Array operator()(const op::Concat& op) const {
    return tabulated([&](Position at) {
      size_t part = 0;
      while (at[op.axis] >= shape(part)[op.axis]) at[op.axis] -= shape(part++)[op.axis];
      return element(part, at).value();
    });
  }

  Array operator()(const op::Gather& op) const {
    return tabulated([&](Position at) {
      const auto wanted = static_cast<int64_t>(element(1, at).value());
      at[op.axis] = std::clamp<int64_t>(wanted, 0, shape(0)[op.axis] - 1);
      return element(0, at).value();
    });
  }

  Array operator()(const op::Windows& op) const {
    return tabulated([&](const Position& at) {
      return element(0, under_tap(at, op.axes, op.windows)).value_or(op.padding.value);
    });
  }

  Array operator()(const op::OverlapAdd& op) const {
    return scattered(
        0, [&](const Position& at) { return under_tap(at, op.axes, op.windows); },
        [&](double sum, double tap) { return scalar(ScalarOp::add, sum, tap); });
  }

  Array operator()(const op::Reduce& op) const {
    const auto fold = [&](ScalarOp combine, double start) {
      return scattered(
          start, [&](const Position& at) { return collapsed(at, node_.shape()); },
          [&](double so_far, double term) { return scalar(combine, so_far, term); });
    };
    if (op.reduction == Reduction::max) return fold(ScalarOp::maximum, lowest_of(node_.dtype()));
    if (op.reduction == Reduction::min) return fold(ScalarOp::minimum, highest_of(node_.dtype()));
    return fold(ScalarOp::add, 0);
  }

  Array operator()(const op::Product& op) const {
    const Array& a = content(0);
    const Array& b = content(1);
    Array c = filled(0);
    switch (op.kind) {
      case op::Product::Kind::matmul:
        return matrix_product(a, b);
      case op::Product::Kind::convolution:
        for_each_term(op, shape(0), shape(1), node_.shape(),
                      [&](int64_t x, int64_t w, int64_t y) { c[y] += a[x] * b[w]; });
        break;
      case op::Product::Kind::input_gradient:
        for_each_term(op, node_.shape(), shape(1), shape(0),
                      [&](int64_t x, int64_t w, int64_t y) { c[x] += a[y] * b[w]; });
        break;
      case op::Product::Kind::filter_gradient:
        for_each_term(op, shape(0), node_.shape(), shape(1),
                      [&](int64_t x, int64_t w, int64_t y) { c[w] += a[x] * b[y]; });
        break;
    }
    return c;
  }

 private:
  const Array& content(size_t input) const { return known_.at(node_.input(input)); }
  const Shape& shape(size_t input) const { return node_.input(input).shape(); }

  Array filled(double value) const {
    Array result(node_.size(), value);
    return result;
  }

  double scalar(ScalarOp op, double a, double b) const {
    return reference_scalar(op, node_.dtype(), a, b);
  }

  std::optional<double> element(size_t input, const Position& at) const {
    const auto offset = offset_in(shape(input), at);
    return offset ? std::optional(content(input)[*offset]) : std::nullopt;
  }

  template <typename Element>
  Array tabulated(Element element_at) const {
    Array result;
    for_each_position(node_.shape(),
                      [&](const Position& at, int64_t) { result.push_back(element_at(at)); });
    return result;
  }

  // Merges each element of the input into its destination, if the result has that position.
  template <typename Destination, typename Merge>
  Array scattered(double start, Destination destination_of, Merge merge) const {
    Array result = filled(start);
    const Array& source = content(0);
    for_each_position(shape(0), [&](const Position& at, int64_t count) {
      if (const auto offset = offset_in(node_.shape(), destination_of(at))) {
        result[*offset] = merge(result[*offset], source[count]);
      }
    });
    return result;
  }

  Array matrix_product(const Array& a, const Array& b) const {
    const int64_t rows = node_.extent(-2);
    const int64_t columns = node_.extent(-1);
    const int64_t depth = shape(0).back();
    Array c = filled(0);
    for (int64_t i = 0; i < std::ssize(c); ++i) {
      const int64_t row = i / columns;  // counted through all matrices of the batch
      for (int64_t k = 0; k < depth; ++k) {
        c[i] += a[row * depth + k] * b[(row / rows * depth + k) * columns + i % columns];
      }
    }
    return c;
  }

  const Value& node_;
  const Contents& known_;
};

}  // namespace

void evaluate(const Values& outputs, Contents& known) {
  const auto is_known = [&](const Value& node) { return known.contains(node); };
  for (const Value& node : topological_order(outputs, is_known)) {
    known[node] = std::visit(Primitives(node, known), node.op());
  }
}

Array evaluated(const Value& output, Contents known) {
  evaluate({output}, known);
  return known.at(output);
}

}  // namespace anygpu::testing
