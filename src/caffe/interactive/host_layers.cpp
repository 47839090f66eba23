#include "caffe/interactive/host_layers.h"

#include <algorithm>
#include <array>
#include <climits>

#include "data/formats/hdf5.h"
#include "graph/primitives.h"
#include "ops/selection.h"
#include "support/error.h"

namespace anygpu::caffe::interactive {
namespace {

// A type without a function runs on the host.
constexpr auto kInteractiveTypes = std::to_array<LayerType>({
    {"Filter", filter_layer, {2, INT_MAX}, {1, INT_MAX}},
    {"HDF5Output", nullptr, {2, 2}, {0, 0}},
    {"MemoryData", nullptr, {0, 0}, {2, 2}},
    {"Python", nullptr, {0, INT_MAX}, {0, INT_MAX}},
});

class Hdf5Output final : public HostLayer {
 public:
  Hdf5Output(std::string path, Blobs bottoms)
      : path_(std::move(path)), bottoms_(std::move(bottoms)) {
    if (path_.empty()) fail("hdf5_output_param needs a file_name");
  }

  void forward() override {
    const auto file = data::create_hdf5(path_);
    add(*file, "data", *bottoms_[0]);
    add(*file, "label", *bottoms_[1]);
    file->commit();
  }

 private:
  // Caffe writes four axes.
  static void add(data::Hdf5Writer& file, const std::string& name, const Blob& blob) {
    Shape shape = blob.shape();
    shape.resize(std::max<size_t>(shape.size(), 4), 1);
    file.add_floats(name, shape, std::span(*blob.data->host()).first(element_count(shape)));
  }

  std::string path_;
  Blobs bottoms_;
};

}  // namespace

std::shared_ptr<HostLayer> make_hdf5_output(const proto::LayerParameter& options,
                                            const Blobs& bottoms) {
  return std::make_shared<Hdf5Output>(options.hdf5_output_param().file_name(), bottoms);
}

void list_selected_rows(const Blobs& bottoms, const Blob& rows, bool selects_all) {
  const Blob& selector = *bottoms.back();
  const int64_t count = element_count(selector.shape());
  for (const auto& bottom : bottoms) {
    if (!bottom->shape().empty() && bottom->shape()[0] == count) continue;
    fail("its selector {} must have one value for each row of the input {}",
         to_string(selector.shape()), to_string(bottom->shape()));
  }
  const SyncedArray::HostValues flags = selector.data->host();
  std::vector<float> selected;
  for (int64_t row = 0; row < count; ++row) {
    if (selects_all || (*flags)[row] != 0) selected.push_back(static_cast<float>(row));
  }
  rows.data->fill({std::ssize(selected)}, 0);
  std::ranges::copy(selected, rows.data->host()->begin());
}

Tops filter_layer(Layer& layer) {
  const int count = layer.options().top_size();
  if (layer.options().bottom_size() != count + 1) {
    fail("Filter takes one bottom per top, and then the selector");
  }
  const Value rows = cast(layer.bottom(count), DType::int32);
  Tops tops;
  for (int i = 0; i < count; ++i) tops.push_back(take_rows(layer.bottom(i), rows));
  return tops;
}

const LayerType& find_interactive_type(std::string_view name) {
  const auto found = std::ranges::find(kInteractiveTypes, name, &LayerType::name);
  return found != kInteractiveTypes.end() ? *found : find_layer_type(name);
}

std::vector<std::string> layer_type_names() {
  std::vector<std::string> names;
  for (const auto& types : {layer_types(), std::span<const LayerType>(kInteractiveTypes)}) {
    for (const LayerType& type : types) names.emplace_back(type.name);
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace anygpu::caffe::interactive
