#include "caffe/training.h"

#include <deque>
#include <set>

#include "caffe/budget.h"
#include "caffe/scorer.h"
#include "caffe/solver/definition.h"
#include "caffe/solver/snapshots.h"
#include "caffe/solver/trainer.h"
#include "os/files.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu::caffe {
namespace {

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

std::vector<std::filesystem::path> starting_weights(const proto::SolverParameter& solver,
                                                    const TrainingOptions& options) {
  if (!options.weights.empty() || !options.snapshot.empty()) return options.weights;
  std::vector<std::filesystem::path> paths;
  for (const std::string& list : solver.weights()) {
    for (const std::string& path : split(list, ',')) paths.emplace_back(path);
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

// One call of train(): the nets, their programs, and the schedule of tests, reports and snapshots.
class TrainingRun {
 public:
  TrainingRun(Workspace& workspace, const SolverDefinition& solver, const TrainingOptions& options,
              TrainingObserver& observer)
      : solver_(solver.options),
        workspace_(workspace),
        observer_(observer),
        net_(build_train_net(solver, options, workspace)) {
    for (const NetDefinition& definition : solver.test_nets) {
      test_nets_.push_back(build_net(definition, workspace, &net_));
    }
    trainer_ = std::make_unique<Trainer>(solver_, net_, workspace);
    for (Net& net : test_nets_) scorers_.emplace_back(net, workspace);
    if (snapshots_in_hdf5()) check_hdf5_can_hold(net_, snapshot_path(".caffemodel"));
  }

  void read_files(const TrainingOptions& options) {
    std::vector<const Net*> nets = {&net_};
    for (const Net& net : test_nets_) nets.push_back(&net);
    for (const auto& path : starting_weights(solver_, options)) {
      observer_.on_note(fmt::format("Finetuning from {}", path.string()));
      load_weights(path, nets, workspace_);
    }
    if (!options.snapshot.empty()) resume(options.snapshot);
  }

  TrainingResult run() {
    observer_.on_start({net_.name, solver_.lr_policy(), iteration(), solver_.max_iter(),
                        net_.batch_size * solver_.iter_size(), solver_.display(),
                        learned_weights(net_)});
    TrainingRequest request;
    while (iteration() < solver_.max_iter() && !request.stop) {
      if (is_due(solver_.test_interval()) && (iteration() > 0 || solver_.test_initialization())) {
        request.stop = !test();
        if (request.stop) break;
      }
      step(request.loss || is_due(solver_.display()));
      request = observer_.on_iteration(iteration());
      if (request.snapshot || is_due(solver_.snapshot())) snapshot();
    }
    if (solver_.snapshot_after_train() && last_snapshot_ != iteration()) snapshot();
    if (!request.stop && is_due(solver_.display())) report_final_loss();
    if (!request.stop && is_due(solver_.test_interval())) test();
    workspace_.device->finish();
    return {iteration(), request.stop};
  }

 private:
  int iteration() const { return progress_.iteration; }
  bool is_due(int interval) const { return interval > 0 && iteration() % interval == 0; }

  void resume(const std::filesystem::path& state) {
    observer_.on_note(fmt::format("Resuming from {}", state.string()));
    progress_ = load_solver_state(state, net_, trainer_->optimizer(), workspace_);
    net_.passes = static_cast<uint32_t>(iteration()) * solver_.iter_size();
  }

  void step(bool reports) {
    const double rate = learning_rate(solver_, progress_);
    trainer_->step(rate, iteration());
    if (reports) {
      LossReport report = {iteration(), trainer_->losses().mean(), static_cast<float>(rate),
                           trainer_->outputs()};
      if (const auto& scaler = trainer_->optimizer().loss_scaler()) {
        report.loss_scale = scaler->factor();
      }
      observer_.on_loss(report);
    }
    ++progress_.iteration;
  }

  // Its program takes the place of the larger one that trained, and so fits the budget.
  void report_final_loss() {
    workspace_.device->finish();
    trainer_->retire();
    const float loss = Scorer(net_, workspace_).score(1).loss;
    observer_.on_final_loss(iteration(), trainer_->losses().mean(loss));
  }

  // Returns false if the observer stopped it.
  bool test() {
    const auto goes_on = [this] {
      const TrainingRequest request = observer_.on_test_batch();
      if (request.snapshot) snapshot();
      return !request.stop;
    };
    for (int index = 0; index < solver_.test_iter_size(); ++index) {
      if (solver_.test_iter(index) == 0) continue;
      observer_.on_test_start(iteration(), index);
      std::optional<Evaluation> score = scorers_[index].score(solver_.test_iter(index), goes_on);
      if (!score) {
        observer_.on_note("Test interrupted.");
        return false;
      }
      TestReport report = {iteration(), index, {}, std::move(score->outputs)};
      if (solver_.test_compute_loss()) report.loss = score->loss;
      observer_.on_test(report);
    }
    return true;
  }

  bool snapshots_in_hdf5() const {
    return solver_.snapshot_format() == proto::SolverParameter::HDF5;
  }

  std::filesystem::path snapshot_path(std::string_view kind) const {
    return fmt::format("{}_iter_{}{}{}", solver_.snapshot_prefix(), iteration(), kind,
                       snapshots_in_hdf5() ? ".h5" : "");
  }

  // The weights come first, so that no state ever names a file that is missing.
  void snapshot() {
    const std::filesystem::path weights = snapshot_path(".caffemodel");
    const std::filesystem::path state = snapshot_path(".solverstate");
    observer_.on_snapshot(SnapshotFile::weights, weights);
    save_weights(weights, net_, trainer_->optimizer().last_steps());
    observer_.on_snapshot(SnapshotFile::solver_state, state);
    save_solver_state(state, weights, progress_, net_, trainer_->optimizer());
    last_snapshot_ = iteration();
  }

  const proto::SolverParameter& solver_;
  Workspace& workspace_;
  TrainingObserver& observer_;
  Net net_;
  std::deque<Net> test_nets_;
  std::unique_ptr<Trainer> trainer_;
  std::deque<Scorer> scorers_;
  Progress progress_;
  std::optional<int> last_snapshot_;
};

void check_snapshots(const SolverDefinition& solver) {
  const proto::SolverParameter& options = solver.options;
  if (options.snapshot() == 0 && !options.snapshot_after_train()) return;
  with_context(solver.places.of("snapshot_prefix"),
               [&] { check_snapshots_can_be_written(options.snapshot_prefix()); });
}

}  // namespace

Solver Solver::from_file(const std::filesystem::path& path) {
  return from_text(os::read_file(path), path.string());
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

TrainingResult train(const Solver& solver, const std::shared_ptr<Device>& device,
                     const TrainingOptions& options, TrainingObserver& observer) {
  if (!options.weights.empty() && !options.snapshot.empty()) {
    throw UsageError("give a snapshot to resume from or weights to start from, not both");
  }
  const SolverDefinition& definition = solver.definition();
  check_snapshots(definition);
  Workspace workspace(device, definition.options.random_seed());
  workspace.precision = options.precision;
  workspace.open_source = options.open_source;
  workspace.on_note = [&](const std::string& text) { observer.on_note(text); };
  const auto run =
      plan_job<TrainingRun>(workspace, options.memory_limit, definition, options, observer);
  run->read_files(options);
  workspace.load_programs();
  return run->run();
}

}  // namespace anygpu::caffe
