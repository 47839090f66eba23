#include "caffe/layers/layer.h"

#include <algorithm>

#include "caffe/net/fillers.h"
#include "caffe/net/parameter_pool.h"
#include "support/error.h"

namespace anygpu::caffe {

std::string Layer::describe_bottom(int index) const {
  return fmt::format("\"{}\" {}", options().bottom(index), to_string(bottom(index).shape()));
}

const Value& Layer::images() const {
  if (bottom().rank() != 4) {
    fail("its input {} must have four axes: batch, channels, height and width", describe_bottom());
  }
  return bottom();
}

Parameter& Layer::next_parameter(const Shape& shape, const Layout& layout,
                                 const proto::FillerParameter& filler) {
  if (parameters_ != nullptr) return parameters_->take(shape, layout, filler);
  const size_t index = parameters_taken_++;
  const LayerBlob& blob = own().blobs.at(index);
  if (blob.shape != shape) {
    fail("its parameter {} has the shape {}, and its inputs now need {}", index,
         to_string(blob.shape), to_string(shape));
  }
  return *blob.parameter;
}

Value Layer::parameter(const Shape& shape, const proto::FillerParameter& filler,
                       const std::optional<Layout>& layout) {
  const Layout wanted = layout.value_or(Layout::plain(shape));
  const Parameter& taken = next_parameter(shape, wanted, filler);
  return taken.layout.convert(taken.tensor.value(), wanted);
}

Value Layer::statistic(const Shape& shape) {
  Parameter& taken = next_parameter(shape, Layout::plain(shape), constant_filler(0));
  taken.lr_mult = 0;
  taken.is_statistic = true;
  // An earlier layer that shares it may have changed it in this same pass.
  const auto changed = net_.statistics.find(taken.tensor.value());
  const Value now = changed == net_.statistics.end() ? taken.tensor.value() : changed->second.value;
  return reshape(now, shape);
}

void Layer::update_statistic(int blob, const Value& value) {
  update_state(own().blobs[blob].parameter->tensor, value);
}

Tensor Layer::state(const Shape& shape) {
  if (parameters_ != nullptr) {
    net_.states.push_back(workspace_.arena.allocate(options().name(), {shape}));
    own().states.push_back(net_.states.back());
  }
  Tensor& state = own().states.at(states_taken_++);
  if (state.type().shape != shape) state = Tensor(nullptr, {}, options().name(), {shape});
  return state;
}

void Layer::update_state(const Tensor& state, const Value& value) {
  net_.statistics[state.value()] = {state, reshape(value, state.type().shape)};
}

int64_t Layer::batch_size(int64_t wanted) {
  std::optional<DryRun>& dry_run = workspace_.dry_run;
  if (!dry_run) return wanted;
  dry_run->largest_batch = std::max(dry_run->largest_batch, wanted);
  return std::min(wanted, dry_run->batch_limit);
}

Value Layer::input(const std::string& name, const Shape& shape) {
  return (net_.inputs[name] = workspace_.arena.allocate(name, {shape})).value();
}

Value Layer::constant(const Shape& shape, const std::vector<float>& values) {
  if (parameters_ != nullptr) {
    net_.constants.push_back(workspace_.arena.allocate(options().name(), {shape}));
    own().constants.emplace_back(net_.constants.back()).write(values);
  }
  return own().constants.at(constants_taken_++).value();
}

const Feeder& Layer::feed_from(std::unique_ptr<BatchSource> source) {
  return *net_.feeders.emplace_back(std::make_shared<Feeder>(std::move(source), location()));
}

RandomKey Layer::random_key() {
  if (!net_.random_key) {
    const TensorType word = {{}, DType::uint32};
    net_.random_key = RandomKey{anygpu::input("seed", word), anygpu::input("pass", word)};
  }
  return net_.random_key->derive(index_ + 1);
}

Value Layer::checked_labels(const Value& labels, int64_t classes, std::optional<int> ignored) {
  // propagate_down: false wraps a bottom.
  const Value& source = labels.is<op::CustomGradient>() ? labels.input(0) : labels;
  const LabelRule rule{classes, ignored, location()};
  const bool is_on_host =
      source.is<op::Fill>() || std::ranges::any_of(net_.feeders, [&](const auto& feeder) {
        return feeder->checks_labels_in(source);
      });
  std::erase_if(net_.label_rules, [&](const auto& earlier) {
    return earlier.first == source && earlier.second == rule;
  });
  // Only a feeder's labels outlast a later build.
  if (is_on_host || parameters_ != nullptr) net_.label_rules.emplace(source, rule);
  return cast(is_on_host ? labels : rule.checked(labels), DType::int32);
}

}  // namespace anygpu::caffe
