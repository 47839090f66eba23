// The test and time commands.
#include <fmt/core.h>

#include "caffe/run/evaluation.h"
#include "caffe/run/log_lines.h"
#include "caffe/run/timing.h"
#include "cli/commands/commands.h"
#include "cli/output/console.h"
#include "cli/output/json_results.h"
#include "cli/output/kernel_report.h"
#include "cli/output/progress.h"
#include "os/files.h"
#include "runtime/devices.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu::cli {
namespace {

void log_batch(int batch, const std::vector<caffe::Output>& outputs) {
  for (const caffe::Output& output : outputs) {
    for (const float value : output.values) {
      log(fmt::format("Batch {}, {} = {:g}", batch, output.name, value));
    }
  }
}

void log_timing(const caffe::Timing& timing) {
  if (timing.trains) log("Each step includes an SGD update with momentum and weight decay.");
  log(fmt::format("Average {}: {:g} ms.", timing.trains ? "Forward-Backward" : "Forward pass",
                  timing.step_ms));
  log(fmt::format("{:.0f} images/s, {} launches a step, {} of device memory.",
                  static_cast<double>(timing.batch_size) * 1e3 / timing.step_ms, timing.launches,
                  format_bytes(timing.peak_bytes)));
}

}  // namespace

void run_test(const ModelArguments& arguments) {
  const caffe::Model& model = arguments.model;
  if (model.weights.empty()) throw UsageError("-weights must name the .caffemodel file to score");
  const DeviceChoice choice = choose_device(arguments.device);
  log(choice.announcement);
  log(precision_line(arguments.model.precision));
  log(fmt::format("Running for {} iterations.", arguments.iterations));

  caffe::EvaluationOptions options;
  options.iterations = arguments.iterations;
  options.on_note = [](const std::string& text) { log(text); };
  if (!arguments.json) options.on_batch = log_batch;
  const caffe::Evaluation evaluation = caffe::evaluate(model, open_device(choice.device), options);

  if (arguments.json) return print_result(evaluation_json(choice.device, evaluation));
  log(fmt::format("Loss: {:g}", evaluation.loss));
  for (const std::string& line : caffe::score_lines(evaluation.outputs)) log(line);
}

void run_time(const TimeArguments& arguments) {
  const DeviceChoice choice = choose_device(arguments.device);
  log(choice.announcement);
  log(precision_line(arguments.model.precision));

  caffe::TimingOptions options;
  options.phase = phase_of(arguments.phase);
  options.iterations = arguments.iterations;
  options.profile = arguments.kernels || !arguments.trace.empty();
  const std::shared_ptr<Device> device = open_device(choice.device);
  const caffe::Timing timing = caffe::time_model(arguments.model, device, options);
  const KernelReport kernels =
      options.profile ? report_kernels(timing.profile, device, timing.precision) : KernelReport();

  if (arguments.json) {
    print_result(timing_json(choice.device, timing, arguments.kernels ? &kernels : nullptr));
  } else {
    log_timing(timing);
    if (arguments.kernels) print_result(kernel_table(kernels));
  }
  if (arguments.trace.empty()) return;
  os::write_file_atomically(arguments.trace, trace_json(choice.device, kernels));
  log(fmt::format("Wrote {}, which ui.perfetto.dev opens.", arguments.trace));
}

}  // namespace anygpu::cli
