#include "caffe/solver/snapshots.h"

#include "caffe/blobs.h"
#include "caffe/solver/state_files.h"
#include "os/files.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

namespace fs = std::filesystem;

// A state names its weights as seen from where training ran. Both may have been moved since.
fs::path weights_of(const proto::SolverState& state, const fs::path& state_path) {
  const fs::path named = state.learned_net();
  const fs::path beside = state_path.parent_path() / named.filename();
  std::error_code ignored;
  return !fs::exists(named, ignored) && fs::exists(beside, ignored) ? beside : named;
}

// Once Caffe has resumed from an old state, it keeps that one's four axes for every blob.
std::vector<float> history_in(const proto::BlobProto& blob, Shape shape) {
  if (blob.shape().dim_size() == 4 && shape.size() < 4)
    shape.insert(shape.begin(), 4 - shape.size(), 1);
  return values_of(blob, shape);
}

void restore_history(const proto::SolverState& state, const Net& net, const Optimizer& optimizer) {
  const size_t needed = optimizer.history().size() * net.parameters.size();
  if (static_cast<size_t>(state.history_size()) != needed) {
    fail("it has {} blobs of history where this net and solver type need {}", state.history_size(),
         needed);
  }
  auto blob = state.history().begin();
  for (const ParameterTensors& slot : optimizer.history()) {
    for (const auto& parameter : net.parameters) {
      const std::vector<float> values = history_in(*blob++, parameter->shape);
      if (parameter->is_learned()) parameter->layout.write(slot.at(parameter.get()), values);
    }
  }
}

}  // namespace

void check_snapshots_can_be_written(const std::string& prefix) {
  const os::ScopedRemoval probe(os::temporary_sibling(prefix));
  try {
    os::write_file_atomically(probe.path(), "");
  } catch (const Error&) {
    const fs::path folder = fs::path(prefix).parent_path();
    fail(R"(cannot write snapshots "{}_iter_*"; the folder "{}" must exist and be writable)",
         prefix, folder.empty() ? "." : folder.string());
  }
}

void save_solver_state(const fs::path& path, const fs::path& weights, const Progress& progress,
                       const Net& net, const Optimizer& optimizer) {
  proto::SolverState state;
  state.set_iter(progress.iteration);
  state.set_current_step(progress.rate_steps);
  state.set_learned_net(weights.string());
  for (const ParameterTensors& slot : optimizer.history()) {
    for (const auto& parameter : net.parameters) {
      // Caffe keeps a history for parameters that never change, too.
      *state.add_history() =
          make_blob(parameter->shape, parameter->is_learned()
                                          ? parameter->layout.read(slot.at(parameter.get()))
                                          : std::vector<float>(element_count(parameter->shape)));
    }
  }
  if (const auto& scaler = optimizer.loss_scaler()) {
    state.set_loss_scale(scaler->factor());
    state.set_loss_scale_good_steps(scaler->good_steps());
  }
  write_state_file(path, state);
}

Progress load_solver_state(const fs::path& path, const Net& net, const Optimizer& optimizer,
                           const Workspace& workspace) {
  const proto::SolverState state = read_state_file(path);
  if (!state.has_iter() || state.iter() < 0 || state.current_step() < 0) {
    fail("\"{}\" is not a .solverstate file; to start from a .caffemodel, use -weights",
         path.string());
  }
  with_context(fmt::format("cannot resume from \"{}\"", path.string()), [&] {
    restore_history(state, net, optimizer);
    if (const auto& scaler = optimizer.loss_scaler(); scaler && state.has_loss_scale()) {
      scaler->restore(state.loss_scale(), state.loss_scale_good_steps());
    }
    if (state.has_learned_net()) load_weights(weights_of(state, path), {&net}, workspace);
  });
  return {state.iter(), state.current_step()};
}

}  // namespace anygpu::caffe
