// A net: the graph of its forward pass, and the tensors and feeds that the graph reads.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "caffe/net/parameter.h"
#include "caffe/net/workspace.h"
#include "ops/random.h"
#include "runtime/bound_graph.h"

namespace anygpu::caffe {

namespace proto {
class LayerParameter;
}
struct NetDefinition;
class Feeder;

// The index of a replica, and the number of replicas that train together.
struct Shard {
  int index = 0;
  int count = 1;
};

// What a layer accepts as a label.
struct LabelRule {
  int64_t classes = 0;
  std::optional<int> ignored;
  std::string location;  // of the layer

  void check(double label) const;

  // The same labels, checked on the device.
  Value checked(const Value& labels) const;

  bool operator==(const LabelRule&) const = default;
};

struct LayerBlob {
  std::shared_ptr<Parameter> parameter;
  Shape shape;  // differs from the parameter's under permissive sharing
};

struct NetLayer {
  std::string name;
  std::string location;
  std::shared_ptr<const proto::LayerParameter> options;
  std::vector<LayerBlob> blobs;

  // Its share of the net's.
  std::vector<Tensor> states = {};
  std::vector<Tensor> constants = {};
};

struct Blob {
  std::string name;
  Value value;
  float loss_weight = 0;
};

struct Net {
  std::string name;
  std::vector<NetLayer> layers;
  std::map<std::string, Blob> blobs;  // as the last layer that writes each one left it
  std::vector<Blob> outputs;          // the blobs that no layer consumes, by name
  Value loss;                         // empty if no blob has a loss weight
  int64_t batch_size = 0;

  // Each one once, in the order of a solver state's history.
  std::vector<std::shared_ptr<Parameter>> parameters;

  // What the forward pass itself changes, by the value that the tensor had before.
  std::map<Value, Assignment> statistics;

  std::map<std::string, Tensor> inputs;  // the tops of Input layers, by name
  std::vector<Tensor> constants;
  std::vector<Tensor> states;  // what recurrent layers carry from one pass to the next
  std::vector<std::shared_ptr<Feeder>> feeders;
  std::multimap<Value, LabelRule> label_rules;

  std::optional<RandomKey> random_key;  // two feeds, if a layer draws random numbers
  uint32_t seed = 0;
  Shard shard;
  uint32_t passes = 0;  // run so far, by all replicas together

  // Moves the data sources forward by `count` passes. Call it at most once, before the first pass.
  void skip_data(int64_t count);
  int64_t skipped_passes = 0;
};

// A layer shares the parameters of the layer of the same name in `trained`, if there is one.
Net build_net(const NetDefinition& definition, Workspace& workspace, const Net* trained = nullptr);

}  // namespace anygpu::caffe
