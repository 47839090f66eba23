// The layers and blobs of an interactive net, and how they are connected.
#pragma once

#include "caffe/interactive/node.h"
#include "caffe/io/net_definition.h"

namespace anygpu::caffe::interactive {

struct Structure {
  // Builds the graph of a layer on the device. Its parameters have their blobs' current tensors.
  Tops build(int index, Workspace& workspace, const Values& bottoms);

  // Gives the layer's tops the shapes that follow from its bottoms.
  void reshape(int index, Workspace& workspace);

  // Tells the layer's Parameters where the data of their blobs are.
  void locate_parameters(int index, const std::function<Tensor(const Array&)>& tensor_of);

  caffe::Net net;  // what the layers' functions work with; its layers match `nodes`
  std::vector<Node> nodes;
  Blobs blobs;
  std::vector<std::string> blob_names;
  std::vector<int> inputs;
  std::vector<int> outputs;
  std::map<const Parameter*, std::shared_ptr<Blob>> parameters;
  std::map<const SyncedArray*, int> last_readers;  // INT_MAX for outputs and losses
  bool force_backward = false;
};

// A layer shares the data of its parameters with the layer of the same name in `trained`.
Structure build_structure(const NetDefinition& definition, Workspace& workspace,
                          const HostLayerFactory& factory, const Structure* trained);

}  // namespace anygpu::caffe::interactive
