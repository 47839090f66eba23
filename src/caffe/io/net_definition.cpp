#include "caffe/io/net_definition.h"

#include <algorithm>

#include "caffe/io/proto_files.h"
#include "caffe/io/upgrade.h"
#include "data/formats/user_files.h"
#include "support/error.h"
#include "support/printable.h"

namespace anygpu::caffe {
namespace {

LayerDefinition legacy_input_layer(const proto::NetParameter& net,
                                   const SourceLocations& locations) {
  const bool by_shape = net.input_shape_size() == net.input_size() && net.input_dim().empty();
  const bool by_dims = net.input_dim_size() == 4 * net.input_size() && net.input_shape().empty();
  if (!by_shape && !by_dims) {
    fail("{}: each `input` needs one `input_shape` or four `input_dim`s", locations.of("input"));
  }
  proto::LayerParameter layer;
  layer.set_name("input");
  layer.set_type("Input");
  *layer.mutable_top() = net.input();
  auto& shapes = *layer.mutable_input_param()->mutable_shape();
  shapes = net.input_shape();
  for (auto dim = net.input_dim().begin(); dim != net.input_dim().end(); dim += 4) {
    shapes.Add()->mutable_dim()->Add(dim, dim + 4);
  }
  return {layer, locations.of("input")};
}

void locate_files(proto::LayerParameter& layer, const std::string& net_file) {
  const auto locate = [&](std::string* path) { *path = data::resolve_path(*path, net_file); };
  if (layer.data_param().has_source()) locate(layer.mutable_data_param()->mutable_source());
  if (layer.hdf5_data_param().has_source()) {
    locate(layer.mutable_hdf5_data_param()->mutable_source());
  }
  if (layer.image_data_param().has_source()) {
    locate(layer.mutable_image_data_param()->mutable_source());
  }
  if (layer.image_data_param().has_root_folder()) {
    locate(layer.mutable_image_data_param()->mutable_root_folder());
  }
  if (layer.transform_param().has_mean_file()) {
    locate(layer.mutable_transform_param()->mutable_mean_file());
  }
}

bool meets(const proto::NetState& state, const proto::NetStateRule& rule) {
  const auto is_active = [&](const std::string& stage) {
    return std::ranges::count(state.stage(), stage) > 0;
  };
  return (!rule.has_phase() || rule.phase() == state.phase()) &&
         (!rule.has_min_level() || state.level() >= rule.min_level()) &&
         (!rule.has_max_level() || state.level() <= rule.max_level()) &&
         std::ranges::all_of(rule.stage(), is_active) &&
         std::ranges::none_of(rule.not_stage(), is_active);
}

}  // namespace

NetDefinition define_net(const proto::NetParameter& net, const SourceLocations& locations) {
  NetDefinition definition{
      net.name(), printable(locations.file()), net.state(), {}, net.force_backward()};
  if (!net.input().empty()) definition.layers.push_back(legacy_input_layer(net, locations));
  const auto add = [&](const proto::LayerParameter& layer, const std::string& location) {
    definition.layers.push_back(
        {layer, fmt::format("{}: layer \"{}\"", location, printable(layer.name()))});
    locate_files(definition.layers.back().options, locations.file());
  };
  for (const auto& [layer, index] :
       with_context(definition.file, [&] { return upgraded_layers(net); })) {
    add(layer, locations.of("layers", index));
  }
  for (int i = 0; i < net.layer_size(); ++i) add(net.layer(i), locations.of("layer", i));
  return definition;
}

NetDefinition parse_net(const std::string& text, const std::string& file) {
  proto::NetParameter net;
  const SourceLocations locations(text, file, net);
  return define_net(net, locations);
}

NetDefinition read_net(const std::filesystem::path& path) {
  return parse_net(data::read_text_file(path), path.string());
}

NetDefinition read_net(const Model& model, Phase phase) {
  NetDefinition net = read_net(model.path);
  net.state.set_phase(phase == Phase::train ? proto::TRAIN : proto::TEST);
  net.state.set_level(model.level);
  for (const std::string& stage : model.stages) net.state.add_stage(stage);
  return net;
}

bool is_included(const proto::LayerParameter& layer, const proto::NetState& state) {
  if (!layer.include().empty() && !layer.exclude().empty()) {
    fail("it has both `include` and `exclude` rules; keep one kind");
  }
  const auto is_met = [&](const proto::NetStateRule& rule) { return meets(state, rule); };
  return layer.include().empty() ? std::ranges::none_of(layer.exclude(), is_met)
                                 : std::ranges::any_of(layer.include(), is_met);
}

}  // namespace anygpu::caffe
