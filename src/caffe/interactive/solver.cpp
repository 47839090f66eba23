#include "caffe/interactive/solver.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "caffe/run/log_lines.h"
#include "caffe/solver/snapshots.h"
#include "graph/operators.h"
#include "ops/arrays.h"
#include "support/error.h"
#include "support/vectors.h"
#include "support/warning.h"

namespace anygpu::caffe::interactive {
namespace {

void add_to(std::vector<Output>& sums, const std::vector<Output>& batch) {
  for (size_t i = 0; i < sums.size(); ++i) {
    std::vector<float>& values = sums[i].values;
    if (values.size() != batch[i].values.size()) {
      fail("the test net's output \"{}\" changes its size, so it has no mean", sums[i].name);
    }
    std::ranges::transform(values, batch[i].values, values.begin(), std::plus());
  }
}

// It is no error yet, because a program may make the folder before the first snapshot.
void warn_of_missing_folder(const proto::SolverParameter& options) {
  const auto folder = std::filesystem::path(options.snapshot_prefix()).parent_path();
  std::error_code ignored;
  if (options.snapshot() == 0 || folder.empty() || is_directory(folder, ignored)) return;
  warn(fmt::format("the folder \"{}\" must exist by the first snapshot", folder.string()));
}

}  // namespace

Solver::Solver(SolverDefinition definition, NetOptions net_options)
    : definition_(std::move(definition)),
      loss_(std::make_shared<SyncedArray>(SyncedArray::Role::saved)) {
  if (options().random_seed() >= 0) net_options.seed = options().random_seed();
  net_ = std::make_shared<Net>(definition_.train_net, net_options);
  for (const NetDefinition& test_net : definition_.test_nets) {
    net_options.seed = static_cast<int64_t>(net_->workspace().random() >> 1U);
    test_nets_.push_back(std::make_shared<Net>(test_net, net_options, net_.get()));
  }
  move_to(net_options.settings);
  warn_of_missing_folder(options());
  for (const std::filesystem::path& path : definition_.weights()) {
    log({"Finetuning from " + path.string()});
    net_->load(path);
    for (const auto& net : test_nets_) net->load(path);
  }
}

double Solver::rate() const {
  Progress progress = progress_;
  return learning_rate(options(), progress);
}

void Solver::set_iteration(int iteration) {
  if (iteration < 0) fail("the iteration must not be negative");
  progress_.iteration = iteration;
}

void Solver::move_to(const DeviceSettings& settings) {
  if (settings.precision == Precision::fp16) {
    fail("pycaffe's solvers do not scale the loss, which fp16 needs; use bf16, or `anygpu train`");
  }
  net_->move_to(settings);
  for (const auto& net : test_nets_) net->move_to(settings);
  if (settings == settings_) return;
  const caffe::Net& net = net_->uploaded();
  const auto state =
      optimizer_ ? std::optional(state_of(progress_, net, *optimizer_)) : std::nullopt;
  optimizer_.emplace(options(), net, net_->workspace());
  if (state) restore_optimizer(*state, net, *optimizer_);
  losses_.emplace(net_->workspace().arena, options().average_loss());
  net_->forget_graphs();
  settings_ = settings;
}

void Solver::step(int iterations, const SolverCallbacks& callbacks) {
  averaged_losses_ = 0;
  for (int done = 0; done < iterations; ++done) {
    if (callbacks.poll) callbacks.poll();
    if (is_due(options().test_interval()) && (iteration() > 0 || options().test_initialization())) {
      test(callbacks);
    }
    iterate(callbacks);
    if (is_due(options().snapshot())) snapshot();
  }
  refresh_views();
}

void Solver::solve(const SolverCallbacks& callbacks) {
  log({"Solving " + net_->structure().net.name, "Learning Rate Policy: " + options().lr_policy()});
  step(options().max_iter() - iteration(), callbacks);
  if (options().snapshot_after_train() && !is_due(options().snapshot())) snapshot();
  if (is_due(options().display())) {
    net_->forward(0, net_->layer_count() - 1);
    log({final_loss_line(iteration(), mean_loss(net_->loss()))});
  }
  if (is_due(options().test_interval())) test(callbacks);
  refresh_views();
  log({"Optimization Done."});
}

void Solver::apply_update() {
  rate_ = learning_rate(options(), progress_);
  run({{Action::Kind::update}});
  ++progress_.iteration;
  refresh_views();
}

void Solver::snapshot() {
  // Like Caffe, it saves weights that are not finite, and no position in the data.
  log({snapshot_line(SnapshotFile::weights, snapshot_path(options(), iteration(), ".caffemodel"))});
  if (!snapshots_) snapshots_.emplace(options(), false, std::filesystem::path());
  snapshots_->add(state_of(progress_, net_->uploaded(), *optimizer_), [&](const auto& path) {
    net_->save(path, optimizer_->last_steps());
    log({snapshot_line(SnapshotFile::solver_state,
                       snapshot_path(options(), iteration(), ".solverstate"))});
  });
  // A program may keep several solvers that have the same prefix.
  snapshots_->release();
}

void Solver::restore(const std::filesystem::path& state) {
  const Snapshot from = read_snapshot(state);
  with_context(fmt::format("cannot resume from \"{}\"", state.string()), [&] {
    restore_optimizer(from.state, net_->uploaded(), *optimizer_);
    if (!from.weights.empty()) net_->load(from.weights);
  });
  progress_ = {from.state.iter(), from.state.current_step()};
  reported_iteration_ = iteration();
  net_->restart_random_numbers(net_->structure().net.seed,
                               static_cast<uint32_t>(iteration()) * options().iter_size());
  snapshots_.emplace(options(), false, state);
}

void Solver::log(const std::vector<std::string>& lines) const {
  for (const std::string& line : lines) net_->workspace().note(line);
}

void Solver::refresh_views() const {
  net_->refresh_views();
  for (const auto& net : test_nets_) net->refresh_views();
}

// Unless something comes between them, the two passes and the update are one graph.
void Solver::iterate(const SolverCallbacks& callbacks) {
  const auto call = [&](const std::function<void()>& callback) {
    if (!callback) return;
    refresh_views();
    callback();
  };
  net_->zero_diffs();
  loss_->fill({}, 0);
  call(callbacks.on_start);

  const int last = net_->layer_count() - 1;
  Actions actions = concatenated(net_->forward_actions(0, last), net_->backward_actions(last, 0));
  if (options().display() > 0) actions.push_back({Action::Kind::add_loss});
  if (options().iter_size() > 1 || callbacks.on_gradients_ready) {
    for (int batch = 0; batch < options().iter_size(); ++batch) run(actions);
    actions.clear();
    call(callbacks.on_gradients_ready);
  }
  actions.push_back({Action::Kind::update});
  rate_ = learning_rate(options(), progress_);
  run(actions);
  ++averaged_losses_;
  if (is_due(options().display())) report_loss();
  ++progress_.iteration;
}

void Solver::run(const Actions& actions) {
  net_->run(actions, [&](Tracer& tracer, Action::Kind kind) {
    return kind == Action::Kind::update ? trace_update(tracer) : trace_loss(tracer);
  });
}

void Solver::trace_loss(Tracer& tracer) {
  Value sum = tracer.read_unless_zero(loss_);
  for (const auto& blob : net_->structure().blobs) {
    if (blob->loss_weight == 0) continue;
    const Value term = total(tracer.read(blob->data)) * blob->loss_weight;
    sum = sum ? sum + term : term;
  }
  if (sum) tracer.write(loss_, sum, true);
}

void Solver::trace_update(Tracer& tracer) {
  const caffe::Net& net = net_->located([&](const Array& data) { return tracer.tensor_of(data); });
  std::map<Value, Array> weights;
  std::vector<Array> diffs;
  Values gradients;
  for (const auto& parameter : net.parameters) {
    const Blob& blob = *net_->structure().parameters.at(parameter.get());
    const Value& value = parameter->tensor.value();
    if (!parameter->is_learned()) {
      tracer.write(blob.diff, zeros_like(value), true);
      continue;
    }
    const Value gradient = tracer.read_unless_zero(blob.diff);
    gradients.push_back(gradient ? gradient : zeros_like(value));
    diffs.push_back(blob.diff);
    weights[value] = blob.data;
  }

  Values steps;
  Work work = optimizer_->update(gradients, &steps);
  for (size_t i = 0; i < diffs.size(); ++i) tracer.write(diffs[i], steps[i], true);
  std::erase_if(work.assignments, [&](const Assignment& assignment) {
    const auto data = weights.find(assignment.tensor.value());
    if (data != weights.end()) tracer.write(data->second, assignment.value, true);
    return data != weights.end();
  });
  tracer.add(work,
             [this](BoundGraph& graph) { optimizer_->stage_rate(graph, rate_, iteration()); });

  if (options().display() == 0) return;
  const Value sum = tracer.read_unless_zero(loss_);
  Work recording;
  losses_->add_to(recording, sum ? sum * (1.0 / options().iter_size()) : full({}, 0));
  tracer.add(recording, [this](BoundGraph& graph) { losses_->advance(graph); });
}

float Solver::mean_loss(std::optional<float> newest) const {
  std::vector<float> losses = losses_->recent();
  if (newest) losses.push_back(*newest);
  const int count = std::min(averaged_losses_ + (newest ? 1 : 0), options().average_loss());
  return static_cast<float>(std::accumulate(losses.end() - count, losses.end(), 0.0) / count);
}

void Solver::report_loss() {
  const LossReport report = {iteration(), mean_loss(), static_cast<float>(rate_), net_->outputs()};
  const int iterations = iteration() - std::exchange(reported_iteration_, iteration());
  const Clock::time_point then = std::exchange(reported_time_, Clock::now());
  log(loss_lines(report, iterations, std::chrono::duration<double>(reported_time_ - then).count()));
}

void Solver::test(const SolverCallbacks& callbacks) {
  for (int index = 0; index < std::ssize(test_nets_); ++index) {
    Net& net = *test_nets_[index];
    const int batches = options().test_iter(index);
    if (batches == 0) continue;
    log({test_start_line(iteration(), index)});
    net.share_with(*net_);
    TestReport report = {iteration(), index, {}, {}};
    float loss = 0;
    for (int batch = 0; batch < batches; ++batch) {
      if (callbacks.poll) callbacks.poll();
      net.run(net.forward_actions(0, net.layer_count() - 1));
      if (options().test_compute_loss()) loss += net.loss();
      if (batch == 0) {
        report.outputs = net.outputs();
      } else {
        add_to(report.outputs, net.outputs());
      }
    }
    for (Output& output : report.outputs) {
      for (float& value : output.values) value /= static_cast<float>(batches);
    }
    if (options().test_compute_loss()) report.loss = loss / static_cast<float>(batches);
    log(test_lines(report));
  }
}

}  // namespace anygpu::caffe::interactive
