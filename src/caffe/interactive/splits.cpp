#include "caffe/interactive/splits.h"

#include <map>

#include "support/error.h"

namespace anygpu::caffe::interactive {
namespace {

// A layer's index, and that of one of its tops or bottoms.
using Connection = std::pair<size_t, int>;

std::map<Connection, std::vector<Connection>> readers_of_tops(
    const std::vector<LayerDefinition>& layers) {
  std::map<std::string, Connection> writers;
  std::map<Connection, std::vector<Connection>> readers;
  for (size_t index = 0; index < layers.size(); ++index) {
    const proto::LayerParameter& layer = layers[index].options;
    for (int i = 0; i < layer.bottom_size(); ++i) {
      const auto writer = writers.find(layer.bottom(i));
      if (writer != writers.end()) readers[writer->second].emplace_back(index, i);
    }
    for (int i = 0; i < layer.top_size(); ++i) writers[layer.top(i)] = {index, i};
  }
  return readers;
}

}  // namespace

std::vector<PlannedLayer> layers_with_splits(const NetDefinition& net) {
  std::vector<LayerDefinition> layers;
  for (const LayerDefinition& layer : net.layers) {
    const auto includes = [&] { return is_included(layer.options, net.state); };
    if (with_context(layer.location, includes)) layers.push_back(layer);
  }
  auto readers = readers_of_tops(layers);
  std::vector<PlannedLayer> planned;
  for (size_t index = 0; index < layers.size(); ++index) {
    const size_t place = planned.size();
    planned.push_back({layers[index]});
    const proto::LayerParameter& layer = layers[index].options;
    for (int top = 0; top < layer.top_size(); ++top) {
      const float weight = top < layer.loss_weight_size() ? layer.loss_weight(top) : 0;
      const std::vector<Connection>& uses = readers[{index, top}];
      if (uses.size() + (weight != 0 ? 1 : 0) < 2) continue;

      proto::LayerParameter split;
      split.set_name(fmt::format("{}_{}_{}_split", layer.top(top), layer.name(), top));
      split.set_type("Split");
      split.add_bottom(layer.top(top));
      const auto add_top = [&](float loss_weight) {
        split.add_top(fmt::format("{}_{}", split.name(), split.top_size()));
        if (weight != 0) split.add_loss_weight(loss_weight);
        return *split.top().rbegin();
      };
      if (weight != 0) {
        add_top(weight);
        planned[place].definition.options.set_loss_weight(top, 0);
      }
      for (const auto& [reader, bottom] : uses)
        layers[reader].options.set_bottom(bottom, add_top(0));
      planned.push_back({{split, layers[index].location}, true});
    }
  }
  return planned;
}

}  // namespace anygpu::caffe::interactive
