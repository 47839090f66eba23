#include "caffe/run/replicas.h"

#include <array>

#include "caffe/io/blobs.h"
#include "distributed/communicator.h"
#include "support/hash.h"

namespace anygpu::caffe {
namespace {

void clear_file_names(google::protobuf::Message& message) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const auto* field : fields) {
    if (field->name() == "source" || field->name() == "mean_file" ||
        field->name() == "root_folder") {
      reflection.SetString(&message, field, "");
    } else if (field->message_type() != nullptr && !field->is_repeated()) {
      clear_file_names(*reflection.MutableMessage(&message, field));
    }
  }
}

std::string comparable_bytes(const NetDefinition& net) {
  std::string bytes = net.state.SerializeAsString();
  for (const LayerDefinition& layer : net.layers) {
    proto::LayerParameter options = layer.options;
    clear_file_names(options);
    bytes += options.SerializeAsString();
  }
  return bytes;
}

std::string comparable_bytes(proto::SolverParameter solver) {
  solver.clear_net();
  solver.clear_net_param();
  solver.clear_train_net();
  solver.clear_train_net_param();
  solver.clear_test_net();
  solver.clear_test_net_param();
  solver.clear_weights();
  solver.clear_snapshot_prefix();
  solver.clear_solver_mode();
  solver.clear_device_id();
  return solver.SerializeAsString();
}

void require_same(distributed::Communicator& communicator, std::string_view what,
                  const std::string& text) {
  const std::string others = dissenters(communicator, text);
  if (others.empty()) return;
  fail("{} of {} and of {} differ; give every rank the same files and flags", what,
       communicator.name_of(0), others);
}

std::vector<std::byte> bytes_of(const Tensor& tensor) {
  return tensor.read<std::byte>();
}

void copy_from_leader(distributed::Communicator& communicator, const Tensor& tensor) {
  std::vector<std::byte> bytes = bytes_of(tensor);
  communicator.copy_from_leader(bytes);
  if (!communicator.leads()) tensor.write(bytes);
}

}  // namespace

void require_same_model(distributed::Communicator& communicator, const SolverDefinition& solver,
                        const TrainingOptions& options) {
  if (communicator.size() == 1) return;
  require_same(communicator, "the solvers", comparable_bytes(solver.options));
  require_same(communicator, "the nets", comparable_bytes(solver.train_net));
  std::string flags = fmt::format("{} {}", name_of(options.precision), options.level.value_or(0));
  for (const std::string& stage : options.stages) flags += "\n" + stage;
  require_same(communicator, "the precisions, levels or stages", flags);
}

void require_same_shapes(distributed::Communicator& communicator, const Net& net) {
  if (communicator.size() == 1) return;
  std::string shapes;
  for (const auto& [name, blob] : net.blobs) shapes += to_string(blob.value.shape());
  require_same(communicator, "the shapes of the data", shapes);
}

void broadcast_state(distributed::Communicator& communicator, Net& net, const Optimizer& optimizer,
                     Progress& progress) {
  if (communicator.size() == 1) return;
  progress = leaders(communicator, progress);
  net.passes = leaders(communicator, net.passes);
  for (const auto& parameter : net.parameters) {
    copy_from_leader(communicator, parameter->tensor);
    if (!parameter->is_learned()) continue;
    for (const ParameterTensors& slot : optimizer.history()) {
      copy_from_leader(communicator, slot.at(parameter.get()));
    }
  }
  if (const auto& scaler = optimizer.loss_scaler()) {
    const float factor = leaders(communicator, scaler->factor());
    scaler->restore(factor, leaders(communicator, scaler->good_steps()));
  }
  const int64_t data_passes = leaders(communicator, net.skipped_passes);
  if (!communicator.leads()) net.skip_data(data_passes);
}

std::vector<proto::BlobProto> gather_other_states(distributed::Communicator& communicator,
                                                  const Net& net) {
  std::vector<proto::BlobProto> states;
  for (int rank = 1; rank < communicator.size(); ++rank) {
    for (const Tensor& state : net.states) {
      const Shape& shape = state.type().shape;
      std::vector<float> values =
          rank == communicator.index() ? state.read() : std::vector<float>(element_count(shape));
      communicator.sum(values);
      states.push_back(make_blob(shape, values));
    }
  }
  return states;
}

void scatter_other_states(distributed::Communicator& communicator, const Net& net,
                          const std::vector<proto::BlobProto>& states) {
  size_t next = 0;
  for (int rank = 1; rank < communicator.size(); ++rank) {
    for (const Tensor& state : net.states) {
      const Shape& shape = state.type().shape;
      const bool is_saved = next < states.size() && shape_of(states[next]) == shape;
      std::vector<float> values =
          is_saved ? values_of(states[next], shape) : std::vector<float>(element_count(shape));
      ++next;
      communicator.copy_from_leader(std::as_writable_bytes(std::span(values)));
      if (rank == communicator.index()) state.write(values);
    }
  }
}

void broadcast_statistics(distributed::Communicator& communicator, const Net& net) {
  if (communicator.size() == 1) return;
  for (const auto& parameter : net.parameters) {
    if (parameter->is_statistic) copy_from_leader(communicator, parameter->tensor);
  }
}

void require_same_weights(distributed::Communicator& communicator, const Net& net) {
  if (communicator.size() == 1) return;
  std::string hashes;
  for (const auto& parameter : net.parameters) {
    const std::vector<std::byte> bytes = bytes_of(parameter->tensor);
    hashes += content_hash({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  }
  const std::string others = dissenters(communicator, hashes);
  if (others.empty()) return;
  fail(
      "the weights of {} and of {} have come apart, so one of these devices computes wrongly. "
      "Lower its clocks or leave it out, and go on with --resume",
      communicator.name_of(0), others);
}

TrainingRequest joint_request(distributed::Communicator& communicator, TrainingRequest own) {
  std::array votes = {own.snapshot ? 1.0F : 0.0F, own.stop ? 1.0F : 0.0F};
  communicator.sum(votes);
  return {.snapshot = votes[0] > 0, .stop = votes[1] > 0, .loss = own.loss};
}

}  // namespace anygpu::caffe
