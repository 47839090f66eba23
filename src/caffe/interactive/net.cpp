#include "caffe/interactive/net.h"

#include <numeric>
#include <utility>

#include "caffe/interactive/layer_tracer.h"
#include "support/error.h"

namespace anygpu::caffe::interactive {
namespace {

std::unique_ptr<Workspace> make_workspace(const DeviceSettings& settings, int64_t seed,
                                          std::function<void(const std::string&)> log) {
  auto workspace = std::make_unique<Workspace>(settings.device, seed);
  workspace->precision = settings.precision;
  workspace->on_note = std::move(log);
  return workspace;
}

std::vector<float> values_in(const Blob& blob) {
  const SyncedArray::HostValues values = blob.data->host();
  return {values->begin(), values->begin() + element_count(blob.shape())};
}

bool is_layers(const Action& action) {
  return action.kind == Action::Kind::forward || action.kind == Action::Kind::backward;
}

}  // namespace

Net::Net(const NetDefinition& definition, const NetOptions& options, const Net* trained)
    : workspace_(make_workspace(options.settings, options.seed, options.log)),
      structure_(build_structure(definition, *workspace_, options.make_host_layer,
                                 trained != nullptr ? &trained->structure_ : nullptr)),
      executor_(*workspace_) {}

void Net::move_to(const DeviceSettings& settings) {
  if (settings == DeviceSettings{workspace_->device, workspace_->precision}) return;
  auto workspace = make_workspace(settings, workspace_->seed, workspace_->on_note);
  for (Tensor& constant : structure_.net.constants) {
    const Tensor place = workspace->arena.allocate("constant", constant.type());
    place.write(constant.read());
    constant = constant.relocated(settings.device, place.address());
  }
  executor_.emplace(*workspace);
  workspace_ = std::move(workspace);
}

void Net::restart_random_numbers(uint32_t seed, uint32_t passes) {
  structure_.net.seed = seed;
  for (Node& node : structure_.nodes) node.passes = passes;
}

void Net::forward(int first, int last) {
  check_range(first, last);
  run(forward_actions(first, last));
  refresh_views();
}

void Net::backward(int first, int last) {
  check_range(last, first);
  run(backward_actions(first, last));
  refresh_views();
}

void Net::reshape() {
  for (int index = 0; index < layer_count(); ++index) structure_.reshape(index, *workspace_);
}

void Net::clear_parameter_diffs() {
  zero_diffs();
  refresh_views();
}

Actions Net::forward_actions(int first, int last) const {
  Actions actions;
  for (int index = first; index <= last; ++index) actions.push_back({Action::Kind::forward, index});
  return actions;
}

Actions Net::backward_actions(int first, int last) const {
  Actions actions;
  for (int index = first; index >= last; --index)
    actions.push_back({Action::Kind::backward, index});
  return actions;
}

// Each stretch of actions that the host does not interrupt is one graph.
void Net::run(const Actions& actions, const ActionTracer& trace_other) {
  Actions waiting;
  const auto flush = [&] { run_on_device(std::exchange(waiting, {}), trace_other); };
  const auto tell = [&](const Action& action, bool is_done) {
    if (!hook_) return;
    flush();
    refresh_views();
    hook_(action, is_done);
  };
  for (const Action& action : actions) {
    if (!is_layers(action)) {
      waiting.push_back(action);
      continue;
    }
    tell(action, false);
    Node& node = structure_.nodes[action.layer];
    const bool is_forward = action.kind == Action::Kind::forward;
    if (is_forward) ++node.passes;
    if (is_forward ? node.host || node.selected_rows : node.host && node.needs_backward) {
      flush();
      with_context(structure_.net.layers[action.layer].location, [&] { run_on_host(action); });
    }
    if (node.runs_on_device(is_forward)) waiting.push_back(action);
    tell(action, true);
  }
  flush();
}

void Net::zero_diffs() {
  for (const auto& [parameter, blob] : structure_.parameters) blob->diff->fill(blob->shape(), 0);
}

void Net::refresh_views() const {
  for (const auto& blob : structure_.blobs) blob->refresh_views();
  for (const auto& [parameter, blob] : structure_.parameters) blob->refresh_views();
}

std::vector<Output> Net::outputs() const {
  std::vector<Output> outputs;
  for (const int id : structure_.outputs) {
    const Blob& blob = *structure_.blobs[id];
    outputs.push_back({structure_.blob_names[id], values_in(blob), blob.loss_weight});
  }
  return outputs;
}

float Net::loss() const {
  double loss = 0;
  for (const auto& blob : structure_.blobs) {
    if (blob->loss_weight == 0) continue;
    const std::vector<float> values = values_in(*blob);
    loss += blob->loss_weight * std::accumulate(values.begin(), values.end(), 0.0);
  }
  return static_cast<float>(loss);
}

void Net::check_range(int first, int last) const {
  if (first >= 0 && last < layer_count()) return;
  fail("the net has the layers 0 to {}, not {} to {}", layer_count() - 1, first, last);
}

void Net::run_on_device(const Actions& actions, const ActionTracer& trace_other) {
  if (actions.empty()) return;
  executor_->run(actions, [&](Tracer& tracer) {
    LayerTracer layers(structure_, *workspace_, tracer, actions);
    for (const Action& action : actions) {
      if (action.kind == Action::Kind::forward) {
        layers.forward(action.layer);
      } else if (action.kind == Action::Kind::backward) {
        layers.backward(action.layer);
      } else {
        trace_other(tracer, action.kind);
      }
    }
  });
}

void Net::run_on_host(const Action& action) {
  const Node& node = structure_.nodes[action.layer];
  if (node.selected_rows) return list_selected_rows(node.bottoms, *node.selected_rows, false);
  for (const Blobs* blobs : {&node.bottoms, &node.tops, &node.parameters}) {
    for (const auto& blob : *blobs) blob->refresh_views();
  }
  if (action.kind == Action::Kind::backward) return node.host->backward(node.propagates);
  node.host->reshape();
  node.host->forward();
}

}  // namespace anygpu::caffe::interactive
