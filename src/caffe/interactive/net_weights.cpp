// Loading, saving and sharing the parameters of an interactive net.
#include <algorithm>

#include "caffe/interactive/net.h"
#include "support/error.h"

namespace anygpu::caffe::interactive {

const caffe::Net& Net::located(const std::function<Tensor(const Array&)>& tensor_of) {
  for (int index = 0; index < layer_count(); ++index) {
    structure_.locate_parameters(index, tensor_of);
  }
  return structure_.net;
}

const caffe::Net& Net::uploaded() {
  return located([&](const Array& data) {
    Tensor tensor = data->reserve(*workspace_);
    data->upload();
    return tensor;
  });
}

void Net::load(const std::filesystem::path& path) {
  const caffe::Net& net = uploaded();
  // This comes first because a file that does not fit may have been copied in part.
  for (const auto& [parameter, blob] : structure_.parameters) {
    blob->data->preserve_for_readers();
    blob->data->set_stored(parameter->tensor);
  }
  load_weights(path, {&net}, *workspace_);
  refresh_views();
}

void Net::save(const std::filesystem::path& path, const ParameterTensors& diffs) {
  save_weights(path, uploaded(), diffs);
}

void Net::save_hdf5(const std::filesystem::path& path) {
  save_hdf5_weights(path, uploaded());
}

// Where layers have the same name, they pair up in order.
void Net::share_with(const Net& other) {
  std::multimap<std::string, const Blobs*> sources;
  for (int index = 0; index < other.layer_count(); ++index) {
    const Blobs& blobs = other.structure_.nodes[index].parameters;
    if (!blobs.empty()) sources.emplace(other.structure_.net.layers[index].name, &blobs);
  }
  for (int index = 0; index < layer_count(); ++index) {
    const NetLayer& layer = structure_.net.layers[index];
    if (layer.blobs.empty() || !sources.contains(layer.name)) continue;
    const Blobs& source = *sources.extract(sources.lower_bound(layer.name)).mapped();
    if (source.size() != layer.blobs.size()) {
      fail("{}: it has {} parameters, and the other net's layer has {}", layer.location,
           layer.blobs.size(), source.size());
    }
    for (int i = 0; i < std::ssize(source); ++i) share_parameter(index, i, *source[i]);
  }
}

void Net::share_parameter(int layer, int index, const Blob& source) {
  Blob& blob = *structure_.nodes.at(layer).parameters.at(index);
  if (blob.data == source.data) return;
  if (blob.shape() != source.shape()) {
    fail("{}: its parameter {} has the shape {}, so it cannot share one of the shape {}",
         structure_.net.layers[layer].location, index, to_string(blob.shape()),
         to_string(source.shape()));
  }
  blob.data = source.data;
  forget_graphs();
}

}  // namespace anygpu::caffe::interactive
