#pragma once

#include <optional>
#include <string>
#include <vector>

#include "caffe/net.h"
#include "caffe/schema/net.pb.h"

namespace anygpu::caffe {

class ParameterPool;

// Every top that a layer can make. The graph keeps only those that the net names.
using Tops = std::vector<Value>;

// What the function that builds a layer can see and ask for. Blobs are in Caffe's order of axes.
class Layer {
 public:
  // Stands for the newest of the net's layers.
  Layer(Net& net, Workspace& workspace, ParameterPool& parameters, std::vector<Value> bottoms)
      : net_(net), workspace_(workspace), parameters_(parameters), bottoms_(std::move(bottoms)) {}

  const proto::LayerParameter& options() const { return *net_.layers.back().options; }
  const std::string& place() const { return net_.layers.back().place; }
  bool is_training() const { return options().phase() == proto::TRAIN; }
  Workspace& workspace() const { return workspace_; }
  const Net& net() const { return net_; }  // as far as it is built

  const std::vector<Value>& bottoms() const { return bottoms_; }
  const Value& bottom(int index = 0) const { return bottoms_[index]; }

  // For errors: "pool1" [64, 20, 12, 12].
  std::string describe_bottom(int index = 0) const;

  // The first bottom, which must be [batch, channels, height, width].
  const Value& images() const;

  // The layer's next blob, in the given layout or else in Caffe's.
  Value parameter(const Shape& shape, const proto::FillerParameter& filler,
                  const std::optional<Layout>& layout = {});

  // The next blob too, but it starts as zeros and only update_statistic() changes it.
  Value statistic(const Shape& shape);
  void update_statistic(int blob, const Value& value);

  // A tensor that lasts from one pass to the next. It starts as zeros, and is not saved.
  Tensor state(const Shape& shape);
  void update_state(const Tensor& state, const Value& value);

  // The batch to use for a top whose options ask for `wanted`. It is smaller only in a rehearsal.
  int64_t batch_size(int64_t wanted);

  // A tensor that the net's user fills.
  Value input(const std::string& name, const Shape& shape);
  Value constant(const Shape& shape, const std::vector<float>& values);
  void add_feeder(std::unique_ptr<Feeder> feeder) { net_.feeders.push_back(std::move(feeder)); }

  // A stream of this layer's own, new in every pass.
  RandomKey random_key();

  // The labels as int32. They are checked on the host if they come from there, else on the device.
  Value checked_labels(const Value& labels, int64_t classes, std::optional<int> ignored);

 private:
  Net& net_;
  Workspace& workspace_;
  ParameterPool& parameters_;
  std::vector<Value> bottoms_;
};

}  // namespace anygpu::caffe
