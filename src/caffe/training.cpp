#include "caffe/training.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <deque>
#include <set>

#include "caffe/budget.h"
#include "caffe/scorer.h"
#include "caffe/solver/definition.h"
#include "caffe/solver/replicas.h"
#include "caffe/solver/snapshot_folder.h"
#include "caffe/solver/snapshots.h"
#include "caffe/solver/trainer.h"
#include "data/user_files.h"
#include "device/debugging.h"
#include "distributed/gradient_reducer.h"
#include "distributed/threads.h"
#include "os/system_files.h"
#include "support/error.h"
#include "support/interruption.h"
#include "support/text.h"
#include "support/warning.h"

namespace anygpu::caffe {
namespace {

using Clock = std::chrono::steady_clock;

// Looking at the loss waits for the device, so between reports it is done only this often.
constexpr std::chrono::seconds kLossCheckInterval(1);

bool writes_snapshots(const proto::SolverParameter& solver) {
  return solver.snapshot() > 0 || solver.snapshot_after_train();
}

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

std::vector<std::filesystem::path> starting_weights(const SolverDefinition& solver,
                                                    const TrainingOptions& options) {
  if (!options.weights.empty()) return options.weights;
  std::vector<std::filesystem::path> paths;
  for (const std::string& list : solver.options.weights()) {
    for (const std::string& path : split(list, ',')) {
      paths.emplace_back(data::located(path, solver.places.file()));
    }
  }
  return paths;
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

// The values of the statistics that tests change, as BatchNorm does without use_global_stats.
class TestedStatistics {
 public:
  explicit TestedStatistics(const std::deque<Net>& test_nets) {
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

// One call of train(): the nets, their programs, and the schedule of tests, reports and snapshots.
class TrainingRun {
 public:
  TrainingRun(Workspace& workspace, const SolverDefinition& solver, const TrainingOptions& options,
              TrainingObserver& observer, distributed::Communicator& team, bool are_devices_unlike)
      : solver_(solver.options),
        team_(team),
        workspace_(workspace),
        observer_(observer),
        snapshots_(options.snapshots),
        net_(build_train_net(solver, options, workspace)) {
    net_.share = {team.index(), team.size()};
    for (const NetDefinition& definition : solver.test_nets) {
      if (team.leads()) test_nets_.push_back(build_net(definition, workspace, &net_));
    }
    trainer_ = std::make_unique<Trainer>(solver_, net_, workspace, are_devices_unlike);
    for (Net& net : test_nets_) scorers_.emplace_back(net, workspace);
    if (solver_.snapshot_format() == proto::SolverParameter::HDF5) {
      check_hdf5_can_hold(net_, snapshot_path(solver_, 0, ".caffemodel"));
    }
  }

  void start_from(const std::vector<std::filesystem::path>& weights) {
    std::vector<const Net*> nets = {&net_};
    for (const Net& net : test_nets_) nets.push_back(&net);
    for (const auto& path : weights) {
      observer_.on_note(fmt::format("Finetuning from {}", path.string()));
      load_weights(path, nets, workspace_);
    }
  }

  void resume(const Snapshot& from) {
    observer_.on_note(fmt::format("Resuming from {}", from.path.string()));
    progress_ = {from.state.iter(), from.state.current_step()};
    with_context(fmt::format("cannot resume from \"{}\"", from.path.string()), [&] {
      restore_optimizer(from.state, net_, trainer_->optimizer());
      if (!from.weights.empty()) load_weights(from.weights, {&net_}, workspace_);
      go_on_from(from.state.continuation());
    });
    if (snapshots_->holds(from)) last_snapshot_ = iteration();
  }

  void join_team() {
    require_same_shapes(team_, net_);
    start_like_leader(team_, net_, trainer_->optimizer(), progress_);
    hand_out_other_states(team_, net_, other_states_);
  }

  TrainingResult run() {
    if (team_.leads()) {
      observer_.on_start({net_.name, solver_.lr_policy(), iteration(), solver_.max_iter(),
                          net_.batch_size * solver_.iter_size() * team_.size(), solver_.display(),
                          learned_weights(net_)});
      snapshots_->confirm_claim();
    }
    const int first_iteration = iteration();
    TrainingRequest request;
    while (iteration() < solver_.max_iter() && !request.stop) {
      if (is_due(solver_.test_interval()) && (iteration() > 0 || solver_.test_initialization())) {
        other_states_ = gather_other_states(team_, net_);
        request.stop = any(team_, team_.leads() && !test());
        copy_statistics_from_leader(team_, net_);
        if (request.stop) break;
      }
      step(request.loss || is_due(solver_.display()));
      if (iteration() == first_iteration + 1 && writes_snapshots(solver_)) {
        observer_.on_unsaved_work(true);
      }
      request = joint_request(team_, observer_.on_iteration(iteration()));
      if (request.snapshot || is_due(solver_.snapshot())) snapshot_together();
    }
    prepare_snapshot();
    if (team_.leads()) finish(request.stop);
    workspace_.device->finish();
    return {iteration(), request.stop};
  }

 private:
  int iteration() const { return progress_.iteration; }
  bool is_due(int interval) const { return interval > 0 && iteration() % interval == 0; }

  void finish(bool is_stopped) {
    if (team_.size() > 1) {
      observer_.on_note(fmt::format("All {} replicas hold the same weights", team_.size()));
    }
    if (is_stopped ? writes_snapshots(solver_) : solver_.snapshot_after_train()) snapshot();
    if (is_stopped) return warn_if_unsaved();
    observer_.on_unsaved_work(false);
    if (is_due(solver_.display())) report_final_loss();
    if (is_due(solver_.test_interval())) test();
  }

  void warn_if_unsaved() const {
    if (last_snapshot_ == iteration()) return;
    warn(fmt::format(
        "stopped at iteration {}, and nothing was saved: the solver asks for no snapshots",
        iteration()));
  }

  // The part of a snapshot that needs all replicas.
  void prepare_snapshot() {
    if (team_.leads()) check_loss();
    require_same_weights(team_, net_);
    other_states_ = gather_other_states(team_, net_);
  }

  void snapshot_together() {
    prepare_snapshot();
    if (team_.leads()) snapshot();
  }

  // Without one the data start again, as in Caffe, but the random numbers do not.
  void go_on_from(const proto::Continuation& saved) {
    net_.passes = static_cast<uint32_t>(iteration()) * solver_.iter_size();
    if (!saved.net().empty()) other_states_ = restore_position(saved.net(0), net_);
    for (int i = 1; i < saved.net_size() && i <= std::ssize(test_nets_); ++i) {
      restore_position(saved.net(i), test_nets_[i - 1]);
    }
    trainer_->losses().restore({saved.recent_loss().begin(), saved.recent_loss().end()});
  }

  proto::Continuation continuation() const {
    proto::Continuation saved;
    saved.set_seed(workspace_.seed);
    *saved.add_net() = position_of(net_);
    for (const proto::BlobProto& state : other_states_) *saved.mutable_net(0)->add_state() = state;
    for (const Net& net : test_nets_) *saved.add_net() = position_of(net);
    for (const float loss : trainer_->losses().recent()) saved.add_recent_loss(loss);
    return saved;
  }

  void step(bool reports) {
    const double rate = learning_rate(solver_, progress_);
    trainer_->step(rate, iteration());
    if (reports && team_.leads()) {
      LossReport report = {iteration(), trainer_->losses().mean(), static_cast<float>(rate),
                           trainer_->outputs()};
      if (const auto& scaler = trainer_->optimizer().loss_scaler()) {
        report.loss_scale = scaler->factor();
      }
      observer_.on_loss(report);
    }
    ++progress_.iteration;
    if (team_.leads() && (reports || Clock::now() >= next_loss_check_)) check_loss();
  }

  void check_loss() {
    if (const int32_t steps = trainer_->losses().steps_astray(); steps > 0) {
      give_up("the loss became NaN or infinite", iteration() - steps);
    }
    next_loss_check_ = Clock::now() + kLossCheckInterval;
  }

  // An update can spoil the weights an iteration before the loss shows it.
  void check_weights() const {
    for (const WeightsView& weights : learned_weights(net_)) {
      if (std::ranges::all_of(weights.read(), [](float x) { return std::isfinite(x); })) continue;
      give_up(fmt::format("layer \"{}\" had NaN or infinite weights", weights.layer),
              std::max(iteration() - 1, 0));
    }
  }

  [[noreturn]] static void give_up(std::string_view finding, int iteration) {
    fail(
        "{} in iteration {}, so training stops and the snapshots stay as they are. Lower base_lr, "
        "set clip_gradients or check the data; ANYGPU_DEBUG=nan names the layer where it starts",
        finding, iteration);
  }

  // Its program takes the place of the larger one that trained, and so fits the budget.
  void report_final_loss() {
    workspace_.device->finish();
    trainer_->retire();
    const float loss = Scorer(net_, workspace_).score(1).loss;
    observer_.on_final_loss(iteration(), trainer_->losses().mean(loss));
  }

  // Returns false if the observer stopped it. A snapshot within it holds the state before it.
  bool test() {
    check_loss();
    before_test_ = {iteration(), continuation()};
    const TestedStatistics untested(test_nets_);
    for (int index = 0; index < solver_.test_iter_size(); ++index) {
      if (solver_.test_iter(index) == 0) continue;
      observer_.on_test_start(iteration(), index);
      std::optional<Evaluation> score = score_unless_stopped(index, untested);
      if (!score) {
        untested.restore();
        observer_.on_note("Test interrupted.");
        return false;
      }
      TestReport report = {iteration(), index, {}, std::move(score->outputs)};
      if (solver_.test_compute_loss()) report.loss = score->loss;
      observer_.on_test(report);
    }
    return true;
  }

  // A stop does not wait for the end of a batch, which may be long, or be the one for which a
  // driver compiles.
  std::optional<Evaluation> score_unless_stopped(int index, const TestedStatistics& untested) {
    struct Stopped {};
    bool wants_snapshot = false;
    const auto listen = [&] {
      const TrainingRequest request = observer_.on_test_batch();
      wants_snapshot = wants_snapshot || request.snapshot;
      if (request.stop) throw Stopped();
    };
    std::optional<ScopedInterruptionCheck> check(std::in_place, listen);
    const auto after_batch = [&] {
      listen();
      if (!std::exchange(wants_snapshot, false)) return true;
      check.reset();
      snapshot_with(untested);
      check.emplace(listen);
      return true;
    };
    std::optional<Evaluation> score;
    try {
      score = scorers_[index].score(solver_.test_iter(index), after_batch);
    } catch (const Stopped&) {  // NOLINT(bugprone-empty-catch): the missing score tells
    }
    check.reset();
    if (wants_snapshot) snapshot_with(untested);
    return score;
  }

  void snapshot_with(const TestedStatistics& statistics) {
    const TestedStatistics current(test_nets_);
    statistics.restore();
    snapshot();
    current.restore();
  }

  void snapshot() {
    if (last_snapshot_ == iteration()) return;
    check_loss();
    check_weights();
    observer_.on_snapshot(SnapshotFile::weights,
                          snapshot_path(solver_, iteration(), ".caffemodel"));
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

  const proto::SolverParameter& solver_;
  distributed::Communicator& team_;
  Workspace& workspace_;
  TrainingObserver& observer_;
  std::shared_ptr<SnapshotFolder> snapshots_;  // only the leader has it
  Net net_;
  std::deque<Net> test_nets_;
  std::unique_ptr<Trainer> trainer_;
  std::deque<Scorer> scorers_;
  Progress progress_;
  std::vector<proto::BlobProto> other_states_;  // of the other replicas' recurrent layers
  std::optional<int> last_snapshot_;
  // A run that resumes at the iteration of a test repeats all of that test.
  std::pair<int, proto::Continuation> before_test_ = {-1, {}};
  Clock::time_point next_loss_check_;
};

Snapshot named_snapshot(const std::filesystem::path& state) {
  Snapshot snapshot = read_snapshot(state);
  if (os::is_present(snapshot.weights) && !has_own_weights(snapshot)) {
    warn(fmt::format(R"("{}" has been edited or replaced since "{}" was written)",
                     snapshot.weights.string(), state.string()));
  }
  return snapshot;
}

std::optional<Snapshot> snapshot_to_resume(const proto::SolverParameter& solver,
                                           const TrainingOptions& options,
                                           TrainingObserver& observer) {
  if (!options.snapshot.empty()) return named_snapshot(options.snapshot);
  if (!options.resumes) return std::nullopt;
  std::optional<Snapshot> newest = options.snapshots->newest();
  if (!newest) {
    observer.on_note(fmt::format("Starting afresh: no snapshot {}_iter_* is there to resume from",
                                 solver.snapshot_prefix()));
  }
  return newest;
}

int64_t seed_of(const proto::SolverParameter& solver, const std::optional<Snapshot>& resumed) {
  const bool is_saved = resumed && resumed->state.continuation().has_seed();
  return is_saved && solver.random_seed() < 0 ? resumed->state.continuation().seed()
                                              : solver.random_seed();
}

// Equal devices then find the leader's kernels in the cache.
void load_programs(distributed::Communicator& team, Workspace& workspace, bool are_devices_unlike) {
  const bool goes_first = team.leads() || are_devices_unlike;
  if (goes_first) workspace.load_programs();
  team.meet();
  if (!goes_first) workspace.load_programs();
}

TrainingResult train_in(distributed::Communicator& team, const Solver& file,
                        const std::shared_ptr<Device>& device, TrainingOptions options,
                        TrainingObserver& observer) {
  const SolverDefinition& solver = file.definition();
  if (team.size() > 1 && is_debugged(Debug::nan)) {
    throw UsageError("ANYGPU_DEBUG=nan works on one device; resume there from the last snapshot");
  }
  require_same_model(team, solver, options);
  std::optional<Snapshot> resumed;
  if (team.leads()) {
    if (!options.snapshots) options.snapshots = claim_snapshots(file, options);
    resumed = snapshot_to_resume(solver.options, options, observer);
  }
  Workspace workspace(device, leaders(team, Workspace::settled(seed_of(solver.options, resumed))));
  workspace.precision = options.precision;
  workspace.open_source = options.open_source;
  if (team.leads()) workspace.on_note = [&](const std::string& text) { observer.on_note(text); };
  const bool are_devices_unlike = !dissenters(team, distributed::kind_of(device->info())).empty();
  const auto run = plan_job<TrainingRun>(workspace, options.memory_limit, solver, options, observer,
                                         team, are_devices_unlike);
  if (resumed) {
    run->resume(*resumed);
    resumed.reset();
  } else if (team.leads()) {
    run->start_from(starting_weights(solver, options));
  }
  run->join_team();
  load_programs(team, workspace, are_devices_unlike);
  distributed::GradientReducer courier(*device, team, options.timeline);
  const distributed::GradientReducer::Scope duty(courier);
  return run->run();
}

}  // namespace

Solver Solver::from_file(const std::filesystem::path& path) {
  return from_text(data::read_text_file(path), path.string());
}

Solver Solver::from_text(const std::string& text, const std::string& name) {
  Solver solver;
  solver.definition_ = std::make_shared<SolverDefinition>(text, name);
  return solver;
}

bool Solver::asks_for_cpu() const {
  return definition_->options.solver_mode() == proto::SolverParameter::CPU;
}

std::optional<int> Solver::device_id() const {
  const proto::SolverParameter& options = definition_->options;
  return options.has_device_id() ? std::optional(options.device_id()) : std::nullopt;
}

std::shared_ptr<SnapshotFolder> claim_snapshots(const Solver& solver,
                                                const TrainingOptions& options) {
  const SolverDefinition& definition = solver.definition();
  auto folder = std::make_shared<SnapshotFolder>(
      definition.options, options.resumes && options.snapshot.empty(), options.snapshot);
  // Otherwise the folder is claimed only if a signal asks for a snapshot.
  if (writes_snapshots(definition.options)) {
    with_context(definition.places.of("snapshot_prefix"), [&] { folder->claim(); });
  }
  return folder;
}

TrainingResult train(const Solver& solver, const std::shared_ptr<Device>& device,
                     const TrainingOptions& options, TrainingObserver& observer) {
  if (!options.weights.empty() && !options.snapshot.empty()) {
    throw UsageError("give a snapshot to resume from or weights to start from, not both");
  }
  if (options.team != nullptr) return train_in(*options.team, solver, device, options, observer);
  const distributed::Members alone = distributed::make_local_team({device->info().id});
  return train_in(*alone[0], solver, device, options, observer);
}

}  // namespace anygpu::caffe
