#include "caffe/interactive/structure.h"

#include <algorithm>
#include <climits>
#include <set>

#include "caffe/interactive/splits.h"
#include "caffe/io/blobs.h"
#include "caffe/net/fillers.h"
#include "caffe/net/parameter_pool.h"
#include "support/error.h"
#include "support/printable.h"

namespace anygpu::caffe::interactive {
namespace {

using Role = SyncedArray::Role;

Values placeholders_for(const Blobs& blobs) {
  Values values;
  for (const auto& blob : blobs) values.push_back(input("blob", {blob->shape()}));
  return values;
}

// The layers' functions accept an empty batch, but no other empty axis.
void check_bottoms(const Layer& layer) {
  for (int i = 0; i < std::ssize(layer.bottoms()); ++i) {
    const Value& bottom = layer.bottom(i);
    if (bottom.size() > 0 || element_count(bottom.shape(), 1, bottom.rank()) > 0) continue;
    fail("its input {} has an empty axis that is not the first", layer.describe_bottom(i));
  }
}

Tops build_checked(const Node& node, Layer& layer) {
  check_bottoms(layer);
  const OriginScope origin(printable(layer.options().name()));
  Tops tops = node.type->build(layer);
  tops.resize(node.tops.size());
  for (size_t i = 0; i < std::min(tops.size(), node.bottoms.size()); ++i) {
    if (node.tops[i] != node.bottoms[i] || tops[i].shape() == layer.bottoms()[i].shape()) continue;
    fail("it changes the shape of {}, so its top needs a name of its own",
         layer.describe_bottom(static_cast<int>(i)));
  }
  return tops;
}

void give_shapes(const Node& node, const Tops& tops) {
  for (size_t i = 0; i < tops.size(); ++i) {
    if (node.tops[i]->shape() != tops[i].shape()) node.tops[i]->data->fill(tops[i].shape(), 0);
  }
}

class StructureBuilder {
 public:
  StructureBuilder(Structure& structure, Workspace& workspace, const HostLayerFactory& factory,
                   const Structure* trained)
      : structure_(structure),
        net_(structure.net),
        workspace_(workspace),
        factory_(factory),
        trained_(trained),
        pool_(net_, workspace, trained != nullptr ? &trained->net : nullptr) {}

  void add(const PlannedLayer& planned, proto::Phase phase) {
    const auto options = std::make_shared<proto::LayerParameter>(planned.definition.options);
    if (!options->has_phase()) options->set_phase(phase);
    net_.layers.push_back({options->name(), planned.definition.location, options, {}});
    Node& node = structure_.nodes.emplace_back();
    node.type = &find_interactive_type(options->type());
    node.type->check_connections(*options);
    connect_bottoms(node, *options);
    connect_tops(node, *options);

    if (planned.is_inserted) {
      node.kind = Node::Kind::split;
      for (const auto& top : node.tops) top->data = node.bottoms[0]->data;
    } else if (options->type() == "Input") {
      set_up_input(node, options->input_param());
    } else if (node.type->build == nullptr) {
      set_up_on_host(node, *options);
    } else {
      set_up_on_device(node);
    }
    pool_.check_all_used();
    for (size_t i = 0; i < node.tops.size(); ++i) {
      const Blob& top = *node.tops[i];
      if (top.loss_weight != 0) top.diff->fill(top.shape(), top.loss_weight);
      net_.blobs[structure_.blob_names[node.top_ids[i]]].value = input("blob", {top.shape()});
    }
  }

  void finish() {
    for (const std::string& name : unconsumed_) structure_.outputs.push_back(ids_.at(name));
    for (const int id : structure_.outputs) {
      structure_.last_readers[structure_.blobs[id]->data.get()] = INT_MAX;
    }
    for (const auto& blob : structure_.blobs) {
      if (blob->loss_weight != 0) structure_.last_readers[blob->data.get()] = INT_MAX;
    }
    net_.statistics.clear();
    net_.states.clear();
  }

 private:
  int index() const { return static_cast<int>(structure_.nodes.size()) - 1; }

  void connect_bottoms(Node& node, const proto::LayerParameter& options) {
    for (const std::string& name : options.bottom()) {
      if (!ids_.contains(name)) {
        fail("no earlier layer of the {} phase has the top \"{}\"",
             proto::Phase_Name(options.phase()), name);
      }
      unconsumed_.erase(name);
      node.bottom_ids.push_back(ids_.at(name));
      node.bottoms.push_back(structure_.blobs[node.bottom_ids.back()]);
      structure_.last_readers[node.bottoms.back()->data.get()] = index();
    }
    node.saved_bottoms.resize(node.bottoms.size());
  }

  void connect_tops(Node& node, const proto::LayerParameter& options) {
    for (int i = 0; i < options.top_size(); ++i) {
      const std::string& name = options.top(i);
      if (i < options.bottom_size() && options.bottom(i) == name) {
        node.saved_bottoms[i] = std::make_shared<SyncedArray>(Role::saved);
      } else if (ids_.contains(name)) {
        fail("the top \"{}\" already exists; give it another name", name);
      } else {
        ids_[name] = add_blob(name);
      }
      unconsumed_.insert(name);
      node.top_ids.push_back(ids_.at(name));
    }
    if (node.top_ids.empty() && node.type->is_loss) node.top_ids.push_back(add_blob("(automatic)"));
    const std::vector<float> weights = node.type->loss_weights(options);
    for (size_t i = 0; i < node.top_ids.size(); ++i) {
      node.tops.emplace_back(structure_.blobs[node.top_ids[i]])->loss_weight = weights[i];
    }
  }

  int add_blob(const std::string& name) {
    structure_.blobs.push_back(std::make_shared<Blob>());
    structure_.blob_names.push_back(name);
    return static_cast<int>(structure_.blobs.size()) - 1;
  }

  // Without a shape, the net's user gives one later.
  void set_up_input(Node& node, const proto::InputParameter& options) {
    node.kind = Node::Kind::input;
    const int given = options.shape_size();
    if (given > 1 && given != std::ssize(node.tops)) fail("give shape once, or once per top");
    for (int i = 0; i < std::ssize(node.tops); ++i) {
      if (given > 0) node.tops[i]->reshape(shape_of(options.shape(given == 1 ? 0 : i)));
      structure_.inputs.push_back(node.top_ids[i]);
    }
  }

  void set_up_on_host(Node& node, const proto::LayerParameter& options) {
    node.kind = Node::Kind::host;
    node.host = options.type() == "HDF5Output" ? make_hdf5_output(options, node.bottoms)
                                               : factory_(options, node.bottoms, node.tops);
    node.host->reshape();
    for (const std::shared_ptr<Blob>& own : node.host->parameters()) {
      const Shape shape = checked_shape(own->shape());
      const Parameter& parameter = pool_.take(shape, Layout::plain(shape), constant_filler(0));
      // Unless it is shared, it keeps its arrays, of which the layer may have views.
      const auto [first, is_first] = structure_.parameters.try_emplace(&parameter, own);
      if (!is_first) *own = *first->second;
      if (is_trained(parameter)) own->data = trained_->parameters.at(&parameter)->data;
      node.parameters.push_back(first->second);
    }
  }

  void set_up_on_device(Node& node) {
    if (node.type->build == filter_layer) {
      node.selected_rows = std::make_shared<Blob>();
      list_selected_rows(node.bottoms, *node.selected_rows, true);
    }
    const size_t earlier_feeders = net_.feeders.size();
    net_.random_key.reset();
    Layer layer(net_, workspace_, pool_, placeholders_for(node.operands()));
    const Tops tops = build_checked(node, layer);
    give_shapes(node, tops);

    const NetLayer& built = net_.layers.back();
    for (const LayerBlob& blob : built.blobs) node.parameters.push_back(blob_of(*blob.parameter));
    for (size_t i = 0; i < built.states.size(); ++i) {
      node.states.push_back(
          {std::make_shared<SyncedArray>(Role::saved), std::make_shared<SyncedArray>(Role::saved)});
    }
    if (!node.bottoms.empty() || !node.parameters.empty()) return;

    node.kind = Node::Kind::source;
    node.source_tops = tops;
    node.source_key = net_.random_key;
    node.feeders.assign(net_.feeders.begin() + static_cast<ptrdiff_t>(earlier_feeders),
                        net_.feeders.end());
    // Caffe fills DummyData's constant tops only once, and programs then write to them.
    for (size_t i = 0; i < tops.size(); ++i) {
      const auto* constant = tops[i].as<op::Fill>();
      if (constant == nullptr) continue;
      node.tops[i]->data->fill(tops[i].shape(), static_cast<float>(constant->value));
      node.source_tops[i] = {};
    }
  }

  bool is_trained(const Parameter& parameter) const {
    return trained_ != nullptr && trained_->parameters.contains(&parameter);
  }

  std::shared_ptr<Blob> blob_of(const Parameter& parameter) {
    std::shared_ptr<Blob>& blob = structure_.parameters[&parameter];
    if (blob) return blob;
    blob = std::make_shared<Blob>();
    blob->data = is_trained(parameter) ? trained_->parameters.at(&parameter)->data
                                       : std::make_shared<SyncedArray>(parameter);
    blob->diff = std::make_shared<SyncedArray>(Role::parameter, parameter.shape);
    blob->diff->set_layout(parameter.layout);
    return blob;
  }

  Structure& structure_;
  caffe::Net& net_;
  Workspace& workspace_;
  const HostLayerFactory& factory_;
  const Structure* trained_;
  ParameterPool pool_;
  std::map<std::string, int> ids_;
  std::set<std::string> unconsumed_;
};

// A layer needs a backward pass if it lies between a learned parameter and a loss.
void mark_backward_needs(Structure& structure) {
  std::vector<bool> follows_parameter(structure.blobs.size());
  for (size_t index = 0; index < structure.nodes.size(); ++index) {
    Node& node = structure.nodes[index];
    const NetLayer& layer = structure.net.layers[index];
    const auto& given = layer.options->propagate_down();
    node.needs_backward = std::ranges::any_of(
        layer.blobs, [](const LayerBlob& blob) { return blob.parameter->is_learned(); });
    for (int i = 0; i < std::ssize(node.bottoms); ++i) {
      const bool follows = follows_parameter[node.bottom_ids[i]];
      node.needs_backward = node.needs_backward || follows;
      node.propagates.push_back(given.empty() ? follows : given[i]);
    }
    for (const int id : node.top_ids) follows_parameter[id] = node.needs_backward;
  }

  std::vector<bool> gets_gradient(structure.blobs.size());
  for (size_t index = structure.nodes.size(); index-- > 0;) {
    Node& node = structure.nodes[index];
    const bool has_gradient = std::ranges::any_of(node.top_ids, [&](int id) {
      return gets_gradient[id] || structure.blobs[id]->loss_weight != 0;
    });
    node.needs_backward = (node.needs_backward && has_gradient) || structure.force_backward;
    for (size_t i = 0; i < node.bottoms.size(); ++i) {
      node.propagates[i] = (node.propagates[i] && node.needs_backward) || structure.force_backward;
      gets_gradient[node.bottom_ids[i]] = node.propagates[i];
    }
  }
}

}  // namespace

Tops Structure::build(int index, Workspace& workspace, const Values& bottoms) {
  const Node& node = nodes[index];
  net.random_key.reset();
  Layer layer(net, index, workspace, bottoms);
  return with_context(layer.location(), [&] { return build_checked(node, layer); });
}

void Structure::reshape(int index, Workspace& workspace) {
  const Node& node = nodes[index];
  if (node.host) node.host->reshape();
  if (node.selected_rows) list_selected_rows(node.bottoms, *node.selected_rows, false);
  if (node.kind == Node::Kind::device) {
    locate_parameters(index, [](const Array& data) {
      return Tensor(nullptr, {}, "parameter", {data->stored_shape()});
    });
    give_shapes(node, build(index, workspace, placeholders_for(node.operands())));
    net.statistics.clear();
  }
  for (const int id : node.top_ids) {
    net.blobs[blob_names[id]].value = input("blob", {blobs[id]->shape()});
  }
}

void Structure::locate_parameters(int index, const std::function<Tensor(const Array&)>& tensor_of) {
  for (LayerBlob& blob : net.layers[index].blobs) {
    Parameter& parameter = *blob.parameter;
    const Blob& own = *parameters.at(&parameter);
    if (parameter.shape != own.shape()) blob.shape = parameter.shape = own.shape();
    parameter.layout = own.data->layout();
    parameter.tensor = tensor_of(own.data);
    own.diff->set_layout(parameter.layout);
  }
}

Structure build_structure(const NetDefinition& definition, Workspace& workspace,
                          const HostLayerFactory& factory, const Structure* trained) {
  Structure structure;
  structure.net.name = definition.name;
  structure.net.seed = static_cast<uint32_t>(workspace.random());
  structure.force_backward = definition.force_backward;
  StructureBuilder builder(structure, workspace, factory, trained);
  for (const PlannedLayer& layer : layers_with_splits(definition)) {
    with_context(layer.definition.location, [&] { builder.add(layer, definition.state.phase()); });
  }
  builder.finish();
  mark_backward_needs(structure);
  return structure;
}

}  // namespace anygpu::caffe::interactive
