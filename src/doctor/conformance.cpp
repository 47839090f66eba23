// Trials that compare a device's results with those of the cpu device.
#include <cmath>
#include <limits>

#include "doctor/suite.h"
#include "doctor/workloads.h"
#include "graph/scan.h"
#include "ops/cumulative.h"
#include "ops/nn.h"
#include "ops/random.h"
#include "ops/scattering.h"
#include "ops/sorting.h"
#include "runtime/devices.h"
#include "support/error.h"
#include "support/vectors.h"
#include "tuner/tuning_cache.h"

namespace anygpu::doctor {
namespace {

// An error counts against the right value plus a floor. That is a share of the result's root mean
// square, because the terms of a sum may cancel.
struct Tolerance {
  double error;
  double floor_share = 1;
};

constexpr Tolerance kExact = {0};
constexpr Tolerance kEachElement = {2e-5, 0};
constexpr Tolerance kSums = {2e-4};
constexpr Tolerance kSixteenBits = {0.1};

double largest_error(const std::vector<float>& actual, const std::vector<float>& expected,
                     Tolerance tolerance) {
  double squares = 0;
  for (const double x : expected) squares += std::isfinite(x) ? x * x : 0;
  const double floor =
      1e-6 + tolerance.floor_share * std::sqrt(squares / static_cast<double>(expected.size()));
  double largest = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    const double got = actual[i];
    const double right = expected[i];
    if (got == right || (std::isnan(got) && std::isnan(right))) continue;
    const double error = std::abs(got - right) / (std::abs(right) + floor);
    if (std::isnan(error) || error > tolerance.error) {
      fail("element {} is {:.9g} where {:.9g} is right", i, got, right);
    }
    largest = std::max(largest, error);
  }
  return largest;
}

double compare(const Workload& workload, const std::shared_ptr<Device>& device, Tolerance tolerance,
               Precision precision = Precision::fp32) {
  LoadedWorkload host = load(workload, open_device(find_device("cpu")), Precision::fp32);
  LoadedWorkload tested = load(workload, device, precision);
  host.graph.run();
  // The second run finds what the first has left in memory.
  tested.graph.run();
  tested.graph.run();
  double largest = 0;
  for (size_t i = 0; i < host.results.size(); ++i) {
    const std::vector<float> actual = tested.results[i].read();
    with_context(fmt::format("result {}", i), [&] {
      largest = std::max(largest, largest_error(actual, host.results[i].read(), tolerance));
    });
  }
  return largest;
}

// Applies each operation that has the signature to x, or to every pair of its elements.
Values each_operation(const Value& x, std::initializer_list<Signature> signatures) {
  Values results;
  for (int op = 0; op <= static_cast<int>(ScalarOp::philox); ++op) {
    const ScalarOpRow& row = row_of(static_cast<ScalarOp>(op));
    if (std::ranges::count(signatures, row.signature) == 0) continue;
    results.push_back(map(row.op, row.arity == 1 ? Values{x} : Values{x, with_unit_axis(x, 1)}));
  }
  return results;
}

Values float_functions(Inputs& inputs) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  std::vector<float> numbers = {0,    1e-20F, 1e-4F, 0.3F, 0.5F, 0.99F, 1,     1.5F,
                                2.5F, 3,      11,    55,   90,   12345, 1e20F, kInfinity};
  for (const float x : std::vector(numbers)) numbers.push_back(-x);
  numbers.push_back(std::numeric_limits<float>::quiet_NaN());
  const Value x = inputs.given({std::ssize(numbers)}, numbers);
  Values results = each_operation(x, {Signature::floats, Signature::comparison});
  results.insert(results.end(), {maximum(x, with_unit_axis(x, 1)), x / with_unit_axis(x, 1)});
  return results;
}

Values integer_functions(Inputs& inputs) {
  const Value x = inputs.given({9}, {-4000, -7, -1, 0, 1, 3, 8, 31, 4001});
  const auto signatures = {Signature::numbers, Signature::integers, Signature::logic};
  return concatenated(each_operation(cast(x, DType::int32), signatures),
                      each_operation(cast(x, DType::int64), signatures));
}

Values small_types(Inputs& inputs) {
  const Value x = inputs.random({1001}) * 64;
  return {cast(x, DType::float16), cast(x, DType::bfloat16), cast(x, DType::int8),
          cast(abs(x), DType::uint8), cast(x, DType::int16)};
}

Values float64_functions(Inputs& inputs) {
  const Value x = cast(inputs.random({37, 45}), DType::float64);
  return {(exp(x * 1e-10) - 1) * 1e10, matmul(x, matrix_transpose(x))};
}

Values random_numbers(Inputs& inputs) {
  const Value seed = cast(inputs.given({}, {7}), DType::uint32);
  return {random_uniform({seed, seed}, {33, 1001})};
}

Values reductions(Inputs& inputs) {
  const Value x = inputs.random({37, 301, 13});
  return inputs.with_gradients({sum(x, {0}), sum(x, {1}), sum(x, {2}), max(x, {0, 1}), total(x * x),
                                log_softmax(x, 1), cumulative_sum(x, 1)});
}

Values sorting(Inputs& inputs) {
  return {sort(inputs.random({5, 300}), 1).indices, sort(inputs.random({70001}), 0).indices,
          largest(inputs.random({3, 5000}), 1, 5).values};
}

Values indexing(Inputs& inputs) {
  const Value table = inputs.random({50, 33});
  const Value rows = inputs.random({201, 33});
  const Value indices = cast(abs(inputs.random({201, 1})) * 32, DType::int32);
  return {gather(table, broadcast_to(indices, rows.shape()), 0),
          scatter_along(table, indices, rows, 0, Reduction::sum)};
}

Values products(Inputs& inputs) {
  const auto times = [&](const Shape& left, const Shape& right) {
    const Value a = inputs.random(left);
    return matmul(a, inputs.random(right));
  };
  return inputs.with_gradients({times({131, 77}, {77, 259}), times({1, 1000}, {1000, 70}),
                                times({5, 33, 64}, {5, 64, 17}), times({512, 384}, {384, 256})});
}

Workload convolution_of(const Shape& shape, Window window, int64_t filters, int64_t groups = 1) {
  return [=](Inputs& inputs) {
    const Value images = inputs.random(shape);
    const Value weights = inputs.random({window.size, window.size, shape[3] / groups, filters});
    return inputs.with_gradients({convolution(images, weights, {window, window}, groups)});
  };
}

Values pooling(Inputs& inputs) {
  const Value x = inputs.random({3, 23, 19, 12});
  const std::vector<Window> windows(2, {3, 2, 1, 1});
  return inputs.with_gradients(
      {max_pool(x, {1, 2}, windows).maxima, average_pool(x, {1, 2}, windows, false)});
}

Values recurrence(Inputs& inputs) {
  const Value weights = inputs.random({40, 40}) / 8;
  const Value start = inputs.random({6, 40});
  const auto step = [&](const Values& state, const Values& slices) {
    const Value next = tanh(matmul(state[0], weights) + slices[0]);
    return Scanned{{next}, {next}};
  };
  return inputs.with_gradients(scan(step, {start}, {inputs.random({25, 6, 40})}).outputs);
}

Values small_residual_block(Inputs& inputs) {
  return residual_block(inputs, 5, 14, 64);
}

Values small_transformer_block(Inputs& inputs) {
  return transformer_block(inputs, 203, 2);
}

}  // namespace

std::vector<Trial> conformance_trials(const DeviceInfo& device) {
  std::vector<Trial> trials;
  const auto add = [&](std::string name, const Workload& workload, Tolerance tolerance,
                       Precision precision = Precision::fp32) {
    trials.push_back({std::move(name), kErrorUnit, [=] {
                        return compare(workload, open_untuned(device), tolerance, precision);
                      }});
  };
  add("functions of floats", float_functions, kEachElement);
  add("functions of integers", integer_functions, kExact);
  add("small types", small_types, kExact);
  if (device.has_float64) add("float64", float64_functions, kSums);
  add("random numbers", random_numbers, kExact);
  add("reductions", reductions, kSums);
  add("sorting", sorting, kExact);
  add("gather and scatter", indexing, kSums);
  add("matrix products", products, kSums);
  add("a first convolution", convolution_of({3, 45, 39, 3}, {7, 2, 3, 3}, 20), kSums);
  add("a dilated convolution", convolution_of({3, 17, 19, 24}, {3, 1, 2, 2, 2}, 40), kSums);
  add("a grouped convolution", convolution_of({3, 17, 19, 32}, {3, 2, 1, 1}, 48, 4), kSums);
  add("a depthwise convolution", convolution_of({3, 17, 19, 24}, {5, 1, 2, 2}, 24, 24), kSums);
  add("a large convolution", convolution_of({16, 28, 28, 128}, {3, 1, 1, 1}, 128), kSums);
  add("pooling", pooling, kSums);
  add("a recurrent layer", recurrence, kSums);
  for (const Precision precision : {Precision::fp32, Precision::fp16, Precision::bf16}) {
    const Tolerance tolerance = precision == Precision::fp32 ? kSums : kSixteenBits;
    const std::string name(name_of(precision));
    add("a residual block in " + name, small_residual_block, tolerance, precision);
    add("a transformer block in " + name, small_transformer_block, tolerance, precision);
  }
  for (const codegen::Tile& tile : tiles_of(device)) {
    trials.push_back(
        {"ragged edges with the tile " + tuner::describe(codegen::Tiling{tile}), kErrorUnit, [=] {
           return compare(convolution_of({2, 13, 11, 21}, {3, 2, 1, 1}, 139),
                          open_with_tile(device, tile), kSums);
         }});
  }
  return trials;
}

}  // namespace anygpu::doctor
