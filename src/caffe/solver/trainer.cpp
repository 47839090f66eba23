#include "caffe/solver/trainer.h"

#include <algorithm>

#include "distributed/exchanges.h"
#include "graph/operators.h"

namespace anygpu::caffe {
namespace {

void broadcast_weights(Work& update, const Net& net, distributed::Exchanges& exchanges) {
  std::set<Value> weights;
  for (const auto& parameter : net.parameters) weights.insert(parameter->tensor.value());
  Values own;
  for (const auto& [tensor, value] : update.assignments) {
    if (weights.contains(tensor.value())) own.push_back(value);
  }
  const Values leaders = exchanges.broadcast(own);
  auto next = leaders.begin();
  for (auto& [tensor, value] : update.assignments) {
    if (weights.contains(tensor.value())) value = *next++;
  }
}

}  // namespace

Trainer::Trainer(const proto::SolverParameter& options, Net& net, Workspace& workspace,
                 bool has_mixed_devices)
    : options_(options),
      net_(net),
      has_mixed_devices_(has_mixed_devices),
      optimizer_(options, net, workspace),
      losses_(workspace.arena, std::min<int64_t>(options.average_loss(), options.max_iter() + 1LL)),
      outputs_(workspace.arena, Recorder::Keep::latest) {
  const std::vector<Value> gradients = optimizer_.gradients_of(net.loss);
  Work work =
      options.iter_size() == 1 ? update(gradients, net.loss) : accumulate(gradients, workspace);

  if (options.display() > 0) outputs_.record(net.outputs);
  for (const Assignment& output : outputs_.assignments()) work.assignments.push_back(output);
  pass_ = std::make_unique<Pass>(net, workspace, work);
}

void Trainer::step(double rate, int iteration) {
  BoundGraph& updating = separate_update_ ? *separate_update_ : pass_->graph();
  optimizer_.stage_rate(updating, rate, iteration);
  losses_.advance(updating);
  for (int batch = 0; batch < options_.iter_size(); ++batch) pass_->run();
  if (separate_update_) separate_update_->run();
}

void Trainer::release_graphs() {
  pass_.reset();
  separate_update_.reset();
}

std::vector<Output> Trainer::outputs() const {
  return options_.display() > 0 ? outputs_.read(net_.outputs) : std::vector<Output>();
}

// With replicas, it uses the means of their gradients, losses and statistics.
Work Trainer::update(const std::vector<Value>& gradients, const Value& loss) const {
  if (net_.shard.count == 1) return own_update(gradients, loss);
  const std::vector<Assignment> statistics = learned_statistics();
  Values shared = gradients;
  for (const Assignment& statistic : statistics) shared.push_back(statistic.value);
  shared.push_back(loss);
  distributed::Exchanges exchanges(net_.shard.count);
  const Values means = exchanges.mean(shared);
  auto next = means.begin() + std::ssize(gradients);
  Work work = own_update({means.begin(), next}, means.back());
  if (has_mixed_devices_) broadcast_weights(work, net_, exchanges);
  for (const Assignment& statistic : statistics)
    work.assignments.push_back({statistic.tensor, *next++});
  return work;
}

// Returns the statistics as they are at the time of the update. Recurrent states are left out,
// because each replica has its own.
std::vector<Assignment> Trainer::learned_statistics() const {
  std::vector<Assignment> statistics;
  for (const auto& parameter : net_.parameters) {
    const Tensor& tensor = parameter->tensor;
    const auto changed = net_.statistics.find(tensor.value());
    if (changed == net_.statistics.end()) continue;
    statistics.push_back(
        {tensor, options_.iter_size() == 1 ? changed->second.value : tensor.value()});
  }
  return statistics;
}

Work Trainer::own_update(const std::vector<Value>& gradients, const Value& loss) const {
  Work work = optimizer_.update(gradients);
  losses_.add_to(work, loss);
  return work;
}

// Returns the work that adds to the sums, and makes the graph that uses and clears them.
Work Trainer::accumulate(std::vector<Value> gradients, Workspace& workspace) {
  Work adding;
  if (const auto& scaler = optimizer_.loss_scaler()) adding.reads = {scaler->factor_tensor()};
  std::vector<Assignment> clearing;
  const auto sum_of = [&](const Value& term) {
    const Tensor sum = workspace.arena.allocate("sum", term.type());
    adding.assignments.push_back({sum, sum.value() + term});
    clearing.push_back({sum, zeros_like(term)});
    return sum.value();
  };
  std::ranges::transform(gradients, gradients.begin(), sum_of);
  Work applying = update(gradients, sum_of(net_.loss) * (1.0 / options_.iter_size()));
  applying.assignments.insert(applying.assignments.end(), clearing.begin(), clearing.end());
  separate_update_ =
      std::make_unique<BoundGraph>(workspace.compile(applying.assignments, {}, applying.feeds));
  return adding;
}

}  // namespace anygpu::caffe
