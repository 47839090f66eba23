#include "caffe/run/training_loop.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "caffe/run/replicas.h"
#include "caffe/solver/snapshots.h"
#include "support/error.h"
#include "support/interruption.h"
#include "support/warning.h"

namespace anygpu::caffe {
namespace {

// Looking at the loss waits for the device, so between reports it is done only this often.
constexpr std::chrono::seconds kLossCheckInterval(1);

Net build_train_net(const SolverDefinition& solver, const TrainingOptions& options,
                    Workspace& workspace) {
  NetDefinition definition = solver.train_net;
  if (!options.level && definition.state.level() != 0) {
    workspace.note(
        fmt::format("As in Caffe, the training net has level 0 unless -level says otherwise. Give "
                    "-level {} for the one in its state",
                    definition.state.level()));
  }
  definition.state.set_level(options.level.value_or(0));
  for (const std::string& stage : options.stages) definition.state.add_stage(stage);
  Net net = build_net(definition, workspace);
  if (!net.loss) {
    fail("{}: the net has no loss to train; add a loss layer or a loss_weight", definition.file);
  }
  return net;
}

std::vector<WeightsView> learned_weights(const Net& net) {
  std::vector<WeightsView> views;
  std::set<const Parameter*> seen;
  for (const NetLayer& layer : net.layers) {
    for (int blob = 0; blob < std::ssize(layer.blobs); ++blob) {
      const Parameter* parameter = layer.blobs[blob].parameter.get();
      if (!parameter->is_learned() || !seen.insert(parameter).second) continue;
      views.push_back({layer.name, blob, [parameter] { return parameter->tensor.read(); }});
    }
  }
  return views;
}

}  // namespace

TrainingLoop::TrainingLoop(Workspace& workspace, const SolverDefinition& solver,
                           const TrainingOptions& options, TrainingObserver& observer,
                           distributed::Communicator& comm, bool has_mixed_devices)
    : solver_(solver.options),
      comm_(comm),
      workspace_(workspace),
      observer_(observer),
      snapshots_(options.snapshots),
      net_(build_train_net(solver, options, workspace)) {
  net_.shard = {comm.rank(), comm.size()};
  for (const NetDefinition& definition : solver.test_nets) {
    if (comm.is_root()) test_nets_.push_back(build_net(definition, workspace, &net_));
  }
  trainer_ = std::make_unique<Trainer>(solver_, net_, workspace, has_mixed_devices);
  for (Net& net : test_nets_) evaluators_.emplace_back(net, workspace);
  if (solver_.snapshot_format() == proto::SolverParameter::HDF5) {
    check_hdf5_can_hold(net_, snapshot_path(solver_, 0, ".caffemodel"));
  }
}

void TrainingLoop::start_from(const std::vector<std::filesystem::path>& weights) {
  std::vector<const Net*> nets = {&net_};
  for (const Net& net : test_nets_) nets.push_back(&net);
  for (const auto& path : weights) {
    observer_.on_note(fmt::format("Finetuning from {}", path.string()));
    load_weights(path, nets, workspace_);
  }
}

void TrainingLoop::synchronize_replicas() {
  require_same_shapes(comm_, net_);
  broadcast_state(comm_, net_, trainer_->optimizer(), progress_);
  scatter_other_states(comm_, net_, other_states_);
}

TrainingResult TrainingLoop::run() {
  if (comm_.is_root()) {
    observer_.on_start({net_.name, solver_.lr_policy(), iteration(), solver_.max_iter(),
                        net_.batch_size * solver_.iter_size() * comm_.size(), solver_.display(),
                        learned_weights(net_)});
    snapshots_->confirm_claim();
  }
  const int first_iteration = iteration();
  TrainingRequest request;
  while (iteration() < solver_.max_iter() && !request.stop) {
    if (is_due(solver_.test_interval()) && (iteration() > 0 || solver_.test_initialization())) {
      other_states_ = gather_other_states(comm_, net_);
      request.stop = any(comm_, comm_.is_root() && !test());
      broadcast_statistics(comm_, net_);
      if (request.stop) break;
    }
    step(request.loss || is_due(solver_.display()));
    if (iteration() == first_iteration + 1 && writes_snapshots(solver_)) {
      observer_.on_unsaved_work(true);
    }
    request = joint_request(comm_, observer_.on_iteration(iteration()));
    if (request.snapshot || is_due(solver_.snapshot())) {
      prepare_snapshot();
      if (comm_.is_root()) snapshot();
    }
  }
  prepare_snapshot();
  if (comm_.is_root()) finish(request.stop);
  workspace_.device->finish();
  return {iteration(), request.stop};
}

void TrainingLoop::finish(bool is_stopped) {
  if (comm_.size() > 1) {
    observer_.on_note(fmt::format("All {} replicas hold the same weights", comm_.size()));
  }
  if (is_stopped ? writes_snapshots(solver_) : solver_.snapshot_after_train()) snapshot();
  if (is_stopped) return warn_if_unsaved();
  observer_.on_unsaved_work(false);
  if (is_due(solver_.display())) report_final_loss();
  if (is_due(solver_.test_interval())) test();
}

void TrainingLoop::step(bool reports) {
  const double rate = learning_rate(solver_, progress_);
  trainer_->step(rate, iteration());
  if (reports && comm_.is_root()) {
    LossReport report = {iteration(), trainer_->losses().mean(), static_cast<float>(rate),
                         trainer_->outputs()};
    if (const auto& scaler = trainer_->optimizer().loss_scaler()) {
      report.loss_scale = scaler->factor();
    }
    observer_.on_loss(report);
  }
  ++progress_.iteration;
  if (comm_.is_root() && (reports || Clock::now() >= next_loss_check_)) check_loss();
}

void TrainingLoop::check_loss() {
  if (const int32_t steps = trainer_->losses().steps_since_divergence(); steps > 0) {
    fail_diverged("the loss became NaN or infinite", iteration() - steps);
  }
  next_loss_check_ = Clock::now() + kLossCheckInterval;
}

// An update can spoil the weights an iteration before the loss shows it.
void TrainingLoop::check_weights() const {
  for (const WeightsView& weights : learned_weights(net_)) {
    if (std::ranges::all_of(weights.read(), [](float x) { return std::isfinite(x); })) continue;
    fail_diverged(fmt::format("layer \"{}\" had NaN or infinite weights", weights.layer),
                  std::max(iteration() - 1, 0));
  }
}

void TrainingLoop::fail_diverged(std::string_view finding, int iteration) {
  fail(
      "{} in iteration {}, so training stops and the snapshots stay as they are. Lower base_lr, "
      "set clip_gradients or check the data; ANYGPU_DEBUG=nan names the layer where it starts",
      finding, iteration);
}

// The forward graph replaces the larger training graph, so it fits the memory budget.
void TrainingLoop::report_final_loss() {
  workspace_.device->finish();
  trainer_->release_graphs();
  const float loss = NetEvaluator(net_, workspace_).run(1).loss;
  observer_.on_final_loss(iteration(), trainer_->losses().mean(loss));
}

// Returns false if the observer stopped the test. A snapshot taken during a test holds the state
// from before it.
bool TrainingLoop::test() {
  check_loss();
  before_test_ = {iteration(), continuation()};
  const SavedStatistics before_test(test_nets_);
  for (int index = 0; index < solver_.test_iter_size(); ++index) {
    if (solver_.test_iter(index) == 0) continue;
    observer_.on_test_start(iteration(), index);
    std::optional<Evaluation> score = evaluate_unless_stopped(index, before_test);
    if (!score) {
      before_test.restore();
      observer_.on_note("Test interrupted.");
      return false;
    }
    TestReport report = {iteration(), index, {}, std::move(score->outputs)};
    if (solver_.test_compute_loss()) report.loss = score->loss;
    observer_.on_test(report);
  }
  return true;
}

// A stop interrupts the current batch, which may be slow or may be waiting for the driver's
// compiler.
std::optional<Evaluation> TrainingLoop::evaluate_unless_stopped(
    int index, const SavedStatistics& before_test) {
  struct Stopped {};
  bool wants_snapshot = false;
  const auto poll = [&] {
    const TrainingRequest request = observer_.on_test_batch();
    wants_snapshot = wants_snapshot || request.snapshot;
    if (request.stop) throw Stopped();
  };
  std::optional<ScopedInterruptionCheck> check(std::in_place, poll);
  const auto after_batch = [&] {
    poll();
    if (!std::exchange(wants_snapshot, false)) return;
    check.reset();
    snapshot_with(before_test);
    check.emplace(poll);
  };
  std::optional<Evaluation> score;
  try {
    score = evaluators_[index].run(solver_.test_iter(index), after_batch);
  } catch (const Stopped&) {  // NOLINT(bugprone-empty-catch): the result stays empty
  }
  check.reset();
  if (wants_snapshot) snapshot_with(before_test);
  return score;
}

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
  if (comm_.is_root()) check_loss();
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
