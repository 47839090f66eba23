#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "caffe/io/model.h"
#include "caffe/schema/net.pb.h"

namespace anygpu::caffe {

class SourceLocations;

struct LayerDefinition {
  proto::LayerParameter options;
  std::string location;  // lenet.prototxt:41: layer "conv2"
};

// What a net file says, with a legacy `input:` turned into an Input layer.
struct NetDefinition {
  std::string name;
  std::string file;
  proto::NetState state;
  std::vector<LayerDefinition> layers;
  bool force_backward = false;
};

NetDefinition define_net(const proto::NetParameter& net, const SourceLocations& locations);
NetDefinition parse_net(const std::string& text, const std::string& file);
NetDefinition read_net(const std::filesystem::path& path);
NetDefinition read_net(const Model& model, Phase phase);

// Whether the layer's include and exclude rules admit it.
bool is_included(const proto::LayerParameter& layer, const proto::NetState& state);

}  // namespace anygpu::caffe
