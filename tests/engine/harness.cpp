#include "engine/harness.h"

#include <cmath>

#include "engine/reference_scalars.h"
#include "support/error.h"

namespace anygpu::testing {
namespace {

template <typename Action>
auto with_element_type(DType dtype, Action action) {
  if (dtype == DType::float32) return action(float{});
  if (dtype == DType::int32) return action(int32_t{});
  if (dtype == DType::uint32) return action(uint32_t{});
  if (dtype == DType::float64) return action(double{});
  if (dtype == DType::int64) return action(int64_t{});
  if (dtype == DType::uint64) return action(uint64_t{});
  if (dtype == DType::int16) return action(int16_t{});
  if (dtype == DType::int8) return action(int8_t{});
  if (size_of(dtype) == 2) return action(uint16_t{});
  return action(uint8_t{});
}

void store(const Tensor& tensor, Array content) {
  const DType dtype = tensor.type().dtype;
  if (is_16_bit_float(dtype)) {
    for (double& element : content) element = encoded(dtype, element);
  }
  with_element_type(dtype, [&]<typename Element>(Element) {
    tensor.write(std::vector<Element>(content.begin(), content.end()));
  });
}

Array fetch(const Tensor& tensor) {
  const DType dtype = tensor.type().dtype;
  Array content = with_element_type(dtype, [&]<typename Element>(Element) {
    const auto elements = tensor.read<Element>();
    return Array(elements.begin(), elements.end());
  });
  if (is_16_bit_float(dtype)) {
    for (double& element : content) element = decoded(dtype, static_cast<uint16_t>(element));
  }
  return content;
}

// In a buffer of exactly its size, where a checking driver sees any overrun.
Tensor unpooled_tensor(const std::shared_ptr<Device>& device, const TensorType& type) {
  return {device, {device->allocate(type.bytes()), 0}, "tensor", type};
}

// The same graph, on other inputs.
Value rebuilt(const Value& output, std::map<Value, Value>& twins) {
  for (const Value& node : topological_order({output})) {
    if (twins.contains(node)) continue;
    Values inputs;
    for (const Value& input : node.inputs()) inputs.push_back(twins.at(input));
    twins[node] = Value(node.op(), inputs, node.type());
  }
  return twins.at(output);
}

// The root mean square of the finite elements, but not so small that it asks for exact zeros.
double typical_size(const Array& array) {
  double squares = 0;
  for (const double x : array) squares += std::isfinite(x) ? x * x : 0;
  return std::max(0.05, std::sqrt(squares / static_cast<double>(array.size() + 1)));
}

}  // namespace

Value draw_input(const InputSpec& spec, Random& random, Contents& contents) {
  Value node(op::Input{fmt::format("x{}", contents.size())}, {}, {spec.shape, spec.dtype});
  Array& content = contents[node] = spec.exactly;
  while (std::ssize(content) < node.size()) {
    content.push_back(is_float(spec.dtype) ? static_cast<float>(random.real(spec.low, spec.high))
                                           : std::floor(random.real(spec.low, spec.high + 1)));
  }
  if (is_16_bit_float(spec.dtype)) {
    for (double& x : content) x = reference_scalar(ScalarOp::cast, spec.dtype, x, 0);
  }
  return node;
}

double tolerance_of(Precision precision) {
  // Four times the most that one operand can lose. A card may truncate to tf32, and not round.
  constexpr std::array kTolerances = {kFloatTolerance, 0x1p-8, 0x1p-9, 0x1p-6};
  return kTolerances.at(static_cast<size_t>(precision));
}

::testing::AssertionResult agrees(const Array& actual, const Array& expected, double tolerance) {
  if (actual.size() != expected.size()) {
    return ::testing::AssertionFailure() << actual.size() << " elements, not " << expected.size();
  }
  const double typical = typical_size(expected);
  std::string examples;
  int wrong = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    const double got = actual[i];
    const double want = expected[i];
    if (got == want || (std::isnan(got) && std::isnan(want))) continue;
    if (std::isfinite(want) && std::abs(got - want) <= tolerance * (std::abs(want) + typical)) {
      continue;
    }
    if (++wrong <= 4) examples += fmt::format("; [{}] is {}, not {}", i, got, want);
  }
  if (wrong == 0) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << wrong << " of " << actual.size() << " differ" << examples;
}

void expect_device_agrees(const std::shared_ptr<Device>& device, const Contents& inputs,
                          const Values& outputs, const std::vector<Update>& updates,
                          Precision precision, std::optional<double> tolerance) {
  std::vector<Tensor> reads;
  std::map<Value, Value> twins;
  std::map<Value, size_t> numbers;
  std::vector<Assignment> results;  // each tensor, and what it should hold afterwards
  for (const auto& [input, content] : inputs) {
    numbers[input] = reads.size();
    const Tensor& tensor = reads.emplace_back(unpooled_tensor(device, input.type()));
    store(tensor, content);
    twins[input] = tensor.value();
    results.push_back({tensor, input});
  }
  std::vector<Assignment> assignments;
  for (const auto& [input, value] : updates) {
    results[numbers.at(input)].value = value;
    assignments.push_back({reads[numbers.at(input)], rebuilt(value, twins)});
  }
  for (const Value& output : outputs) {
    results.push_back({unpooled_tensor(device, output.type()), output});
    assignments.push_back({results.back().tensor, rebuilt(output, twins)});
  }
  BoundGraph(device, assignments, reads, {}, precision).run();

  const double allowed = tolerance.value_or(tolerance_of(precision));
  Contents known = inputs;
  for (size_t i = 0; i < results.size(); ++i) {
    const auto& [tensor, value] = results[i];
    evaluate({value}, known);
    EXPECT_TRUE(agrees(fetch(tensor), known.at(value), is_float(value.dtype()) ? allowed : 0))
        << (i < reads.size() ? fmt::format("input {}", i)
                             : fmt::format("output {}", i - reads.size()))
        << ", " << to_string(value.type()) << ". ANYGPU_DEBUG=graph,plan shows more.";
  }
}

::testing::AssertionResult fails_with(const std::function<void()>& action,
                                      const std::vector<std::string>& parts) {
  try {
    action();
  } catch (const Error& error) {
    for (const std::string& part : parts) {
      if (std::string_view(error.what()).find(part) == std::string_view::npos) {
        return ::testing::AssertionFailure() << "no \"" << part << "\" in: " << error.what();
      }
    }
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << "it did not fail";
}

}  // namespace anygpu::testing
