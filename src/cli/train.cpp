#include <chrono>

#include "caffe/training.h"
#include "cli/caffe_text.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/progress.h"
#include "os/process.h"
#include "runtime/devices.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu::cli {
namespace {

using Clock = std::chrono::steady_clock;

void log_outputs(std::string_view net, const std::vector<caffe::Output>& outputs) {
  int index = 0;
  for (const std::string& line : score_lines(outputs)) {
    log(fmt::format("    {} net output #{}: {}", net, index++, line));
  }
}

// Writes Caffe's log and passes signals on. On a terminal, a bar takes the loss lines' place.
class TrainingLog final : public caffe::TrainingObserver {
 public:
  explicit TrainingLog(const TrainArguments& arguments)
      : effects_{{os::Signal::interrupt, arguments.sigint_effect},
                 {os::Signal::hangup, arguments.sighup_effect}} {
    for (const auto& [signal, effect] : effects_) os::catch_signal(signal);
  }

  void on_note(const std::string& text) override { log(text); }

  void on_start(const caffe::TrainingStart& start) override {
    log("Starting Optimization");
    log("Solving " + start.net_name);
    log("Learning Rate Policy: " + start.lr_policy);
    last_iteration_ = start.first_iteration;
    last_time_ = Clock::now();
    if (os::standard_error_is_terminal()) bar_.emplace(start);
  }

  caffe::TrainingRequest on_iteration(int iterations_done) override {
    caffe::TrainingRequest request;
    request.loss = bar_ && bar_->wants_loss(iterations_done);
    for (const auto& [signal, effect] : effects_) {
      if (!os::take_signal(signal)) continue;
      request.stop |= effect == "stop";
      request.snapshot |= effect == "snapshot";
    }
    return request;
  }

  void on_loss(const caffe::LossReport& report) override {
    if (bar_) return bar_->update(report);
    const int iterations = report.iteration - std::exchange(last_iteration_, report.iteration);
    const Clock::time_point then = std::exchange(last_time_, Clock::now());
    const double seconds = std::chrono::duration<double>(last_time_ - then).count();
    log(fmt::format("Iteration {} ({:g} iter/s, {:g}s/{} iters), loss = {:g}", report.iteration,
                    seconds > 0 ? iterations / seconds : 0, seconds, iterations, report.loss));
    log_outputs("Train", report.outputs);
    log(fmt::format("Iteration {}, lr = {:g}", report.iteration, report.learning_rate));
    if (report.loss_scale) log(fmt::format("Loss scale: {:g}", *report.loss_scale));
  }

  void on_final_loss(int iteration, float loss) override {
    log(fmt::format("Iteration {}, loss = {:g}", iteration, loss));
  }

  void on_test_start(int iteration, int net) override {
    log(fmt::format("Iteration {}, Testing net (#{})", iteration, net));
  }

  void on_test(const caffe::TestReport& report) override {
    if (report.loss) log(fmt::format("Test loss: {:g}", *report.loss));
    log_outputs("Test", report.outputs);
  }

  void on_snapshot(caffe::SnapshotFile kind, const std::filesystem::path& path) override {
    const bool is_state = kind == caffe::SnapshotFile::solver_state;
    log(fmt::format("Snapshotting {}to binary proto file {}", is_state ? "solver state " : "",
                    path.string()));
  }

 private:
  std::vector<std::pair<os::Signal, std::string>> effects_;
  std::optional<ProgressBar> bar_;
  int last_iteration_ = 0;
  Clock::time_point last_time_;
};

}  // namespace

void run_train(const TrainArguments& arguments) {
  if (!arguments.snapshot.empty() && !arguments.net.weights.empty()) {
    throw UsageError("give -snapshot to resume training or -weights to fine-tune, but not both");
  }
  const caffe::Solver solver = caffe::Solver::from_file(arguments.solver);
  const DeviceChoice choice =
      choose_device(arguments.device, {.cpu = solver.asks_for_cpu(), .gpu = solver.device_id()});
  TrainingLog observer(arguments);
  log(choice.announcement);
  log(precision_line(arguments.net.precision));

  caffe::TrainingOptions options;
  options.weights = weight_files(arguments.net);
  options.snapshot = arguments.snapshot;
  options.level = arguments.net.level;
  options.stages = split(arguments.net.stages, ',');
  options.precision = arguments.net.precision;
  options.memory_limit = arguments.net.memory_limit;
  const caffe::TrainingResult result =
      caffe::train(solver, open_device(choice.device), options, observer);
  log(result.stopped_early ? "Optimization stopped early." : "Optimization Done.");
}

}  // namespace anygpu::cli
