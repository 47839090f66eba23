#include "caffe/run/evaluation.h"
#include "cli/commands/commands.h"
#include "cli/flags/net_flags.h"
#include "cli/output/console.h"
#include "cli/output/json_results.h"
#include "cli/output/log_lines.h"
#include "runtime/devices.h"
#include "support/error.h"

namespace anygpu::cli {
namespace {

void log_batch(int batch, const std::vector<caffe::Output>& outputs) {
  for (const caffe::Output& output : outputs) {
    for (const float value : output.values) {
      log(fmt::format("Batch {}, {} = {:g}", batch, output.name, value));
    }
  }
}

}  // namespace

void run_test(const ModelArguments& arguments) {
  const caffe::Model model = model_of(arguments);
  if (model.weights.empty()) throw UsageError("-weights must name the .caffemodel file to score");
  const DeviceChoice choice = choose_device(arguments.device);
  log(choice.announcement);
  log(precision_line(arguments.net.precision));
  log(fmt::format("Running for {} iterations.", arguments.iterations));

  caffe::EvaluationOptions options;
  options.iterations = arguments.iterations;
  options.on_note = [](const std::string& text) { log(text); };
  if (!arguments.json) options.on_batch = log_batch;
  const caffe::Evaluation evaluation = caffe::evaluate(model, open_device(choice.device), options);

  if (arguments.json) return print_result(evaluation_json(choice.device, evaluation));
  log(fmt::format("Loss: {:g}", evaluation.loss));
  for (const std::string& line : score_lines(evaluation.outputs)) log(line);
}

}  // namespace anygpu::cli
