#include "caffe/run/training.h"

#include "caffe/run/memory_budget.h"
#include "caffe/run/replicas.h"
#include "caffe/run/training_loop.h"
#include "data/formats/user_files.h"
#include "device/debugging.h"
#include "distributed/gradient_reducer.h"
#include "distributed/threads.h"
#include "os/system_files.h"
#include "support/error.h"
#include "support/warning.h"

namespace anygpu::caffe {
namespace {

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

// The leader compiles first, so that identical devices find its kernels in the cache.
void load_graphs(distributed::Communicator& comm, Workspace& workspace, bool has_mixed_devices) {
  const bool goes_first = comm.is_root() || has_mixed_devices;
  if (goes_first) workspace.load_graphs();
  comm.barrier();
  if (!goes_first) workspace.load_graphs();
}

TrainingResult train_in(distributed::Communicator& comm, const Solver& file,
                        const std::shared_ptr<Device>& device, TrainingOptions options,
                        TrainingObserver& observer) {
  const SolverDefinition& solver = file.definition();
  if (comm.size() > 1 && is_debugged(Debug::nan)) {
    throw UsageError("ANYGPU_DEBUG=nan works on one device; resume there from the last snapshot");
  }
  require_same_model(comm, solver, options);
  std::optional<Snapshot> resumed;
  if (comm.is_root()) {
    if (!options.snapshots) options.snapshots = claim_snapshots(file, options);
    resumed = snapshot_to_resume(solver.options, options, observer);
  }
  Workspace workspace(
      device, broadcast_value(comm, Workspace::resolve_seed(seed_of(solver.options, resumed))));
  workspace.precision = options.precision;
  workspace.open_source = options.open_source;
  if (comm.is_root()) workspace.on_note = [&](const std::string& text) { observer.on_note(text); };
  const bool has_mixed_devices =
      !mismatched_ranks(comm, distributed::kind_of(device->info())).empty();
  const auto run = plan_job<TrainingLoop>(workspace, options.memory_limit, solver, options,
                                          observer, comm, has_mixed_devices);
  if (resumed) {
    run->resume(*resumed);
    resumed.reset();
  } else if (comm.is_root()) {
    run->start_from(options.weights.empty() ? solver.weights() : options.weights);
  }
  run->synchronize_replicas();
  load_graphs(comm, workspace, has_mixed_devices);
  distributed::GradientReducer reducer(*device, comm, options.timeline);
  const distributed::GradientReducer::Scope reducer_scope(reducer);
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
    with_context(definition.locations.of("snapshot_prefix"), [&] { folder->claim(); });
  }
  return folder;
}

TrainingResult train(const Solver& solver, const std::shared_ptr<Device>& device,
                     const TrainingOptions& options, TrainingObserver& observer) {
  if (!options.weights.empty() && !options.snapshot.empty()) {
    throw UsageError("give a snapshot to resume from or weights to start from, not both");
  }
  if (options.communicator != nullptr)
    return train_in(*options.communicator, solver, device, options, observer);
  const distributed::Communicators alone =
      distributed::make_thread_communicators({device->info().id});
  return train_in(*alone[0], solver, device, options, observer);
}

}  // namespace anygpu::caffe
