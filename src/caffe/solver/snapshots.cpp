#include "caffe/solver/snapshots.h"

#include "caffe/io/blobs.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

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

proto::SolverState state_of(const Progress& progress, const Net& net, const Optimizer& optimizer) {
  proto::SolverState state;
  state.set_iter(progress.iteration);
  state.set_current_step(progress.rate_steps);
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
  return state;
}

void restore_optimizer(const proto::SolverState& state, const Net& net,
                       const Optimizer& optimizer) {
  restore_history(state, net, optimizer);
  if (const auto& scaler = optimizer.loss_scaler(); scaler && state.has_loss_scale()) {
    scaler->restore(state.loss_scale(), state.loss_scale_good_steps());
  }
}

proto::NetPosition position_of(const Net& net) {
  proto::NetPosition position;
  position.set_passes(net.passes);
  for (const Tensor& state : net.states) {
    *position.add_state() = make_blob(state.type().shape, state.read());
  }
  return position;
}

std::vector<proto::BlobProto> restore_position(const proto::NetPosition& position, Net& net) {
  net.passes = position.passes();
  net.skip_data(net.passes);
  // Caffe lets a run go on with another batch size. Its recurrent layers then start from zeros.
  const int count = static_cast<int>(net.states.size());
  if (count == 0 || position.state().empty() || position.state_size() % count != 0) return {};
  for (int i = 0; i < count; ++i) {
    const Shape& shape = net.states[i].type().shape;
    if (shape_of(position.state(i)) != shape) continue;
    net.states[i].write(values_of(position.state(i), shape));
  }
  return {position.state().begin() + count, position.state().end()};
}

}  // namespace anygpu::caffe
