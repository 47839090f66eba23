#pragma once

#include <chrono>
#include <deque>

#include "caffe/run/evaluator.h"
#include "caffe/run/training.h"
#include "caffe/solver/definition.h"
#include "caffe/solver/snapshot_folder.h"
#include "caffe/solver/trainer.h"
#include "caffe/solver/update_rules.h"
#include "distributed/communicator.h"

namespace anygpu::caffe {

// The values of the statistics that tests change, as BatchNorm does without use_global_stats.
class SavedStatistics {
 public:
  explicit SavedStatistics(const std::deque<Net>& test_nets) {
    for (const Net& net : test_nets) {
      for (const auto& parameter : net.parameters) {
        const Tensor& tensor = parameter->tensor;
        if (net.statistics.contains(tensor.value())) values_.emplace_back(tensor, tensor.read());
      }
    }
  }

  void restore() const {
    for (const auto& [tensor, values] : values_) tensor.write(values);
  }

 private:
  std::vector<std::pair<Tensor, std::vector<float>>> values_;
};

// One call of train(): the nets, their graphs, and the schedule of tests, reports and snapshots.
class TrainingLoop {
 public:
  TrainingLoop(Workspace& workspace, const SolverDefinition& solver, const TrainingOptions& options,
               TrainingObserver& observer, distributed::Communicator& comm, bool has_mixed_devices);
  void start_from(const std::vector<std::filesystem::path>& weights);
  void resume(const Snapshot& from);
  void synchronize_replicas();
  TrainingResult run();

 private:
  using Clock = std::chrono::steady_clock;

  int iteration() const { return progress_.iteration; }
  bool is_due(int interval) const { return interval > 0 && iteration() % interval == 0; }

  void finish(bool is_stopped);
  void step(bool reports);
  void check_loss();
  void check_weights() const;
  [[noreturn]] static void fail_diverged(std::string_view finding, int iteration);
  void report_final_loss();
  bool test();
  std::optional<Evaluation> evaluate_unless_stopped(int index, const SavedStatistics& before_test);

  void warn_if_unsaved() const;
  void prepare_snapshot();
  void restore_continuation(const proto::Continuation& saved);
  proto::Continuation continuation() const;
  void snapshot_with(const SavedStatistics& statistics);
  void snapshot();

  const proto::SolverParameter& solver_;
  distributed::Communicator& comm_;
  Workspace& workspace_;
  TrainingObserver& observer_;
  std::shared_ptr<SnapshotFolder> snapshots_;  // only the leader has it
  Net net_;
  std::deque<Net> test_nets_;
  std::unique_ptr<Trainer> trainer_;
  std::deque<NetEvaluator> evaluators_;
  Progress progress_;
  std::vector<proto::BlobProto> other_states_;  // of the other replicas' recurrent layers
  std::optional<int> last_snapshot_;
  // A run that resumes at the iteration of a test repeats all of that test.
  std::pair<int, proto::Continuation> before_test_ = {-1, {}};
  Clock::time_point next_loss_check_;
};

}  // namespace anygpu::caffe
