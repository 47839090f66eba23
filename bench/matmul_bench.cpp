// Times float32 matrix products, after checking samples of each against float64.
#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>

#include <CLI/CLI.hpp>

#include "bench/harness.h"
#include "runtime/devices.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu::bench {
namespace {

struct Extents {
  int64_t batch;
  int64_t rows;
  int64_t columns;
  int64_t depth;
};

Extents parse_extents(const std::string& text) {
  std::vector<int64_t> extents;
  for (const std::string& part : split(text, 'x')) extents.push_back(parse_count(part).value_or(0));
  if (extents.size() != 4 || std::ranges::min(extents) < 1) {
    fail("\"{}\" is no shape; write BATCHxROWSxCOLUMNSxDEPTH, such as 1x512x256x64", text);
  }
  return {extents[0], extents[1], extents[2], extents[3]};
}

void check_samples(const Tensor& a, const Tensor& b, const Tensor& product,
                   const Extents& extents) {
  constexpr int64_t kSamples = 1024;
  const auto [batches, rows, columns, depth] = extents;
  const std::vector<float> left = a.read();
  const std::vector<float> right = b.read();
  const std::vector<float> result = product.read();
  for (int64_t sample = 0; sample <= kSamples; ++sample) {
    const int64_t row = (batches * rows - 1) * sample / kSamples;  // counted over all batches
    const int64_t column = columns - 1 - sample * 7919 % columns;
    double expected = 0;
    for (int64_t k = 0; k < depth; ++k) {
      expected +=
          double{left[row * depth + k]} * right[(row / rows * depth + k) * columns + column];
    }
    const double got = result[row * columns + column];
    // TF32 would be off by ten times as much.
    if (!(std::fabs(got - expected) <= 2e-5 * std::sqrt(static_cast<double>(depth)))) {
      fail("element ({}, {}, {}) is {}, not {}", row / rows, row % rows, column, got, expected);
    }
  }
}

double median_seconds(Device& device, BoundGraph& program) {
  constexpr double kBlockSeconds = 0.015;
  const auto seconds_per_run = [&](int runs) {
    const auto start = std::chrono::steady_clock::now();
    for (int run = 0; run < runs; ++run) program.run();
    device.finish();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / runs;
  };
  const double rough_seconds = std::min(seconds_per_run(1), seconds_per_run(1));
  std::array<double, 5> blocks{};
  for (double& block : blocks) {
    block = seconds_per_run(static_cast<int>(std::ceil(kBlockSeconds / rough_seconds)));
  }
  std::ranges::sort(blocks);
  return blocks[blocks.size() / 2];
}

void time_product(const std::shared_ptr<Device>& device, const std::string& shape) {
  const Extents extents = parse_extents(shape);
  const Tensor a = random_tensor(device, {extents.batch, extents.rows, extents.depth}, 1);
  const Tensor b = random_tensor(device, {extents.batch, extents.depth, extents.columns}, 2);
  const Value result = matmul(a.value(), b.value());
  const Tensor product = Arena(device).allocate("product", result.type());
  BoundGraph program(device, {{product, result}}, {a, b});
  program.run();
  with_context(shape, [&] { check_samples(a, b, product, extents); });
  const double seconds = median_seconds(*device, program);
  fmt::print("{{\"device\": \"{}\", \"shape\": \"{}\", \"ms\": {:.5f}, \"tflops\": {:.4f}}}\n",
             describe(device->info()), shape, seconds * 1e3,
             2e-12 * static_cast<double>(result.size() * extents.depth) / seconds);
  std::fflush(stdout);
}

int run(int argc, char** argv) {
  std::string device_name = "auto";
  std::vector<std::string> shapes = {"1x4096x4096x4096"};
  CLI::App app("Times matrix products, and prints a line of JSON for each");
  app.add_option("--device", device_name);
  app.add_option("shapes", shapes, "BATCHxROWSxCOLUMNSxDEPTH")->capture_default_str();
  CLI11_PARSE(app, argc, argv);

  const auto device = open_device(find_device(device_name));
  for (const std::string& shape : shapes) time_product(device, shape);
  return 0;
}

}  // namespace
}  // namespace anygpu::bench

int main(int argc, char** argv) {
  return anygpu::bench::report_errors([&] { return anygpu::bench::run(argc, argv); });
}
