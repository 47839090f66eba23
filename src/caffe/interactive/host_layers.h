// Layers that the host runs between two graphs.
#pragma once

#include <functional>

#include "caffe/interactive/blob.h"
#include "caffe/layers/registry.h"

namespace anygpu::caffe::interactive {

// It gets its bottoms and tops when it is made.
class HostLayer {
 public:
  virtual ~HostLayer() = default;

  virtual Blobs parameters() { return {}; }

  // Gives the tops their shapes. It is also called before each forward().
  virtual void reshape() {}
  virtual void forward() = 0;
  virtual void backward(const std::vector<bool>& /*propagate_down*/) {}
};

// Makes the layers that the net's user supplies: those of the types Python and MemoryData.
using HostLayerFactory = std::function<std::shared_ptr<HostLayer>(
    const proto::LayerParameter& options, const Blobs& bottoms, const Blobs& tops)>;

std::shared_ptr<HostLayer> make_hdf5_output(const proto::LayerParameter& options,
                                            const Blobs& bottoms);

// A Filter layer's tops have as many rows as its last bottom selects. So the host lists those rows,
// and the device gets that list in the selector's place.
void list_selected_rows(const Blobs& bottoms, const Blob& rows, bool selects_all);
Tops filter_layer(Layer& layer);

// Also the types that only an interactive net has.
const LayerType& find_interactive_type(std::string_view name);
std::vector<std::string> layer_type_names();

}  // namespace anygpu::caffe::interactive
