// Checks that a net has trained weights before it is used for inference.
#include <algorithm>

#include "caffe/net/fillers.h"
#include "caffe/net/weights.h"
#include "caffe/schema/net.pb.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu::caffe {
namespace {

namespace pb = google::protobuf;

constexpr size_t kMaxNames = 10;

// The fillers that a layer's text states, by their fields' names.
void collect_fillers(const pb::Message& message,
                     std::map<std::string, const proto::FillerParameter*>& fillers) {
  std::vector<const pb::FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  for (const pb::FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr || field->is_repeated()) continue;
    const pb::Message& part = message.GetReflection()->GetMessage(message, field);
    if (const auto* filler = dynamic_cast<const proto::FillerParameter*>(&part)) {
      fillers[std::string(field->name())] = filler;
    } else {
      collect_fillers(part, fillers);
    }
  }
}

// Whether the layer's fillers fully determine its values, as in a bilinear Deconvolution. A frozen
// layer without a filler is assumed to need trained weights.
bool states_its_values(const NetLayer& layer) {
  std::map<std::string, const proto::FillerParameter*> fillers;
  collect_fillers(*layer.options, fillers);
  return fillers.size() > fillers.count("bias_filler") &&
         std::ranges::none_of(fillers, [](const auto& each) { return is_random(*each.second); });
}

// A shared parameter gets its first values from the first layer that has it.
ParameterSet given_by_definition(const Net& net) {
  ParameterSet seen;
  ParameterSet given;
  for (const NetLayer& layer : net.layers) {
    for (int i = 0; i < std::ssize(layer.blobs); ++i) {
      const Parameter* parameter = layer.blobs[i].parameter.get();
      if (!seen.insert(parameter).second) continue;
      const bool is_fixed = !parameter->is_learned() && states_its_values(layer);
      // BatchNorm that gathers statistics does not use them.
      const bool is_unused = net.statistics.contains(parameter->tensor.value());
      if (is_fixed || is_unused || i < layer.options->blobs_size()) given.insert(parameter);
    }
  }
  return given;
}

// In the net's order. All of them if `blobs` is empty.
std::vector<const NetLayer*> layers_leading_to(const Net& net,
                                               const std::vector<std::string>& blobs) {
  std::set<std::string> needed(blobs.begin(), blobs.end());
  const auto is_needed = [&](const std::string& top) { return needed.contains(top); };
  std::vector<const NetLayer*> layers;
  for (size_t i = net.layers.size(); i-- > 0;) {
    const NetLayer* layer = &net.layers[i];
    if (!blobs.empty() && std::ranges::none_of(layer->options->top(), is_needed)) continue;
    needed.insert(layer->options->bottom().begin(), layer->options->bottom().end());
    layers.push_back(layer);
  }
  std::ranges::reverse(layers);
  return layers;
}

std::string names_of(const std::vector<const NetLayer*>& layers) {
  std::vector<std::string> names;
  for (size_t i = 0; i < std::min(layers.size(), kMaxNames); ++i) {
    names.push_back(fmt::format("\"{}\"", layers[i]->name));
  }
  if (layers.size() > kMaxNames)
    names.push_back(fmt::format("and {} more", layers.size() - kMaxNames));
  return fmt::format("{} {}", layers.size() == 1 ? "layer" : "layers", join(names, ", "));
}

}  // namespace

void load_trained_weights(const std::vector<std::filesystem::path>& files, const Net& net,
                          const Workspace& workspace, const std::vector<std::string>& blobs) {
  ParameterSet known = given_by_definition(net);
  std::vector<std::string> names;
  for (const auto& file : files) {
    known.merge(load_weights(file, {&net}, workspace));
    names.push_back(fmt::format("\"{}\"", file.string()));
  }
  std::vector<const NetLayer*> untrained = layers_leading_to(net, blobs);
  std::erase_if(untrained, [&](const NetLayer* layer) {
    return std::ranges::all_of(
        layer->blobs, [&](const LayerBlob& blob) { return known.contains(blob.parameter.get()); });
  });
  if (untrained.empty()) return;
  if (files.empty()) {
    fail<UsageError>("{}: it has parameters, so -weights must name a .caffemodel file",
                     untrained[0]->location);
  }
  fail(
      "there are no weights for the {} in {}, so the results would come from random or default "
      "values. Layers are matched by name: use the net that was trained, or add a file to "
      "-weights. A layer that is meant to keep its filler's values needs lr_mult: 0 and a constant "
      "or bilinear filler",
      names_of(untrained), join(names, " or "));
}

}  // namespace anygpu::caffe
