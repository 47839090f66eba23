#include "cli/output/tensorboard_log.h"

#include <algorithm>

#include <fmt/core.h>

#include "support/integers.h"

namespace anygpu::cli {
namespace {

// Each one copies all weights to the host.
constexpr int64_t kHistogramsPerRun = 50;

// A larger output would flood the page with charts, and becomes a histogram.
constexpr size_t kMaxCurvesPerOutput = 100;

int loss_interval_of(const caffe::TrainingStart& start) {
  return start.display > 0 ? start.display : std::clamp(start.max_iterations / 100, 1, 100);
}

}  // namespace

TensorBoardLog::TensorBoardLog(const std::filesystem::path& folder, caffe::TrainingStart start)
    : events_(folder, start.first_iteration),
      start_(std::move(start)),
      loss_interval_(loss_interval_of(start_)),
      weights_interval_(
          round_up(ceil_div(start_.max_iterations, kHistogramsPerRun), loss_interval_)) {
  add_weights(start_.first_iteration);
}

void TensorBoardLog::on_iteration(int iterations_done) {
  if (iterations_done % weights_interval_ == 0 || iterations_done == start_.max_iterations) {
    add_weights(iterations_done);
  }
}

void TensorBoardLog::on_loss(const caffe::LossReport& report) {
  const int step = report.iteration;
  if (!wants_loss(step)) return;
  events_.add_scalar("train/loss", step, report.loss);
  events_.add_scalar("train/learning_rate", step, report.learning_rate);
  if (report.loss_scale) events_.add_scalar("train/loss_scale", step, *report.loss_scale);
  add_outputs("train_outputs", step, report.outputs);

  const Sample now = {step, Clock::now()};
  if (last_) {
    const auto images = static_cast<float>((step - last_->iteration) * start_.images_per_iteration);
    events_.add_scalar("train/images_per_second", step,
                       images / std::chrono::duration<float>(now.time - last_->time).count());
  }
  last_ = now;
}

void TensorBoardLog::on_final_loss(int iteration, float loss) {
  events_.add_scalar("train/loss", iteration, loss);
}

void TensorBoardLog::on_test(const caffe::TestReport& report) {
  const std::string group = report.net == 0 ? "test" : fmt::format("test_{}", report.net);
  if (report.loss) events_.add_scalar(group + "/total_loss", report.iteration, *report.loss);
  add_outputs(group, report.iteration, report.outputs);
}

void TensorBoardLog::add_outputs(const std::string& group, int iteration,
                                 const std::vector<caffe::Output>& outputs) {
  for (const caffe::Output& output : outputs) {
    const std::string tag = fmt::format("{}/{}", group, output.name);
    const std::vector<float>& values = output.values;
    if (values.size() > kMaxCurvesPerOutput) {
      events_.add_histogram(tag, iteration, values);
      continue;
    }
    for (size_t i = 0; i < values.size(); ++i) {
      events_.add_scalar(values.size() == 1 ? tag : fmt::format("{}/{}", tag, i), iteration,
                         values[i]);
    }
  }
}

void TensorBoardLog::add_weights(int iteration) {
  for (const caffe::WeightsView& weights : start_.weights) {
    events_.add_histogram(fmt::format("weights/{}/{}", weights.layer, weights.blob), iteration,
                          weights.read());
  }
}

}  // namespace anygpu::cli
