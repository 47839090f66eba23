#include "caffe/net/net.h"

#include <algorithm>
#include <set>

#include "caffe/io/net_definition.h"
#include "caffe/layers/registry.h"
#include "caffe/net/feeder.h"
#include "caffe/net/parameter_pool.h"
#include "graph/checks.h"
#include "ops/arrays.h"
#include "support/error.h"
#include "support/printable.h"

namespace anygpu::caffe {
namespace {

// Connects layers by the names of their blobs.
class NetBuilder {
 public:
  NetBuilder(const NetDefinition& definition, Workspace& workspace, const Net* trained)
      : state_(definition.state), workspace_(workspace), parameters_(net_, workspace, trained) {
    net_.name = definition.name;
    net_.seed = static_cast<uint32_t>(workspace.random());
  }

  void add(const LayerDefinition& definition) {
    if (!is_included(definition.options, state_)) return;
    const auto options = std::make_shared<proto::LayerParameter>(definition.options);
    if (!options->has_phase()) options->set_phase(state_.phase());
    net_.layers.push_back({options->name(), definition.location, options, {}});

    const LayerType& type = find_layer_type(options->type());
    type.check_connections(*options);
    const OriginScope origin(printable(options->name()));
    Layer layer(net_, workspace_, parameters_, take_bottoms(*options));
    const Tops tops = type.build(layer);
    parameters_.check_all_used();
    publish(*options, tops, type.loss_weights(*options));
  }

  Net finish() {
    for (const std::string& name : unconsumed_) net_.outputs.push_back(net_.blobs.at(name));
    std::ranges::sort(net_.outputs, {}, &Blob::name);
    return std::move(net_);
  }

 private:
  std::vector<Value> take_bottoms(const proto::LayerParameter& layer) {
    const auto& propagates = layer.propagate_down();
    std::vector<Value> bottoms;
    for (int i = 0; i < layer.bottom_size(); ++i) {
      const auto blob = net_.blobs.find(layer.bottom(i));
      if (blob == net_.blobs.end()) {
        fail("no earlier layer of the {} phase has the top \"{}\"",
             proto::Phase_Name(state_.phase()), layer.bottom(i));
      }
      unconsumed_.erase(blob->first);
      if (auto kept = weighted_.extract(blob->first)) net_.outputs.push_back(kept.mapped());
      const Value& value = blob->second.value;
      bottoms.push_back(propagates.empty() || propagates[i] ? value : stop_gradient(value));
    }
    return bottoms;
  }

  void publish(const proto::LayerParameter& layer, const Tops& tops,
               const std::vector<float>& weights) {
    for (int i = 0; i < layer.top_size(); ++i) {
      const std::string& name = layer.top(i);
      const bool in_place = i < layer.bottom_size() && layer.bottom(i) == name;
      if (!in_place && net_.blobs.contains(name)) {
        fail("the top \"{}\" already exists; give it another name", name);
      }
      net_.blobs[name] = {name, tops[i], weights[i]};
      unconsumed_.insert(name);
      if (weights[i] != 0 && !layer.loss_weight().empty()) {
        const std::string split = fmt::format("{}_{}_{}_split_0", name, layer.name(), i);
        weighted_[name] = {split, tops[i], weights[i]};
      }
    }
    for (size_t i = 0; i < weights.size(); ++i) add_loss(tops[i], weights[i]);
    if (net_.batch_size == 0) net_.batch_size = tops[0].rank() > 0 ? tops[0].extent(0) : 1;
  }

  void add_loss(const Value& top, float weight) {
    if (weight == 0) return;
    Value term = top.rank() == 0 ? top : total(top);
    if (weight != 1) term = term * weight;
    net_.loss = net_.loss ? net_.loss + term : term;
  }

  proto::NetState state_;
  Workspace& workspace_;
  Net net_;
  ParameterPool parameters_;
  std::set<std::string> unconsumed_;
  // A top with a loss_weight stays an output when it is consumed, under the name that Caffe's
  // Split layer gives it.
  std::map<std::string, Blob> weighted_;
};

CheckMessage message_of(const LabelRule& rule) {
  return {
      rule.location + ": the label ",
      fmt::format(" is not one of its {} classes, 0 to {}; check the data, and num_output of the "
                  "layer that makes the scores",
                  rule.classes, rule.classes - 1)};
}

}  // namespace

void LabelRule::check(double label) const {
  if ((label >= 0 && label < static_cast<double>(classes)) || label == ignored) return;
  const CheckMessage message = message_of(*this);
  fail("{}{}{}", message.start, label, message.end);
}

Value LabelRule::checked(const Value& labels) const {
  return checked_indices(labels, {.end = classes, .ignored = ignored}, message_of(*this));
}

void Net::skip_data(int64_t count) {
  skipped_passes = count;
  if (count == 0) return;
  for (const auto& feeder : feeders) feeder->skip(count);
}

Net build_net(const NetDefinition& definition, Workspace& workspace, const Net* trained) {
  NetBuilder builder(definition, workspace, trained);
  for (const LayerDefinition& layer : definition.layers) {
    with_context(layer.location, [&] { builder.add(layer); });
  }
  Net net = builder.finish();
  if (net.layers.empty()) {
    fail("{}: the net has no layer in the {} phase", definition.file,
         proto::Phase_Name(definition.state.phase()));
  }
  for (const auto& [labels, rule] : net.label_rules) {
    if (const auto* constant = labels.as<op::Fill>()) rule.check(constant->value);
  }
  return net;
}

}  // namespace anygpu::caffe
