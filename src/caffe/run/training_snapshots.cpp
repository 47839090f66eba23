// The part of TrainingLoop that writes snapshots and resumes from them.
#include "caffe/run/replicas.h"
#include "caffe/run/training_loop.h"
#include "caffe/solver/snapshots.h"
#include "support/error.h"
#include "support/warning.h"

namespace anygpu::caffe {

void TrainingLoop::resume(const Snapshot& from) {
  observer_.on_note(fmt::format("Resuming from {}", from.path.string()));
  progress_ = {from.state.iter(), from.state.current_step()};
  with_context(fmt::format("cannot resume from \"{}\"", from.path.string()), [&] {
    restore_optimizer(from.state, net_, trainer_->optimizer());
    if (!from.weights.empty()) load_weights(from.weights, {&net_}, workspace_);
    restore_continuation(from.state.continuation());
  });
  if (snapshots_->holds(from)) last_snapshot_ = iteration();
}

// The part of a snapshot that needs all replicas.
void TrainingLoop::prepare_snapshot() {
  if (comm_.leads()) check_loss();
  require_same_weights(comm_, net_);
  other_states_ = gather_other_states(comm_, net_);
}

// Without a continuation the data restart, as in Caffe, but the random streams continue.
void TrainingLoop::restore_continuation(const proto::Continuation& saved) {
  net_.passes = static_cast<uint32_t>(iteration()) * solver_.iter_size();
  if (!saved.net().empty()) other_states_ = restore_position(saved.net(0), net_);
  for (int i = 1; i < saved.net_size() && i <= std::ssize(test_nets_); ++i) {
    restore_position(saved.net(i), test_nets_[i - 1]);
  }
  trainer_->losses().restore({saved.recent_loss().begin(), saved.recent_loss().end()});
}

proto::Continuation TrainingLoop::continuation() const {
  proto::Continuation saved;
  saved.set_seed(workspace_.seed);
  *saved.add_net() = position_of(net_);
  for (const proto::BlobProto& state : other_states_) *saved.mutable_net(0)->add_state() = state;
  for (const Net& net : test_nets_) *saved.add_net() = position_of(net);
  for (const float loss : trainer_->losses().recent()) saved.add_recent_loss(loss);
  return saved;
}

void TrainingLoop::snapshot_with(const SavedStatistics& statistics) {
  const SavedStatistics current(test_nets_);
  statistics.restore();
  snapshot();
  current.restore();
}

void TrainingLoop::snapshot() {
  if (last_snapshot_ == iteration()) return;
  check_loss();
  check_weights();
  observer_.on_snapshot(SnapshotFile::weights, snapshot_path(solver_, iteration(), ".caffemodel"));
  proto::SolverState state = state_of(progress_, net_, trainer_->optimizer());
  *state.mutable_continuation() =
      before_test_.first == iteration() ? before_test_.second : continuation();
  snapshots_->add(std::move(state), [&](const std::filesystem::path& weights) {
    save_weights(weights, net_, trainer_->optimizer().last_steps());
    observer_.on_snapshot(SnapshotFile::solver_state,
                          snapshot_path(solver_, iteration(), ".solverstate"));
  });
  last_snapshot_ = iteration();
}

void TrainingLoop::warn_if_unsaved() const {
  if (last_snapshot_ == iteration()) return;
  warn(fmt::format(
      "stopped at iteration {}, and nothing was saved: the solver asks for no snapshots",
      iteration()));
}

}  // namespace anygpu::caffe
