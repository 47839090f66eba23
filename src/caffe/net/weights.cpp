#include "caffe/net/weights.h"

#include "caffe/io/blobs.h"
#include "caffe/io/proto_files.h"
#include "caffe/io/upgrade.h"
#include "data/formats/hdf5.h"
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

template <typename Copy>
void take_weights(const NetLayer& layer, const std::string& path, const Copy& copy) {
  try {
    copy();
  } catch (const Error& error) {
    fail("{}: cannot take its weights from \"{}\": {}. To train this layer afresh, rename it",
         layer.location, path, error.what());
  }
}

// Where layers have the same name, they pair up in order.
void copy_layers(const proto::NetParameter& file, const std::string& path, const Net& net,
                 ParameterSet& written) {
  std::multimap<std::string, const proto::LayerParameter*> sources;
  for (const proto::LayerParameter& source : file.layer()) {
    if (!source.blobs().empty()) sources.emplace(source.name(), &source);
  }
  for (const NetLayer& layer : net.layers) {
    if (layer.blobs.empty() || !sources.contains(layer.name)) continue;
    const auto source = sources.extract(sources.lower_bound(layer.name));
    take_weights(layer, path, [&] { copy_blobs(*source.mapped(), layer); });
    for (const LayerBlob& blob : layer.blobs) written.insert(blob.parameter.get());
  }
}

// `part` is "data" or "diff".
std::string hdf5_name(std::string_view part, const NetLayer& layer, size_t blob) {
  return fmt::format("{}/{}/{}", part, layer.name, blob);
}

// Caffe stores a shared blob only with the first layer that has it.
void copy_blobs(const data::Hdf5Reader& file, const NetLayer& layer, ParameterSet& written) {
  const size_t count = layer.blobs.size();
  if (file.has(hdf5_name("data", layer, count))) {
    fail("the file has more blobs than the {} that the net needs", count);
  }
  std::optional<size_t> missing;
  bool has_any = false;
  for (size_t i = 0; i < count; ++i) {
    const auto& [parameter, shape] = layer.blobs[i];
    const std::string name = hdf5_name("data", layer, i);
    if (file.has(name)) {
      parameter->write(values_of(make_blob(file.describe(name).shape, file.floats(name)), shape));
      written.insert(parameter.get());
      has_any = true;
    }
    if (!written.contains(parameter.get())) missing = i;
  }
  if (has_any && missing) fail("the file lacks its blob {}", *missing);
}

ParameterSet copy_file(const std::filesystem::path& path, const std::vector<const Net*>& nets) {
  ParameterSet written;
  if (!holds_hdf5(path)) {
    const proto::NetParameter file = read_weights(path);
    for (const Net* net : nets) copy_layers(file, path.string(), *net, written);
    return written;
  }
  const auto file = data::read_hdf5(path);
  if (!file->has("data")) {
    fail(R"("{}" has no group "data", so it is not a .caffemodel.h5 file)", path.string());
  }
  for (const Net* net : nets) {
    for (const NetLayer& layer : net->layers) {
      if (layer.blobs.empty()) continue;
      take_weights(layer, path.string(), [&] { copy_blobs(*file, layer, written); });
    }
  }
  return written;
}

}  // namespace

ParameterSet load_weights(const std::filesystem::path& path, const std::vector<const Net*>& nets,
                          const Workspace& workspace) {
  ParameterSet written = copy_file(path, nets);

  const Net& main = *nets.front();
  if (written.empty() && !main.parameters.empty()) {
    fail("\"{}\" has weights for none of the net's layers; they are matched by name",
         path.string());
  }
  for (const NetLayer& layer : main.layers) {
    if (layer.blobs.empty() || written.contains(layer.blobs[0].parameter.get())) continue;
    workspace.note(fmt::format(R"("{}" has no weights for layer "{}")", path.string(), layer.name));
  }
  return written;
}

void check_hdf5_can_hold(const Net& net, const std::filesystem::path& path) {
  const auto trial = data::create_hdf5(path);
  for (const NetLayer& layer : net.layers) {
    try {
      for (size_t i = 0; i < layer.blobs.size(); ++i)
        trial->add_integer(hdf5_name("data", layer, i), 0);
    } catch (const Error&) {
      fail("{}: in an HDF5 snapshot, its name would clash with another layer's; rename it",
           layer.location);
    }
  }
}

void save_hdf5_weights(const std::filesystem::path& path, const Net& net,
                       const ParameterTensors& diffs) {
  const auto file = data::create_hdf5(path);
  file->add_group("data");
  for (const NetLayer& layer : net.layers) {
    for (size_t i = 0; i < layer.blobs.size(); ++i) {
      const auto& [parameter, shape] = layer.blobs[i];
      file->add_floats(hdf5_name("data", layer, i), shape, parameter->read());
      if (const auto diff = diffs.find(parameter.get()); diff != diffs.end()) {
        file->add_floats(hdf5_name("diff", layer, i), shape, parameter->layout.read(diff->second));
      }
    }
  }
  file->commit();
}

void save_weights(const std::filesystem::path& path, const Net& net,
                  const ParameterTensors& diffs) {
  if (is_named_hdf5(path)) return save_hdf5_weights(path, net, diffs);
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
