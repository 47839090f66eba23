// A solver as pycaffe has it: its user decides when it steps, and may look at its nets in between.
#pragma once

#include <chrono>

#include "caffe/interactive/net.h"
#include "caffe/solver/definition.h"
#include "caffe/solver/loss_window.h"
#include "caffe/solver/optimizer.h"
#include "caffe/solver/snapshot_folder.h"

namespace anygpu::caffe::interactive {

// Each is optional, and may throw to stop the solver.
struct SolverCallbacks {
  std::function<void()> poll;  // before each iteration and test batch; it looks at no blob
  std::function<void()> on_start;
  std::function<void()> on_gradients_ready;
};

class Solver : NonCopyable {
 public:
  // The definition's random_seed overrides the options' seed.
  Solver(SolverDefinition definition, NetOptions options);

  const std::shared_ptr<Net>& net() const { return net_; }
  const std::vector<std::shared_ptr<Net>>& test_nets() const { return test_nets_; }
  const proto::SolverParameter& options() const { return definition_.options; }
  int iteration() const { return progress_.iteration; }
  double rate() const;

  void set_base_rate(float rate) { definition_.options.set_base_lr(rate); }
  void set_iteration(int iteration);
  void move_to(const DeviceSettings& settings);

  // Tests, reports and writes snapshots when they are due.
  void step(int iterations, const SolverCallbacks& callbacks = {});
  // Steps until max_iter.
  void solve(const SolverCallbacks& callbacks = {});
  // Ends an iteration with the diffs that the parameters have now, and leaves the steps there.
  void apply_update();

  void snapshot();
  void restore(const std::filesystem::path& state);

 private:
  using Clock = std::chrono::steady_clock;

  bool is_due(int interval) const { return interval > 0 && iteration() % interval == 0; }
  void log(const std::vector<std::string>& lines) const;
  void refresh_views() const;

  void iterate(const SolverCallbacks& callbacks);
  void run(const Actions& actions);
  void trace_loss(Tracer& tracer);
  void trace_update(Tracer& tracer);
  float mean_loss(std::optional<float> newest = {}) const;
  void report_loss();
  void test(const SolverCallbacks& callbacks);

  SolverDefinition definition_;
  std::shared_ptr<Net> net_;
  std::vector<std::shared_ptr<Net>> test_nets_;
  DeviceSettings settings_;  // of the next two
  std::optional<Optimizer> optimizer_;
  std::optional<LossWindow> losses_;
  Array loss_;  // the sum over the iteration's batches
  Progress progress_;
  double rate_ = 0;          // of the current iteration
  int averaged_losses_ = 0;  // as in Caffe, each call of step() starts a new average
  int reported_iteration_ = 0;
  Clock::time_point reported_time_ = Clock::now();
  std::optional<SnapshotFolder> snapshots_;
};

}  // namespace anygpu::caffe::interactive
