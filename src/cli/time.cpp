#include <fmt/core.h>

#include "caffe/timing.h"
#include "cli/caffe_text.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/json_results.h"
#include "runtime/devices.h"
#include "support/text.h"

namespace anygpu::cli {
namespace {

void log_timing(const caffe::Timing& timing) {
  if (timing.trains) log("Each step includes an SGD update with momentum and weight decay.");
  log(fmt::format("Average {}: {:g} ms.", timing.trains ? "Forward-Backward" : "Forward pass",
                  timing.step_ms));
  log(fmt::format("{:.0f} images/s, {} launches a step, {} of device memory.",
                  static_cast<double>(timing.batch_size) * 1e3 / timing.step_ms, timing.launches,
                  format_bytes(timing.peak_bytes)));
}

std::string kernel_table(const std::vector<LaunchTime>& launches) {
  double total = 0;
  for (const LaunchTime& launch : launches) total += launch.seconds;
  std::string table = fmt::format("{:>10} {:>6}  {:<32} {}\n", "ms", "share", "kernel", "layers");
  for (const LaunchTime& launch : launches) {
    table += fmt::format("{:10.4f} {:5.1f}%  {:<32} {}\n", launch.seconds * 1e3,
                         100 * launch.seconds / total, launch.name, join(launch.origins, " "));
  }
  return table + fmt::format("{:10.4f} in all, each launch timed alone\n", total * 1e3);
}

}  // namespace

void run_time(const TimeArguments& arguments) {
  const DeviceChoice choice = choose_device(arguments.device);
  log(choice.announcement);
  log(precision_line(arguments.net.precision));

  caffe::TimingOptions options;
  options.phase = arguments.phase == "TEST" ? caffe::Phase::test : caffe::Phase::train;
  options.iterations = arguments.iterations;
  options.profile = arguments.kernels;
  const caffe::Timing timing =
      caffe::time_model(model_of(arguments), open_device(choice.device), options);

  if (arguments.json) return print_result(timing_json(choice.device, timing));
  log_timing(timing);
  if (arguments.kernels) print_result(kernel_table(timing.profile));
}

}  // namespace anygpu::cli
