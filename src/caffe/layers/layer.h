#pragma once

#include <optional>
#include <string>
#include <vector>

#include "caffe/net/feeder.h"
#include "caffe/schema/net.pb.h"

namespace anygpu::caffe {

class ParameterPool;

// Every top that a layer can make. The graph keeps only those that the net names.
using Tops = std::vector<Value>;

// What the function that builds a layer can see and ask for. Blobs are in Caffe's order of axes.
class Layer {
 public:
  // Represents the layer that was added to the net last.
  Layer(Net& net, Workspace& workspace, ParameterPool& parameters, std::vector<Value> bottoms)
      : Layer(net, net.layers.size() - 1, workspace, std::move(bottoms)) {
    parameters_ = &parameters;
  }

  // Represents a layer that is built again, on other bottoms. It gets the tensors that it has.
  Layer(Net& net, size_t index, Workspace& workspace, std::vector<Value> bottoms)
      : net_(net), index_(index), workspace_(workspace), bottoms_(std::move(bottoms)) {}

  const proto::LayerParameter& options() const { return *own().options; }
  const std::string& location() const { return own().location; }
  bool is_training() const { return options().phase() == proto::TRAIN; }
  Workspace& workspace() const { return workspace_; }
  const Net& net() const { return net_; }  // as far as it is built

  const std::vector<Value>& bottoms() const { return bottoms_; }
  const Value& bottom(int index = 0) const { return bottoms_[index]; }

  // For errors: "pool1" [64, 20, 12, 12].
  std::string describe_bottom(int index = 0) const;

  // The first bottom, which must be [batch, channels, height, width].
  const Value& images() const;

  // Adds a parameter to the layer, in the given layout or else in Caffe's.
  Value parameter(const Shape& shape, const proto::FillerParameter& filler,
                  const std::optional<Layout>& layout = {});

  // Adds a parameter that starts as zeros and that only update_statistic() changes.
  Value statistic(const Shape& shape);
  void update_statistic(int blob, const Value& value);

  // A tensor that lasts from one pass to the next. It starts as zeros, and is not saved. One whose
  // shape differs in a later build has no memory, until the builder replaces it.
  Tensor state(const Shape& shape);
  void update_state(const Tensor& state, const Value& value);

  // Returns the batch size to use for a top whose options ask for `wanted`. It is smaller only in a
  // dry run.
  int64_t batch_size(int64_t wanted);

  // A tensor that the net's user fills.
  Value input(const std::string& name, const Shape& shape);
  Value constant(const Shape& shape, const std::vector<float>& values);
  // Stages a batch of the source before each pass.
  const Feeder& feed_from(std::unique_ptr<BatchSource> source);

  // Returns a random stream that is unique to this layer and pass.
  RandomKey random_key();

  // The labels as int32. They are checked on the host if they come from there, else on the device.
  Value checked_labels(const Value& labels, int64_t classes, std::optional<int> ignored);

 private:
  NetLayer& own() const { return net_.layers[index_]; }
  Parameter& next_parameter(const Shape& shape, const Layout& layout,
                            const proto::FillerParameter& filler);

  Net& net_;
  size_t index_;
  Workspace& workspace_;
  ParameterPool* parameters_ = nullptr;  // only in the first build
  std::vector<Value> bottoms_;
  size_t parameters_taken_ = 0;
  size_t states_taken_ = 0;
  size_t constants_taken_ = 0;
};

}  // namespace anygpu::caffe
