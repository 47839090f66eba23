#include <chrono>

#include "caffe/run/log_lines.h"
#include "caffe/run/training.h"
#include "cli/commands/commands.h"
#include "cli/commands/replicas.h"
#include "cli/commands/signals.h"
#include "cli/output/console.h"
#include "cli/output/json_results.h"
#include "cli/output/progress.h"
#include "cli/output/tensorboard_log.h"
#include "distributed/mpi/launch.h"
#include "os/files.h"
#include "os/process.h"
#include "support/error.h"

namespace anygpu::cli {
namespace {

using Clock = std::chrono::steady_clock;

SignalEffect effect_named(const std::string& flag) {
  if (flag == "stop") return SignalEffect::stop;
  return flag == "snapshot" ? SignalEffect::snapshot : SignalEffect::none;
}

// Forwards signals to training, and sets how long a stop may take.
class SignalObserver : public caffe::TrainingObserver {
 public:
  caffe::TrainingRequest on_iteration(int /*iterations_done*/) override {
    return take_signal_requests();
  }
  caffe::TrainingRequest on_test_batch() override { return take_signal_requests(); }

  // The first steps may still wait for the driver's compiler.
  void on_start(const caffe::TrainingStart& /*start*/) override { set_grace(Grace::brief); }

  void on_unsaved_work(bool has_any) override {
    if (has_any) return set_grace(Grace::unlimited);
    set_grace(Grace::brief, "training had ended, and only its last reports are missing");
  }
};

// Writes Caffe's log and TensorBoard's events. On a terminal, a bar takes the loss lines' place.
class TrainingLog final : public SignalObserver {
 public:
  explicit TrainingLog(const TrainArguments& arguments) : logdir_(arguments.logdir) {}

  void on_note(const std::string& text) override { log(text); }

  void on_start(const caffe::TrainingStart& start) override {
    SignalObserver::on_start(start);
    if (!logdir_.empty()) tensorboard_.emplace(logdir_, start);
    display_ = start.display;
    log("Starting Optimization");
    log("Solving " + start.net_name);
    log("Learning Rate Policy: " + start.lr_policy);
    last_iteration_ = start.first_iteration;
    last_time_ = Clock::now();
    if (os::standard_error_is_terminal()) bar_.emplace(start);
  }

  caffe::TrainingRequest on_iteration(int iterations_done) override {
    caffe::TrainingRequest request = take_signal_requests();
    request.loss = (bar_ && bar_->wants_loss(iterations_done)) ||
                   (tensorboard_ && tensorboard_->wants_loss(iterations_done));
    if (tensorboard_) tensorboard_->on_iteration(iterations_done);
    return request;
  }

  void on_loss(const caffe::LossReport& report) override {
    if (bar_) bar_->update(report);
    if (tensorboard_) tensorboard_->on_loss(report);
    if (display_ > 0 && report.iteration % display_ == 0) log_loss(report);
  }

  void on_final_loss(int iteration, float loss) override {
    log(caffe::final_loss_line(iteration, loss));
    if (tensorboard_) tensorboard_->on_final_loss(iteration, loss);
  }

  void on_test_start(int iteration, int net) override {
    log(caffe::test_start_line(iteration, net));
  }

  void on_test(const caffe::TestReport& report) override {
    for (const std::string& line : caffe::test_lines(report)) log(line);
    if (tensorboard_) tensorboard_->on_test(report);
  }

  void on_snapshot(caffe::SnapshotFile kind, const std::filesystem::path& path) override {
    log(caffe::snapshot_line(kind, path));
  }

 private:
  void log_loss(const caffe::LossReport& report) {
    const int iterations = report.iteration - std::exchange(last_iteration_, report.iteration);
    const Clock::time_point then = std::exchange(last_time_, Clock::now());
    const double seconds = std::chrono::duration<double>(last_time_ - then).count();
    for (const std::string& line : caffe::loss_lines(report, iterations, seconds)) {
      log_progress(line);
    }
  }

  std::string logdir_;
  std::optional<ProgressBar> bar_;
  std::optional<TensorBoardLog> tensorboard_;
  int display_ = 0;
  int last_iteration_ = 0;
  Clock::time_point last_time_;
};

}  // namespace

void run_train(const TrainArguments& arguments) {
  caffe::TrainingOptions common = arguments.options;
  if (!common.snapshot.empty() && !common.weights.empty()) {
    throw UsageError("give -snapshot to resume training or -weights to fine-tune, but not both");
  }
  if (!common.snapshot.empty() && common.resumes) {
    throw UsageError("give -snapshot to name a snapshot or --resume for the newest, but not both");
  }
  set_effect(os::Signal::interrupt, effect_named(arguments.sigint_effect));
  set_effect(os::Signal::hangup, effect_named(arguments.sighup_effect));
  set_effect(os::Signal::terminate, SignalEffect::stop);
  set_grace(Grace::none, "nothing was saved, and earlier snapshots are as they were");
  const caffe::Solver solver = caffe::Solver::from_file(arguments.solver);
  // Claim the prefix first, because the run may be killed during the slow probing of the drivers.
  if (mpi::launch().value_or(mpi::Launch()).rank == 0) {
    common.snapshots = caffe::claim_snapshots(solver, common);
  }
  TrainingLog leaders_log(arguments);
  SignalObserver signals;
  caffe::TrainingObserver silent;
  distributed::Timeline timeline;
  std::optional<caffe::TrainingResult> leaders_result;
  const auto train = [&](const Replica& replica) {
    if (!arguments.trace.empty() && replica.communicator.size() == 1) {
      throw UsageError(
          "--trace shows several devices' exchanges; for one, use anygpu time --trace");
    }
    caffe::TrainingOptions options = common;
    options.communicator = &replica.communicator;
    if (!arguments.trace.empty()) options.timeline = &timeline;
    if (replica.communicator.is_root()) {
      leaders_result = caffe::train(solver, replica.device, options, leaders_log);
    } else {
      caffe::train(solver, replica.device, options, replica.handles_signals ? signals : silent);
    }
  };
  for_each_replica(arguments.device, {.cpu = solver.asks_for_cpu(), .gpu = solver.device_id()},
                   precision_line(common.precision), train);
  if (!leaders_result) return;
  if (!arguments.trace.empty()) os::write_file_atomically(arguments.trace, trace_json(timeline));
  log(leaders_result->stopped_early ? "Optimization stopped early." : "Optimization Done.");
}

}  // namespace anygpu::cli
