#include "caffe/weights.h"

#include <algorithm>
#include <set>

#include "caffe/blobs.h"
#include "caffe/proto_files.h"
#include "caffe/upgrade.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

proto::NetParameter read_weights(const std::filesystem::path& path) {
  proto::NetParameter file;
  read_binary(path, "a .caffemodel file", file);
  for (UpgradedLayer& layer : with_context(path.string(), [&] { return upgraded_layers(file); })) {
    *file.add_layer() = std::move(layer.options);
  }
  file.clear_layers();
  if (!file.layer().empty()) return file;
  fail("\"{}\" holds no layers, so it is not a .caffemodel file", path.string());
}

void copy_blobs(const proto::LayerParameter& source, const NetLayer& layer) {
  if (source.blobs_size() != std::ssize(layer.blobs)) {
    fail("the file has {} blobs where the net needs {}", source.blobs_size(), layer.blobs.size());
  }
  for (int i = 0; i < source.blobs_size(); ++i) {
    layer.blobs[i].parameter->write(values_of(source.blobs(i), layer.blobs[i].shape));
  }
}

// Returns the parameters that it wrote. Where layers have the same name, they pair up in order.
std::set<const Parameter*> copy_layers(const proto::NetParameter& file, const std::string& path,
                                       const Net& net) {
  std::multimap<std::string, const proto::LayerParameter*> sources;
  for (const proto::LayerParameter& source : file.layer()) {
    if (!source.blobs().empty()) sources.emplace(source.name(), &source);
  }
  std::set<const Parameter*> written;
  for (const NetLayer& layer : net.layers) {
    if (layer.blobs.empty() || !sources.contains(layer.name)) continue;
    const auto source = sources.extract(sources.lower_bound(layer.name));
    try {
      copy_blobs(*source.mapped(), layer);
    } catch (const Error& error) {
      fail("{}: cannot take its weights from \"{}\": {}. To train this layer afresh, rename it",
           layer.place, path, error.what());
    }
    for (const LayerBlob& blob : layer.blobs) written.insert(blob.parameter.get());
  }
  return written;
}

}  // namespace

void load_weights(const std::filesystem::path& path, const std::vector<const Net*>& nets,
                  const Workspace& workspace) {
  const proto::NetParameter file = read_weights(path);
  std::set<const Parameter*> written;
  for (const Net* net : nets) written.merge(copy_layers(file, path.string(), *net));

  const Net& main = *nets.front();
  if (written.empty() && !main.parameters.empty()) {
    fail("\"{}\" has weights for none of the net's layers; they are matched by name",
         path.string());
  }
  for (const NetLayer& layer : main.layers) {
    if (layer.blobs.empty() || written.contains(layer.blobs[0].parameter.get())) continue;
    workspace.note(fmt::format(R"("{}" has no weights for layer "{}")", path.string(), layer.name));
  }
}

void save_weights(const std::filesystem::path& path, const Net& net,
                  const ParameterTensors& diffs) {
  proto::NetParameter file;
  file.set_name(net.name);
  for (const NetLayer& layer : net.layers) {
    proto::LayerParameter& saved = *file.add_layer() = *layer.options;
    saved.clear_blobs();
    for (const auto& [parameter, shape] : layer.blobs) {
      proto::BlobProto& blob = *saved.add_blobs() = make_blob(shape, parameter->read());
      if (const auto diff = diffs.find(parameter.get()); diff != diffs.end()) {
        const std::vector<float> values = parameter->layout.read(diff->second);
        blob.mutable_diff()->Add(values.begin(), values.end());
      }
    }
  }
  write_binary(path, file);
}

}  // namespace anygpu::caffe
