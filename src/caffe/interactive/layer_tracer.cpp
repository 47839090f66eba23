#include "caffe/interactive/layer_tracer.h"

#include <algorithm>

#include "autodiff/backward.h"
#include "graph/operators.h"
#include "support/vectors.h"

namespace anygpu::caffe::interactive {
namespace {

// Gives each bottom a node of its own that no operation folds away, so that it has its own
// gradient.
void make_distinct(Values& bottoms) {
  for (auto bottom = bottoms.begin(); bottom != bottoms.end(); ++bottom) {
    if (!bottom->is<op::Fill>() && std::find(bottoms.begin(), bottom, *bottom) == bottom) continue;
    *bottom = with_gradient(*bottom, {*bottom},
                            [](const Value& gradient, const Values&) { return Values{gradient}; });
  }
}

}  // namespace

LayerTracer::LayerTracer(Structure& structure, Workspace& workspace, Tracer& tracer,
                         const Actions& actions)
    : structure_(structure), workspace_(workspace), tracer_(tracer) {
  const auto first = std::ranges::find_if(structure.nodes, [](const Node& node) {
    return node.needs_backward && node.kind == Node::Kind::device;
  });
  for (const auto& [kind, layer] : actions) {
    if (kind == Action::Kind::forward) last_forward_ = layer;
    if (kind == Action::Kind::update) updates_ = true;
    // A pass through the first layers repeats their forward pass. Any other would repeat more than
    // its own, so it has its blobs stored.
    if (kind == Action::Kind::backward && layer == first - structure.nodes.begin()) {
      recomputes_ = true;
    }
  }
  caffe::Net& net = structure.net;
  net.statistics.clear();
  for (size_t id = 0; id < structure.blobs.size(); ++id) {
    net.blobs[structure.blob_names[id]].value = input("blob", {structure.blobs[id]->shape()});
  }
  tracer.add({{}, {}, net.constants});
}

void LayerTracer::forward(int index) {
  const Node& node = structure_.nodes[index];
  if (node.kind == Node::Kind::source) return forward_source(index);
  Values bottoms;
  for (const auto& blob : node.operands()) bottoms.push_back(tracer_.read(blob->data));
  const Built& built = built_[index] = build(index, bottoms, &Node::State::current);
  write_tops(index, built.tops);

  const auto& updates = structure_.net.statistics;
  for (size_t i = 0; i < node.parameters.size(); ++i) {
    const auto update = updates.find(built.parameters[i]);
    if (update != updates.end())
      tracer_.write(node.parameters[i]->data, update->second.value, true);
  }
  for (const auto& [current, previous] : node.states) {
    const Value before = tracer_.read(current);
    if (node.needs_backward) tracer_.write(previous, before, true);
    tracer_.write(current, updates.at(before).value, true);
  }
  for (size_t i = 0; i < bottoms.size(); ++i) {
    if (!node.saved_bottoms[i] || !node.needs_backward) continue;
    tracer_.write(node.saved_bottoms[i], bottoms[i], false);
  }
}

void LayerTracer::backward(int index) {
  const Node& node = structure_.nodes[index];
  const Built built = built_.contains(index) ? built_.at(index) : rebuild(index);
  GradientSums sums;
  for (size_t i = 0; i < built.tops.size(); ++i) {
    const Blob& top = *node.tops[i];
    tracer_.expect_shape(top.diff, built.tops[i].shape(), top.loss_weight);
    if (const Value diff = tracer_.read_unless_zero(top.diff)) sums.add(built.tops[i], diff);
    tracer_.release(top.diff);
  }

  Values targets;
  for (size_t i = 0; i < built.bottoms.size(); ++i) {
    if (node.propagates[i]) targets.push_back(built.bottoms[i]);
  }
  std::map<Value, const Blob*> learned;  // once, even if the layer has it twice
  for (size_t i = 0; i < built.parameters.size(); ++i) {
    const Parameter& parameter = *structure_.net.layers[index].blobs[i].parameter;
    if (parameter.is_statistic || !(parameter.is_learned() || structure_.force_backward)) continue;
    targets.push_back(built.parameters[i]);
    learned[built.parameters[i]] = node.parameters[i].get();
  }
  const auto is_outside = [&](const Value& value) { return value < built.start; };
  sums.propagate(topological_order(built.tops, is_outside), targets);

  const Blobs operands = node.operands();
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!node.propagates[i]) continue;
    tracer_.write(operands[i]->diff, sums.of_all({built.bottoms[i]})[0], !updates_);
  }
  for (const auto& [value, blob] : learned) accumulate(*blob, sums.of(value));
}

void LayerTracer::forward_source(int index) {
  const Node& node = structure_.nodes[index];
  for (const auto& feeder : node.feeders) {
    tracer_.add({{}, feeder->feeds()}, [feeder, &net = structure_.net](BoundGraph& graph) {
      feeder->stage_next(graph, net);
    });
  }
  feed_random_key(index, node.source_key);
  write_tops(index, node.source_tops);
}

void LayerTracer::write_tops(int index, const Tops& tops) {
  const Node& node = structure_.nodes[index];
  for (size_t i = 0; i < tops.size(); ++i) {
    if (!tops[i]) continue;
    const Array& data = node.tops[i]->data;
    tracer_.write(data, tops[i], structure_.last_readers[data.get()] > last_forward_);
    structure_.net.blobs[structure_.blob_names[node.top_ids[i]]].value = tops[i];
  }
}

LayerTracer::Built LayerTracer::build(int index, Values bottoms, Array Node::State::*state) {
  const Node& node = structure_.nodes[index];
  NetLayer& layer = structure_.net.layers[index];
  make_distinct(bottoms);
  structure_.locate_parameters(index, [&](const Array& data) { return tracer_.tensor_of(data); });
  // Only the layer's function knows the shapes that its states need.
  if (!node.states.empty()) structure_.build(index, workspace_, bottoms);
  for (size_t i = 0; i < node.states.size(); ++i) {
    const Array& array = node.states[i].*state;
    tracer_.expect_shape(array, layer.states[i].type().shape, 0);
    layer.states[i] = tracer_.tensor_of(array);
  }

  Built built = {bottoms, {}, full({}, 0), {}};
  for (const LayerBlob& blob : layer.blobs) {
    built.parameters.push_back(blob.parameter->tensor.value());
  }
  built.tops = structure_.build(index, workspace_, bottoms);
  feed_random_key(index, structure_.net.random_key);
  return built;
}

// For a layer whose forward pass was part of an earlier run.
LayerTracer::Built LayerTracer::rebuild(int index) {
  const Node& node = structure_.nodes[index];
  const Blobs operands = node.operands();
  Values bottoms;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Array& data = operands[i]->data;
    const Array& saved = node.saved_bottoms[i];
    const auto has_run = [saved, data] { return saved->shape() == data->shape(); };
    bottoms.push_back(read_for_backward(saved && tracer_.ask(has_run) ? saved : data));
  }
  return build(index, bottoms, &Node::State::previous);
}

Value LayerTracer::read_for_backward(const Array& array) {
  return recomputes_ ? tracer_.read_or_recompute(array) : tracer_.read(array);
}

void LayerTracer::feed_random_key(int index, const std::optional<RandomKey>& key) {
  if (!key) return;
  const auto stage = [key = *key, index, &structure = structure_](BoundGraph& graph) {
    graph.set(key.seed, structure.net.seed);
    graph.set(key.step, structure.nodes[index].passes - 1);
  };
  tracer_.add({{}, {key->seed, key->step}}, stage);
}

void LayerTracer::accumulate(const Blob& parameter, const Value& gradient) {
  if (!gradient) return;
  const Value earlier = tracer_.read_unless_zero(parameter.diff);
  tracer_.write(parameter.diff, earlier ? earlier + gradient : gradient, true);
}

}  // namespace anygpu::caffe::interactive
