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

void require_same(distributed::Communicator& comm, std::string_view what, const std::string& text) {
  const std::string others = mismatched_ranks(comm, text);
  if (others.empty()) return;
  fail("{} of {} and of {} differ; give every rank the same files and flags", what, comm.name_of(0),
       others);
}

void copy_from_leader(distributed::Communicator& comm, const Tensor& tensor) {
  std::vector<std::byte> bytes = tensor.read<std::byte>();
  comm.broadcast(bytes);
  if (!comm.is_root()) tensor.write(bytes);
}

}  // namespace

void require_same_model(distributed::Communicator& comm, const SolverDefinition& solver,
                        const TrainingOptions& options) {
  if (comm.size() == 1) return;
  require_same(comm, "the solvers", comparable_bytes(solver.options));
  require_same(comm, "the nets", comparable_bytes(solver.train_net));
  std::string flags = fmt::format("{} {}", name_of(options.precision), options.level.value_or(0));
  for (const std::string& stage : options.stages) flags += "\n" + stage;
  require_same(comm, "the precisions, levels or stages", flags);
}

void require_same_shapes(distributed::Communicator& comm, const Net& net) {
  if (comm.size() == 1) return;
  std::string shapes;
  for (const auto& [name, blob] : net.blobs) shapes += to_string(blob.value.shape());
  require_same(comm, "the shapes of the data", shapes);
}

void broadcast_state(distributed::Communicator& comm, Net& net, const Optimizer& optimizer,
                     Progress& progress) {
  if (comm.size() == 1) return;
  progress = broadcast_value(comm, progress);
  net.passes = broadcast_value(comm, net.passes);
  for (const auto& parameter : net.parameters) {
    copy_from_leader(comm, parameter->tensor);
    if (!parameter->is_learned()) continue;
    for (const ParameterTensors& slot : optimizer.history()) {
      copy_from_leader(comm, slot.at(parameter.get()));
    }
  }
  if (const auto& scaler = optimizer.loss_scaler()) {
    const float factor = broadcast_value(comm, scaler->factor());
    scaler->restore(factor, broadcast_value(comm, scaler->good_steps()));
  }
  const int64_t data_passes = broadcast_value(comm, net.skipped_passes);
  if (!comm.is_root()) net.skip_data(data_passes);
}

std::vector<proto::BlobProto> gather_other_states(distributed::Communicator& comm, const Net& net) {
  std::vector<proto::BlobProto> states;
  for (int rank = 1; rank < comm.size(); ++rank) {
    for (const Tensor& state : net.states) {
      const Shape& shape = state.type().shape;
      std::vector<float> values =
          rank == comm.rank() ? state.read() : std::vector<float>(element_count(shape));
      comm.all_reduce(values);
      states.push_back(make_blob(shape, values));
    }
  }
  return states;
}

void scatter_other_states(distributed::Communicator& comm, const Net& net,
                          const std::vector<proto::BlobProto>& states) {
  size_t next = 0;
  for (int rank = 1; rank < comm.size(); ++rank) {
    for (const Tensor& state : net.states) {
      const Shape& shape = state.type().shape;
      const bool is_saved = next < states.size() && shape_of(states[next]) == shape;
      std::vector<float> values =
          is_saved ? values_of(states[next], shape) : std::vector<float>(element_count(shape));
      ++next;
      comm.broadcast(std::as_writable_bytes(std::span(values)));
      if (rank == comm.rank()) state.write(values);
    }
  }
}

void broadcast_statistics(distributed::Communicator& comm, const Net& net) {
  if (comm.size() == 1) return;
  for (const auto& parameter : net.parameters) {
    if (parameter->is_statistic) copy_from_leader(comm, parameter->tensor);
  }
}

void require_same_weights(distributed::Communicator& comm, const Net& net) {
  if (comm.size() == 1) return;
  std::string hashes;
  for (const auto& parameter : net.parameters) {
    const std::vector<std::byte> bytes = parameter->tensor.read<std::byte>();
    hashes += content_hash({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  }
  const std::string others = mismatched_ranks(comm, hashes);
  if (others.empty()) return;
  fail(
      "the weights of {} and of {} have come apart, so one of these devices computes wrongly. "
      "Lower its clocks or leave it out, and go on with --resume",
      comm.name_of(0), others);
}

TrainingRequest joint_request(distributed::Communicator& comm, TrainingRequest own) {
  std::array votes = {own.snapshot ? 1.0F : 0.0F, own.stop ? 1.0F : 0.0F};
  comm.all_reduce(votes);
  return {.snapshot = votes[0] > 0, .stop = votes[1] > 0, .loss = own.loss};
}

}  // namespace anygpu::caffe
