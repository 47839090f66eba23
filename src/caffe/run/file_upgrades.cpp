#include "caffe/run/file_upgrades.h"

#include "caffe/io/net_definition.h"
#include "caffe/io/proto_files.h"
#include "caffe/solver/update_rules.h"
#include "data/formats/user_files.h"
#include "os/files.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

namespace fs = std::filesystem;
constexpr int kBatchNormStatistics = 3;

// Older nets had to switch off the learning of these blobs themselves, and some got it wrong.
bool freeze_statistics(proto::LayerParameter& layer) {
  if (layer.type() != "BatchNorm" || layer.param_size() != kBatchNormStatistics) return false;
  bool was_learned = false;
  for (proto::ParamSpec& spec : *layer.mutable_param()) {
    was_learned = was_learned || spec.lr_mult() != 0 || spec.decay_mult() != 0;
    spec.set_lr_mult(0);
    spec.set_decay_mult(0);
  }
  return was_learned;
}

bool upgrade_net(proto::NetParameter& net, const SourceLocations& locations) {
  bool was_old = !net.layers().empty() || !net.input().empty();
  // Old weights name their inputs and give no shapes.
  if (net.input_shape().empty() && net.input_dim().empty()) net.clear_input();
  NetDefinition definition = define_net(net, locations);
  net.clear_input();
  net.clear_input_shape();
  net.clear_input_dim();
  net.clear_layers();
  net.clear_layer();
  for (LayerDefinition& layer : definition.layers) {
    was_old = freeze_statistics(layer.options) || was_old;
    *net.add_layer() = std::move(layer.options);
  }
  return was_old;
}

void write_text(const fs::path& path, const google::protobuf::Message& message) {
  std::string text;
  google::protobuf::TextFormat::PrintToString(message, &text);
  os::write_file_atomically(path, text);
}

}  // namespace

bool upgrade_net_text(const fs::path& input, const fs::path& output) {
  proto::NetParameter net;
  const SourceLocations locations(data::read_text_file(input), input.string(), net);
  const bool was_old = upgrade_net(net, locations);
  write_text(output, net);
  return was_old;
}

bool upgrade_net_binary(const fs::path& input, const fs::path& output) {
  proto::NetParameter net;
  const SourceLocations no_lines("", input.string(), net);
  read_binary(input, "a binary net", net);
  const bool was_old = upgrade_net(net, no_lines);
  if (net.layer().empty()) fail("\"{}\" holds no layers, so it is not a net", input.string());
  write_binary(output, net);
  return was_old;
}

bool upgrade_solver_text(const fs::path& input, const fs::path& output) {
  proto::SolverParameter solver;
  const SourceLocations locations(data::read_text_file(input), input.string(), solver);
  const bool was_old = solver.has_solver_type();
  if (was_old) {
    if (solver.has_type()) {
      fail("{}: solver_type is the old name of type; keep only one", locations.of("solver_type"));
    }
    const std::string old_name = proto::SolverParameter::SolverType_Name(solver.solver_type());
    solver.set_type(std::string(find_update_rule(old_name).name));
    solver.clear_solver_type();
  }
  write_text(output, solver);
  return was_old;
}

}  // namespace anygpu::caffe
