#include "caffe/solver/replicas.h"

#include <array>

#include "caffe/blobs.h"
#include "distributed/communicator.h"
#include "support/sha1.h"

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

std::string essence_of(const NetDefinition& net) {
  std::string bytes = net.state.SerializeAsString();
  for (const LayerDefinition& layer : net.layers) {
    proto::LayerParameter options = layer.options;
    clear_file_names(options);
    bytes += options.SerializeAsString();
  }
  return bytes;
}

std::string essence_of(proto::SolverParameter solver) {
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

void require_same(distributed::Communicator& team, std::string_view what, const std::string& text) {
  const std::string others = dissenters(team, text);
  if (others.empty()) return;
  fail("{} of {} and of {} differ; give every rank the same files and flags", what, team.name_of(0),
       others);
}

std::vector<std::byte> bytes_of(const Tensor& tensor) {
  return tensor.read<std::byte>();
}

void copy_from_leader(distributed::Communicator& team, const Tensor& tensor) {
  std::vector<std::byte> bytes = bytes_of(tensor);
  team.copy_from_leader(bytes);
  if (!team.leads()) tensor.write(bytes);
}

}  // namespace

void require_same_model(distributed::Communicator& team, const SolverDefinition& solver,
                        const TrainingOptions& options) {
  if (team.size() == 1) return;
  require_same(team, "the solvers", essence_of(solver.options));
  require_same(team, "the nets", essence_of(solver.train_net));
  std::string flags = fmt::format("{} {}", name_of(options.precision), options.level.value_or(0));
  for (const std::string& stage : options.stages) flags += "\n" + stage;
  require_same(team, "the precisions, levels or stages", flags);
}

void require_same_shapes(distributed::Communicator& team, const Net& net) {
  if (team.size() == 1) return;
  std::string shapes;
  for (const auto& [name, blob] : net.blobs) shapes += to_string(blob.value.shape());
  require_same(team, "the shapes of the data", shapes);
}

void start_like_leader(distributed::Communicator& team, Net& net, const Optimizer& optimizer,
                       Progress& progress) {
  if (team.size() == 1) return;
  progress = leaders(team, progress);
  net.passes = leaders(team, net.passes);
  for (const auto& parameter : net.parameters) {
    copy_from_leader(team, parameter->tensor);
    if (!parameter->is_learned()) continue;
    for (const ParameterTensors& slot : optimizer.history()) {
      copy_from_leader(team, slot.at(parameter.get()));
    }
  }
  if (const auto& scaler = optimizer.loss_scaler()) {
    const float factor = leaders(team, scaler->factor());
    scaler->restore(factor, leaders(team, scaler->good_steps()));
  }
  const int64_t data_passes = leaders(team, net.skipped_passes);
  if (!team.leads()) net.skip_data(data_passes);
}

std::vector<proto::BlobProto> gather_other_states(distributed::Communicator& team, const Net& net) {
  std::vector<proto::BlobProto> states;
  for (int member = 1; member < team.size(); ++member) {
    for (const Tensor& state : net.states) {
      const Shape& shape = state.type().shape;
      std::vector<float> values =
          member == team.index() ? state.read() : std::vector<float>(element_count(shape));
      team.sum(values);
      states.push_back(make_blob(shape, values));
    }
  }
  return states;
}

void hand_out_other_states(distributed::Communicator& team, const Net& net,
                           const std::vector<proto::BlobProto>& states) {
  size_t next = 0;
  for (int member = 1; member < team.size(); ++member) {
    for (const Tensor& state : net.states) {
      const Shape& shape = state.type().shape;
      const bool is_saved = next < states.size() && shape_of(states[next]) == shape;
      std::vector<float> values =
          is_saved ? values_of(states[next], shape) : std::vector<float>(element_count(shape));
      ++next;
      team.copy_from_leader(std::as_writable_bytes(std::span(values)));
      if (member == team.index()) state.write(values);
    }
  }
}

void copy_statistics_from_leader(distributed::Communicator& team, const Net& net) {
  if (team.size() == 1) return;
  for (const auto& parameter : net.parameters) {
    if (parameter->is_statistic) copy_from_leader(team, parameter->tensor);
  }
}

void require_same_weights(distributed::Communicator& team, const Net& net) {
  if (team.size() == 1) return;
  std::string hashes;
  for (const auto& parameter : net.parameters) {
    const std::vector<std::byte> bytes = bytes_of(parameter->tensor);
    hashes += sha1({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  }
  const std::string others = dissenters(team, hashes);
  if (others.empty()) return;
  fail(
      "the weights of {} and of {} have come apart, so one of these devices computes wrongly. "
      "Lower "
      "its clocks or leave it out, and go on with --resume",
      team.name_of(0), others);
}

TrainingRequest joint_request(distributed::Communicator& team, TrainingRequest own) {
  std::array votes = {own.snapshot ? 1.0F : 0.0F, own.stop ? 1.0F : 0.0F};
  team.sum(votes);
  return {.snapshot = votes[0] > 0, .stop = votes[1] > 0, .loss = own.loss};
}

}  // namespace anygpu::caffe
