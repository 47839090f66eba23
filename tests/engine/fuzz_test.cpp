// Random graphs of views, maps, reductions and products, stored and applied in place. All numbers
// are small integers, so the device must match the reference exactly.
#include <algorithm>
#include <numeric>

#include "engine/cases.h"
#include "engine/poses.h"
#include "ops/arrays.h"
#include "os/process.h"
#include "support/text.h"

namespace anygpu::testing {
namespace {

constexpr int64_t kMostElements = 600;
constexpr double kLargestNumber = 100;  // 600 products of two stay below 2^24

class RandomGraph {
 public:
  explicit RandomGraph(uint32_t seed) : random_(seed) {
    Shape shape(random_.integer(1, 4));
    for (int64_t& extent : shape) extent = random_.pick(Shape{1, 2, 3, 4, 4, 4, 5, 8});
    if (element_count(shape) > kMostElements) shape.pop_back();
    for (int i = 0; i < 2; ++i) nodes_.push_back(new_input(shape));
    for (int64_t steps = random_.integer(6, 24); steps > 0; --steps) grow();
  }

  void check_on(const std::shared_ptr<Device>& device) {
    Values outputs = {nodes_.back()};
    for (int64_t count = random_.integer(0, 3); count > 0; --count) outputs.push_back(any_node());
    std::vector<Update> updates;
    for (const auto& [input, content] : inputs_) {
      if (is_float(input.dtype()) && chance(2)) updates.push_back({input, fitted(input.shape())});
    }
    expect_device_agrees(device, inputs_, outputs, updates, Precision::fp32, 0);
  }

 private:
  using Step = Value (RandomGraph::*)(const Value&);

  void grow() {
    static constexpr std::array<Step, 17> kSteps = {
        &RandomGraph::unary,      &RandomGraph::binary,   &RandomGraph::binary,
        &RandomGraph::binary,     &RandomGraph::selected, &RandomGraph::transposed,
        &RandomGraph::transposed, &RandomGraph::reshaped, &RandomGraph::sliced,
        &RandomGraph::padded,     &RandomGraph::joined,   &RandomGraph::gathered,
        &RandomGraph::windowed,   &RandomGraph::reduced,  &RandomGraph::reduced,
        &RandomGraph::multiplied, &RandomGraph::convolved};
    const Value source = chance(3) ? any_node() : nodes_.back();
    Value node = (this->*random_.pick(kSteps))(source);
    if (node.size() > kMostElements || node.rank() > 5) return;
    evaluate({node}, known_);
    const Array& content = known_.at(node);
    const auto too_large = [](double x) { return std::abs(x) > kLargestNumber; };
    nodes_.push_back(std::any_of(content.begin(), content.end(), too_large) ? hashed(node) : node);
  }

  bool chance(int one_in) { return random_.integer(1, one_in) == 1; }
  Value any_node() { return random_.pick(nodes_); }
  int any_axis(const Value& x) { return static_cast<int>(random_.integer(0, x.rank() - 1)); }

  Value new_input(const Shape& shape, DType dtype = DType::float32) {
    Array content(element_count(shape));
    for (double& element : content) element = static_cast<double>(random_.integer(-3, 4));
    Value node = draw_input({.shape = shape, .dtype = dtype, .exactly = content}, random_, inputs_);
    known_[node] = content;
    return node;
  }

  // Something of the given shape that is made from an existing node.
  Value fitted(const Shape& shape) {
    Values candidates;
    for (const Value& node : nodes_) {
      if (node.size() == element_count(shape)) candidates.push_back(node);
    }
    if (candidates.empty()) return broadcast_to(total(any_node()), shape);
    const Value chosen = random_.pick(candidates);
    return reshape(chance(3) ? transposed(chosen) : chosen, shape);
  }

  Value partner(const Shape& shape) {
    const auto same_size = [&](const Value& node) { return node.size() == element_count(shape); };
    const bool exists = std::any_of(nodes_.begin(), nodes_.end(), same_size);
    return exists && !chance(4) ? fitted(shape) : new_input(shape);
  }

  Value broadcast_partner(const Value& x) {
    Shape shape = x.shape();
    if (chance(2)) shape[any_axis(x)] = 1;
    return partner(shape);
  }

  // Costly, exact, and between 0 and 7.
  static Value hashed(const Value& x) {
    const Value word = cast(cast(x, DType::int32), DType::uint32);
    const Value bits = map(ScalarOp::philox, {word, word, word});
    return cast(map(ScalarOp::shift_right, bits, 29), DType::float32);
  }

  Value unary(const Value& x) {
    return random_.pick(Values{-x, abs(x), relu(x), x + 1, hashed(x)});
  }

  Value binary(const Value& x) {
    const Value y = broadcast_partner(x);
    return random_.pick(Values{x + y, y - x, x * y, maximum(x, y)});
  }

  Value selected(const Value& x) {
    const Value condition = less(broadcast_partner(x), x);
    return where(condition, x, iota(x.shape(), any_axis(x), DType::float32));
  }

  Value transposed(const Value& x) {
    Axes order = all_axes(x.rank());
    for (int i = 1; i < x.rank(); ++i) std::swap(order[i], order[random_.integer(0, i)]);
    return transpose(x, order);
  }

  Value reshaped(const Value& x) {
    Shape shape;
    int64_t rest = x.size();
    for (int64_t axes = random_.integer(0, 3); axes > 0; --axes) {
      shape.push_back(std::gcd(rest, random_.integer(1, 12)));
      rest /= shape.back();
    }
    shape.push_back(rest);
    return reshape(x, shape);
  }

  Value sliced(const Value& x) {
    const int axis = any_axis(x);
    Shape starts(x.rank(), 0);
    Shape steps(x.rank(), 1);
    Shape shape = x.shape();
    starts[axis] = random_.integer(0, shape[axis] / 2);
    steps[axis] = random_.integer(1, 2);
    shape[axis] = (shape[axis] - starts[axis] - 1) / steps[axis] + 1;
    return slice(x, starts, steps, shape);
  }

  Value padded(const Value& x) {
    const int axis = any_axis(x);
    Shape starts(x.rank(), 0);
    Shape steps(x.rank(), 1);
    Shape shape = x.shape();
    starts[axis] = random_.integer(0, 2);
    steps[axis] = random_.integer(1, 2);
    shape[axis] = starts[axis] + (shape[axis] - 1) * steps[axis] + random_.integer(1, 3);
    return pad(x, starts, steps, shape, chance(2) ? 0 : 5);
  }

  Value joined(const Value& x) {
    const int axis = any_axis(x);
    Shape shape = x.shape();
    if (chance(2)) shape[axis] = random_.integer(1, 4);
    return concat({partner(shape), x}, axis);
  }

  Value gathered(const Value& x) {
    const int axis = any_axis(x);
    Shape shape = chance(2) ? x.shape() : Shape(x.rank(), 1);
    shape[axis] = random_.integer(1, 4);
    const Value positions =
        chance(2) ? new_input(shape, DType::int32) : cast(partner(shape), DType::int32);
    return gather(x, positions, axis);
  }

  Window any_window(int64_t extent) {
    const Window window{random_.integer(1, 3), random_.integer(1, 3), random_.integer(0, 2),
                        random_.integer(0, 2), random_.integer(1, 2)};
    return window.fits(extent) ? window : Window{};
  }

  Value windowed(const Value& x) {
    const int axis = any_axis(x);
    const Window window = any_window(x.extent(axis));
    Value taps = sliding_windows(x, {axis}, {window}, chance(2) ? 0 : -2);
    if (chance(2)) return taps;
    return overlap_add(binary(taps), {axis}, {window}, x.shape());
  }

  Value reduced(const Value& x) {
    Axes axes = all_axes(x.rank());
    const int certain = any_axis(x);
    std::erase_if(axes, [&](int axis) { return axis != certain && !chance(3); });
    const Value result = reduce(chance(2) ? Reduction::sum : Reduction::max, x, axes);
    return chance(2) ? result : x - result;
  }

  Value multiplied(const Value& x) {
    if (x.rank() < 2) return x;
    return matmul(x, partner({x.extent(-1), chance(2) ? x.extent(-2) : random_.integer(1, 8)}));
  }

  Value convolved(const Value& x) {
    if (x.rank() < 3) return x;
    const int64_t groups = x.extent(-1) % 2 == 0 && chance(3) ? 2 : 1;
    std::vector<Window> windows;
    Shape shape;
    for (int axis = 1; axis + 1 < x.rank(); ++axis) {
      shape.push_back(windows.emplace_back(any_window(x.extent(axis))).size);
    }
    shape.insert(shape.end(), {x.extent(-1) / groups, groups * random_.integer(1, 4)});
    const Value filters = new_input(shape);
    const Value result = convolution(x, filters, windows, groups);
    const Value gradient = partner(result.shape());
    return random_.pick(
        Values{result, convolution_input_gradient(gradient, filters, x.shape(), windows, groups),
               convolution_filter_gradient(x, gradient, windows, groups)});
  }

  Random random_;
  Values nodes_;
  Contents inputs_;
  Contents known_;
};

class Fuzz : public ::testing::TestWithParam<int> {};

TEST_P(Fuzz, AgreesWithTheReference) {
  RandomGraph(GetParam()).check_on(posed_device());
}

int seed_count() {
  return parse_count(os::environment("ANYGPU_TEST_SEEDS").value_or("")).value_or(24);
}

INSTANTIATE_TEST_SUITE_P(, Fuzz, ::testing::Range(0, seed_count()));

}  // namespace
}  // namespace anygpu::testing
