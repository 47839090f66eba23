#include "runtime/known_answer.h"

#include <cmath>
#include <map>
#include <mutex>

#include "backends/built_in.h"
#include "device/debugging.h"
#include "device/disk_cache.h"
#include "device/driver_task.h"
#include "graph/operators.h"
#include "runtime/bound_graph.h"
#include "support/error.h"
#include "support/warning.h"

namespace anygpu {
namespace {

// No tile or work-group divides these, so the test covers their edges too.
constexpr int64_t kRows = 37;
constexpr int64_t kDepth = 45;
constexpr int64_t kColumns = 71;
constexpr double kTolerance = 1e-4;

// Building kernels takes a driver longer than listing devices.
constexpr int kTimeLimitFactor = 6;

constexpr const char* kPassed = "passed";

std::vector<float> pattern(int64_t count, int64_t step) {
  std::vector<float> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = static_cast<float>(i * step % 31 - 15) / 32;
  return values;
}

std::vector<double> product_on_host(const std::vector<float>& a, const std::vector<float>& b) {
  std::vector<double> product(kRows * kColumns);
  for (int64_t i = 0; i < std::ssize(product); ++i) {
    for (int64_t k = 0; k < kDepth; ++k) {
      product[i] += a[i / kColumns * kDepth + k] * b[k * kColumns + i % kColumns];
    }
  }
  return product;
}

std::vector<double> log_sum_exp_on_host(const std::vector<double>& matrix) {
  std::vector<double> rows(kRows);
  for (int64_t i = 0; i < std::ssize(matrix); ++i) rows[i / kColumns] += std::exp(matrix[i]);
  for (double& row : rows) row = std::log(row);
  return rows;
}

// Empty if the result is right.
std::string mismatch_in(std::string_view what, const Tensor& result,
                        const std::vector<double>& expected) {
  const std::vector<float> actual = result.read();
  for (size_t i = 0; i < expected.size(); ++i) {
    if (std::abs(actual[i] - expected[i]) <= kTolerance * (1 + std::abs(expected[i]))) continue;
    return fmt::format("{} gave {:.6g} where {:.6g} is right", what, actual[i], expected[i]);
  }
  return "";
}

void compare(std::string_view what, const Tensor& result, const std::vector<double>& expected) {
  if (const std::string text = mismatch_in(what, result, expected); !text.empty()) fail("{}", text);
}

// Covers the layouts of both operands. 16 bits hold the pattern exactly. Returns kPassed, or what
// is wrong with the answer.
std::string run_warpgroup_test(const codegen::GpuBackend& backend, DeviceInfo info) {
  info.has_warpgroups = true;
  const std::vector<codegen::Tile> tiles = codegen::GpuTarget(info).tiles(Precision::bf16);
  const auto tile = std::ranges::find(tiles, codegen::Core::warpgroup, &codegen::Tile::core);
  if (tile == tiles.end()) return "no tile fits a work-group";
  const auto device =
      backend.open_gpu(info, [&](const ProductShape&) { return codegen::Tiling{*tile}; });
  constexpr int64_t kSize = 136;
  Arena arena(device);
  const Tensor a = arena.allocate("a", {{kSize, kSize}});
  const std::vector<float> values = pattern(kSize * kSize, 7);
  a.write(values);
  const Value flipped = transpose(a.value(), {1, 0});
  const Tensor result = arena.allocate("product", a.type());
  BoundGraph(device, {{result, matmul(a.value(), flipped) + matmul(flipped, a.value())}}, {a}, {},
             Precision::bf16, nullptr, Author::internal)
      .run();
  std::vector<double> expected(values.size());
  for (int64_t i = 0; i < std::ssize(expected); ++i) {
    for (int64_t k = 0, row = i / kSize, column = i % kSize; k < kSize; ++k) {
      expected[i] += values[row * kSize + k] * values[column * kSize + k] +
                     values[k * kSize + row] * values[k * kSize + column];
    }
  }
  const std::string mismatch = mismatch_in("a product", result, expected);
  return mismatch.empty() ? kPassed : mismatch;
}

std::string test_device(const Backend& backend, const DeviceInfo& device) {
  run_known_answer_test(backend.open(device));
  return kPassed;
}

std::optional<std::string> test_unless_passed_before(const Backend& backend,
                                                     const DeviceInfo& device,
                                                     const std::string& key) {
  const DiskCache passes(cache_folder("drivers"), "known answers, test 1");
  if (passes.find(key)) return std::nullopt;

  // A misspelt ANYGPU_DEBUG fails here, where it does not count against the device.
  is_debugged(Debug::graph);
  // The caller may have changed the limits in `device`.
  const DeviceInfo listed = built_in_backends().with_id(device.id).value_or(device);
  const os::Outcome outcome = run_driver_task([&] { return test_device(backend, listed); },
                                              {kKnownAnswerTask.name, device.id}, kTimeLimitFactor);
  if (outcome.ending == os::Ending::returned) {
    passes.store(key, kPassed);
    return std::nullopt;
  }
  return fmt::format("{} failed the known-answer test: {}", describe(device),
                     describe_failure(outcome));
}

}  // namespace

constinit const DriverTaskHandler kKnownAnswerTask = {
    "known-answer", [](const std::string& id) {
      return test_device(built_in_backends().backend_of(id), built_in_backends().at(id));
    }};

constinit const DriverTaskHandler kWarpgroupTask = {
    "warpgroups", [](const std::string& id) {
      return run_warpgroup_test(*gpu_backend_of(id), built_in_backends().at(id));
    }};

void run_known_answer_test(const std::shared_ptr<Device>& device) {
  Arena arena(device);
  const Tensor a = arena.allocate("a", {{kRows, kDepth}});
  const Tensor b = arena.allocate("b", {{kDepth, kColumns}});
  const std::vector<float> a_values = pattern(kRows * kDepth, 7);
  const std::vector<float> b_values = pattern(kDepth * kColumns, 11);
  a.write(a_values);
  b.write(b_values);

  const Value product = matmul(a.value(), b.value());
  const Value sums = log(reduce(Reduction::sum, exp(product), {1}));
  const Tensor product_result = arena.allocate("product", product.type());
  const Tensor sums_result = arena.allocate("sums", sums.type());
  BoundGraph program(device, {{product_result, product}, {sums_result, sums}}, {a, b}, {},
                     Precision::fp32, nullptr, Author::internal);
  program.run();

  const std::vector<double> expected = product_on_host(a_values, b_values);
  compare("a matrix product", product_result, expected);
  compare("a sum of exponentials", sums_result, log_sum_exp_on_host(expected));
}

bool has_working_warpgroups(const codegen::GpuBackend& backend, const DeviceInfo& device) {
  const std::optional<std::string> key = backend.driver_fingerprint(device.id);
  if (device.compute_capability != 90 || !key) return false;
  const DiskCache verdicts(cache_folder("drivers"), "warpgroups, test 2");
  std::optional<std::string> verdict = verdicts.find(*key);
  if (!verdict) {
    const auto test = [&] { return run_warpgroup_test(backend, device); };
    const os::Outcome outcome =
        run_driver_task(test, {kWarpgroupTask.name, device.id}, kTimeLimitFactor);
    report_milestone("tested the warpgroups");
    // A wrong answer would come again, but a card that is full or busy now may pass next time.
    const bool has_answered = outcome.ending == os::Ending::returned;
    verdict = has_answered ? outcome.text : describe_failure(outcome);
    if (has_answered) verdicts.store(*key, *verdict);
  }
  if (*verdict == kPassed) return true;
  warn(fmt::format("16-bit products on {} will be slower, because the test of wgmma failed: {}",
                   describe(device), *verdict));
  return false;
}

std::optional<std::string> known_answer_failure(const DeviceInfo& device) {
  const Backend& backend = built_in_backends().backend_of(device.id);
  const std::optional<std::string> fingerprint = backend.driver_fingerprint(device.id);
  if (!fingerprint) return std::nullopt;
  static std::mutex mutex;
  static std::map<std::string, std::optional<std::string>> failures;
  const std::lock_guard lock(mutex);
  if (!failures.contains(device.id)) {
    failures[device.id] = test_unless_passed_before(backend, device, *fingerprint);
  }
  return failures[device.id];
}

}  // namespace anygpu
