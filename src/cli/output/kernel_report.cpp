#include "cli/output/kernel_report.h"

#include <algorithm>

#include <fmt/core.h>

#include "runtime/ceilings.h"
#include "support/text.h"

namespace anygpu::cli {
namespace {

constexpr double kTera = 1e12;
constexpr double kGiga = 1e9;

KernelRow row_of(const LaunchTime& launch, const Rates& ceilings) {
  KernelRow row{LaunchProfile(launch)};
  const double multiplying = row.rates.tflops / ceilings.tflops;
  const double moving = row.rates.gigabytes_per_second / ceilings.gigabytes_per_second;
  row.share_of_ceiling = std::max(multiplying, moving);
  row.ceiling = multiplying > moving ? "multiply" : "memory";
  return row;
}

std::string summary(const KernelReport& report, double total_ms) {
  double ms_at_ceilings = 0;
  for (const KernelRow& row : report.rows) ms_at_ceilings += row.ms * row.share_of_ceiling;
  return fmt::format(
      "{:10.4f} in all, each launch timed alone; {:.4f} at the ceilings of {:.3g} TFLOP/s and "
      "{:.0f} GB/s\n",
      total_ms, ms_at_ceilings, report.ceilings.tflops, report.ceilings.gigabytes_per_second);
}

}  // namespace

KernelReport report_kernels(const std::vector<LaunchTime>& launches,
                            const std::shared_ptr<Device>& device, Precision precision) {
  KernelReport report;
  report.ceilings = {measure_flops(device, precision) / kTera, measure_bandwidth(device) / kGiga};
  for (const LaunchTime& launch : launches) report.rows.push_back(row_of(launch, report.ceilings));
  return report;
}

std::string kernel_table(const KernelReport& report) {
  constexpr std::string_view kLine = "{:>10} {:>6}  {:<32} {:>8} {:>7} {:>5} {:<8}  {:<22} {}\n";
  const auto fixed = [](double number, int decimals) {
    return fmt::format("{:.{}f}", number, decimals);
  };
  double total_ms = 0;
  for (const KernelRow& row : report.rows) total_ms += row.ms;

  std::string table = fmt::format(kLine, "ms", "share", "kernel", "TFLOP/s", "GB/s", "of",
                                  "ceiling", "product", "layers");
  for (const KernelRow& row : report.rows) {
    const bool multiplies = !row.products.empty();
    table += fmt::format(kLine, fixed(row.ms, 4), fixed(100 * row.ms / total_ms, 1) + "%", row.name,
                         multiplies ? fixed(row.rates.tflops, 3) : "-",
                         fixed(row.rates.gigabytes_per_second, 1),
                         fixed(100 * row.share_of_ceiling, 0) + "%", row.ceiling,
                         multiplies ? join(row.products, ",") : "-", join(row.layers, " "));
  }
  return table + summary(report, total_ms);
}

}  // namespace anygpu::cli
