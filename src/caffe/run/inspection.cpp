// Each layer is built alone, so an unknown input hides only the shapes that depend on it. An
// unknown dimension is tried at two sizes, and any result that is equal for both counts as known.
#include "caffe/run/inspection.h"

#include <algorithm>
#include <array>
#include <set>

#include "caffe/io/blobs.h"
#include "caffe/io/net_definition.h"
#include "caffe/io/proto_files.h"
#include "caffe/layers/registry.h"
#include "caffe/net/net.h"
#include "caffe/schema/net.pb.h"
#include "compiler/ir/target.h"
#include "device/dry_device.h"
#include "graph/scan.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

struct Boundless final : Target {
  int64_t max_buffer_bytes() const override { return INT64_MAX; }
  int64_t splits(const ProductShape& /*shape*/) const override { return 1; }
  int64_t splits(const ReduceShape& /*shape*/) const override { return 1; }
};

// Needs no device, and fills no weights. The net cannot be run.
Net build_dry_net(const NetDefinition& definition) {
  static const Boundless kTarget;
  DeviceInfo device;
  device.memory_bytes = device.max_buffer_bytes = kTarget.max_buffer_bytes();
  Workspace workspace(open_dry_device(device, kTarget, [](auto&, auto&) {}), 0);
  workspace.dry_run.emplace();
  return build_net(definition, workspace);
}

// An Input layer with one top.
LayerDefinition input_definition(const std::string& blob, const Shape& shape,
                                 std::string location) {
  proto::LayerParameter layer;
  layer.set_name(blob);
  layer.set_type("Input");
  layer.add_top(blob);
  layer.mutable_input_param()->add_shape()->mutable_dim()->Add(shape.begin(), shape.end());
  return {layer, std::move(location)};
}

int64_t unless_zero(uint32_t size) {
  return size == 0 ? kUnknown : int64_t{size};
}

// [batch, channels, height, width], before the transformation.
Shape stored_shape(const proto::LayerParameter& layer) {
  if (layer.type() == "ImageData") {
    const proto::ImageDataParameter& o = layer.image_data_param();
    return {o.batch_size(), o.is_color() ? 3 : 1, unless_zero(o.new_height()),
            unless_zero(o.new_width())};
  }
  if (layer.type() == "MemoryData") {
    const proto::MemoryDataParameter& o = layer.memory_data_param();
    return {o.batch_size(), unless_zero(o.channels()), unless_zero(o.height()),
            unless_zero(o.width())};
  }
  if (layer.type() == "WindowData") {
    return {layer.window_data_param().batch_size(), 3, kUnknown, kUnknown};
  }
  return {layer.data_param().batch_size(), kUnknown, kUnknown, kUnknown};
}

void learn_from(const proto::TransformationParameter& transform, Shape& shape) {
  if (transform.mean_value_size() > 1) shape[1] = transform.mean_value_size();
  std::error_code ignored;
  if (std::filesystem::exists(transform.mean_file(), ignored)) {
    proto::BlobProto blob;
    read_binary(transform.mean_file(), "a mean file", blob);
    const Shape mean = shape_of(blob);
    if (mean.size() >= 3) std::copy(mean.end() - 3, mean.end(), shape.begin() + 1);
  }
  if (transform.crop_size() > 0) shape[2] = shape[3] = transform.crop_size();
}

// Whether the layer's tops come from outside the net.
bool reads_data(const proto::LayerParameter& layer) {
  const std::string& type = layer.type();
  return type == "Data" || type == "ImageData" || type == "HDF5Data" || type == "MemoryData" ||
         type == "WindowData";
}

// Dimensions that depend on the files are kUnknown. The result is empty if even the rank does.
std::optional<Shape> declared_shape(const proto::LayerParameter& layer, int top) {
  if (layer.type() == "HDF5Data") return std::nullopt;
  Shape shape = stored_shape(layer);
  if (shape[0] == 0) shape[0] = kUnknown;
  if (top > 0) return Shape{shape[0]};
  learn_from(layer.transform_param(), shape);
  return shape;
}

template <typename Item>
using Trials = std::array<Item, 2>;

// Sizes that most nets for images accept.
constexpr Trials<int64_t> kTrialCounts = {3, 6};  // of a batch or of channels
constexpr Trials<int64_t> kTrialSides = {224, 288};

Trials<Shape> trials_of(const Shape& shape) {
  Trials<Shape> trials = {shape, shape};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != kUnknown) continue;
    for (const int i : {0, 1}) trials[i][axis] = axis < 2 ? kTrialCounts[i] : kTrialSides[i];
  }
  return trials;
}

int64_t agreed(int64_t a, int64_t b) {
  return a == b ? a : kUnknown;
}

Shape agreed(Shape a, const Shape& b) {
  for (size_t axis = 0; axis < a.size(); ++axis) a[axis] = agreed(a[axis], b.at(axis));
  return a;
}

int64_t multiply_adds_of(const Value& value) {
  const auto* product = value.as<op::Product>();
  if (product == nullptr) return 0;
  if (product->kind == op::Product::Kind::matmul) return value.size() * value.input(0).extent(-1);
  const Value& filters = value.input(1);
  const Value& convolved = product->kind == op::Product::Kind::convolution ? value : value.input(0);
  return convolved.size() * (filters.size() / filters.extent(-1));
}

int64_t multiply_adds_of(const std::vector<Value>& nodes) {
  int64_t count = 0;
  for (const Value& node : nodes) count += multiply_adds_of(node);
  for (const auto& [loop, results] : step_results(nodes)) {
    count += loop->steps * multiply_adds_of(loop->nodes_for(results));
  }
  return count;
}

int64_t multiply_adds_of(const Net& net) {
  std::vector<Value> blobs;
  blobs.reserve(net.blobs.size());
  for (const auto& [name, blob] : net.blobs) blobs.push_back(blob.value);
  return multiply_adds_of(topological_order(blobs));
}

class Inspector {
 public:
  Inspector(const NetDefinition& net, std::map<std::string, Shape> shapes)
      : net_(net), given_(std::move(shapes)), is_as_written_(given_.empty()) {}

  NetSummary run() {
    summary_.name = net_.name;
    for (const LayerDefinition& layer : net_.layers) {
      if (with_context(layer.location, [&] { return is_included(layer.options, net_.state); })) {
        add(layer);
      }
    }
    if (!given_.empty()) {
      fail<UsageError>("no input or data layer of {} has the top \"{}\"", net_.file,
                       given_.begin()->first);
    }
    // Some errors involve several layers, such as shared parameters of different shapes.
    if (is_as_written_ || summary_.layers.empty()) build_dry_net(net_);
    summary_.outputs.assign(unconsumed_.begin(), unconsumed_.end());
    return summary_;
  }

 private:
  void add(const LayerDefinition& layer) {
    const proto::LayerParameter& options = layer.options;
    LayerSummary& row = summary_.layers.emplace_back();
    row.name = options.name();
    row.type = options.type();
    row.bottoms.assign(options.bottom().begin(), options.bottom().end());
    if (row.bottoms.empty()) {
      add_source(layer, row);
    } else {
      add_reader(layer, row);
    }
    for (const std::string& bottom : row.bottoms) unconsumed_.erase(bottom);
    for (const std::string& top : options.top()) {
      const auto& trials = blobs_.at(top);
      row.tops.push_back({top, {}});
      if (trials) row.tops.back().shape = agreed((*trials)[0], (*trials)[1]);
      unconsumed_.insert(top);
    }
  }

  void add_source(const LayerDefinition& layer, LayerSummary& row) {
    const auto& tops = layer.options.top();
    try {
      const Net net = build_alone(layer, 0);
      describe(net, net, row);
    } catch (const Error& error) {
      if (!reads_data(layer.options)) throw;
      is_as_written_ = false;
      if (tops.empty() || !given_.contains(tops[0])) summary_.notes.emplace_back(error.what());
      row.parameters = row.multiply_adds = 0;
      for (int top = 0; top < tops.size(); ++top) {
        const std::optional<Shape> shape =
            with_context(layer.location, [&] { return declared_shape(layer.options, top); });
        blobs_[tops[top]] = shape ? std::optional(trials_of(*shape)) : std::nullopt;
      }
    }
    apply_given_shapes(layer.options);
  }

  // The labels of a data layer follow its first top's batch.
  void apply_given_shapes(const proto::LayerParameter& layer) {
    std::optional<int64_t> batch;
    for (const std::string& top : layer.top()) {
      auto& trials = blobs_.at(top);
      if (const auto given = given_.extract(top)) {
        trials = {given.mapped(), given.mapped()};
        if (reads_data(layer) && !batch) batch = given.mapped().front();
      } else if (batch && trials) {
        for (Shape& shape : *trials) shape.front() = *batch;
      }
    }
  }

  void add_reader(const LayerDefinition& layer, LayerSummary& row) {
    with_context(layer.location,
                 [&] { find_layer_type(row.type).check_connections(layer.options); });
    bool is_certain = true;
    bool can_try = true;
    for (const std::string& bottom : row.bottoms) {
      const auto blob = blobs_.find(bottom);
      // Building the layer throws the right error.
      if (blob == blobs_.end()) build_alone(layer, 0);
      can_try = can_try && blob->second;
      is_certain = is_certain && can_try && (*blob->second)[0] == (*blob->second)[1];
    }
    try {
      if (can_try) return describe(build_alone(layer, 0), build_alone(layer, 1), row);
    } catch (const Error&) {
      if (is_certain) throw;
    }
    for (const std::string& top : layer.options.top()) blobs_[top].reset();
  }

  Net build_alone(const LayerDefinition& layer, int trial) const {
    NetDefinition alone = {net_.name, net_.file, net_.state, {}};
    const auto& bottoms = layer.options.bottom();
    for (const std::string& bottom : std::set(bottoms.begin(), bottoms.end())) {
      if (const auto blob = blobs_.find(bottom); blob != blobs_.end()) {
        const Shape shape = blob->second ? blob->second->at(trial) : Shape();
        alone.layers.push_back(input_definition(bottom, shape, layer.location));
      }
    }
    alone.layers.push_back(layer);
    return build_dry_net(alone);
  }

  void describe(const Net& first, const Net& second, LayerSummary& row) {
    const proto::LayerParameter& options = *first.layers.back().options;
    for (const std::string& top : options.top()) {
      blobs_[top] = {first.blobs.at(top).value.shape(), second.blobs.at(top).value.shape()};
    }
    Trials<int64_t> counts = {};
    for (int i = 0; i < std::ssize(first.layers.back().blobs); ++i) {
      const Trials<Shape> shapes = {first.layers.back().blobs[i].shape,
                                    second.layers.back().blobs.at(i).shape};
      row.parameter_shapes.push_back(agreed(shapes[0], shapes[1]));
      const std::string name = i < options.param_size() ? options.param(i).name() : "";
      if (!name.empty() && !shared_.insert(name).second) continue;
      for (const int trial : {0, 1}) counts[trial] += element_count(shapes[trial]);
    }
    row.parameters = agreed(counts[0], counts[1]);
    row.multiply_adds = agreed(multiply_adds_of(first), multiply_adds_of(second));
  }

  const NetDefinition& net_;
  std::map<std::string, Shape> given_;  // those not used yet
  bool is_as_written_;
  NetSummary summary_;
  std::map<std::string, std::optional<Trials<Shape>>> blobs_;
  std::set<std::string> unconsumed_;
  std::set<std::string> shared_;  // the names of parameters so far
};

}  // namespace

int64_t NetSummary::total(int64_t LayerSummary::*count) const {
  int64_t sum = 0;
  for (const LayerSummary& layer : layers) {
    if (layer.*count == kUnknown) return kUnknown;
    sum += layer.*count;
  }
  return sum;
}

NetSummary inspect(const Model& model, Phase phase, const std::map<std::string, Shape>& shapes) {
  const NetDefinition net = read_net(model, phase);
  return Inspector(net, shapes).run();
}

}  // namespace anygpu::caffe
