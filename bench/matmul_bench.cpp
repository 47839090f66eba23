// Times a square float32 product, after checking samples of it against float64.
#include <algorithm>
#include <chrono>
#include <cmath>

#include <CLI/CLI.hpp>

#include "bench/harness.h"
#include "runtime/devices.h"
#include "support/error.h"

namespace anygpu::bench {
namespace {

void check_samples(const Tensor& a, const Tensor& b, const Tensor& product, int64_t size) {
  const std::vector<float> left = a.read();
  const std::vector<float> right = b.read();
  const std::vector<float> result = product.read();
  for (int64_t row = 0; row < size; ++row) {
    const int64_t column = row * 7919 % size;
    double expected = 0;
    for (int64_t k = 0; k < size; ++k) {
      expected += double{left[row * size + k]} * right[k * size + column];
    }
    const double got = result[row * size + column];
    // TF32 would be off by ten times as much.
    if (!(std::fabs(got - expected) <= 2e-5 * std::sqrt(static_cast<double>(size)))) {
      fail("element ({}, {}) is {}, not {}", row, column, got, expected);
    }
  }
}

double median_seconds(Device& device, Program& program) {
  constexpr int kBlocks = 9;
  constexpr int kRunsPerBlock = 10;
  std::vector<double> times;
  for (int block = 0; block < kBlocks; ++block) {
    const auto start = std::chrono::steady_clock::now();
    for (int run = 0; run < kRunsPerBlock; ++run) program.run();
    device.finish();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    times.push_back(elapsed.count() / kRunsPerBlock);
  }
  std::sort(times.begin(), times.end());
  return times[kBlocks / 2];
}

int run(int argc, char** argv) {
  std::string device_name = "auto";
  int64_t size = 4096;
  CLI::App app("Times a square matrix product");
  app.add_option("--device", device_name);
  app.add_option("--size", size)->check(CLI::PositiveNumber);
  CLI11_PARSE(app, argc, argv);

  const auto device = open_device(find_device(device_name));
  const Tensor a = random_tensor(device, {size, size}, 1);
  const Tensor b = random_tensor(device, {size, size}, 2);
  const Tensor product = Arena(device).allocate("product", a.type());
  Program program(device, {{product, matmul(a.value(), b.value())}}, {a, b});
  program.run();
  check_samples(a, b, product, size);
  const double tflops = 2e-12 * std::pow(size, 3) / median_seconds(*device, program);
  fmt::print("{{\"device\": \"{}\", \"tflops\": {:.4f}}}\n", describe(device->info()), tflops);
  return 0;
}

}  // namespace
}  // namespace anygpu::bench

int main(int argc, char** argv) {
  return anygpu::bench::report_errors([&] { return anygpu::bench::run(argc, argv); });
}
