#include "caffe/net/parameter_pool.h"

#include <algorithm>

#include "caffe/io/blobs.h"
#include "caffe/net/fillers.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

bool contradict(const proto::ParamSpec& a, const proto::ParamSpec& b) {
  return (a.has_lr_mult() && b.has_lr_mult() && a.lr_mult() != b.lr_mult()) ||
         (a.has_decay_mult() && b.has_decay_mult() && a.decay_mult() != b.decay_mult());
}

}  // namespace

Parameter& ParameterPool::take(const Shape& shape, const Layout& layout,
                               const proto::FillerParameter& filler) {
  const auto& specs = layer().options->param();
  proto::ParamSpec spec = next_index() < specs.size() ? specs[next_index()] : proto::ParamSpec();

  std::shared_ptr<Parameter> parameter = from_trained_net(shape);
  if (!parameter) parameter = from_earlier_layer(shape, spec);
  if (!parameter) parameter = create(shape, layout, filler);

  if (!spec.name().empty()) {
    Named& named = named_.try_emplace(spec.name(), Named{parameter, spec}).first->second;
    named.spec.MergeFrom(spec);
    spec = named.spec;
  }
  // Only the training net sets the multipliers.
  if (trained_ == nullptr) {
    parameter->lr_mult = spec.lr_mult();
    parameter->decay_mult = spec.decay_mult();
  }
  if (std::ranges::count(net_.parameters, parameter) == 0) net_.parameters.push_back(parameter);
  net_.layers.back().blobs.push_back({parameter, shape});
  return *parameter;
}

void ParameterPool::check_all_used() const {
  const proto::LayerParameter& options = *layer().options;
  const int described = std::max(options.param_size(), options.blobs_size());
  if (described > next_index()) {
    fail("it describes {} parameter blobs with `param` or `blobs`, but has {}", described,
         next_index());
  }
}

std::shared_ptr<Parameter> ParameterPool::from_trained_net(const Shape& shape) const {
  if (trained_ == nullptr) return nullptr;
  // Where layers have the same name, the nth one here pairs with the nth one there.
  auto occurrence = std::ranges::count(net_.layers, layer().name, &NetLayer::name);
  const auto source = std::ranges::find_if(trained_->layers, [&](const NetLayer& other) {
    return other.name == layer().name && --occurrence == 0;
  });
  if (source == trained_->layers.end()) return nullptr;
  if (next_index() >= std::ssize(source->blobs) || source->blobs[next_index()].shape != shape) {
    fail("it needs a blob of shape {}, which the layer of the same name in the training net lacks",
         to_string(shape));
  }
  return source->blobs[next_index()].parameter;
}

std::shared_ptr<Parameter> ParameterPool::from_earlier_layer(const Shape& shape,
                                                             const proto::ParamSpec& spec) {
  const auto found = named_.find(spec.name());
  if (found == named_.end()) return nullptr;
  const Shape& first = found->second.parameter->shape;
  const bool is_permissive = spec.share_mode() == proto::ParamSpec::PERMISSIVE;
  if (is_permissive ? element_count(first) != element_count(shape) : first != shape) {
    fail("the shared parameter \"{}\" has the shape {}, and this layer needs {}", spec.name(),
         to_string(first), to_string(shape));
  }
  if (contradict(found->second.spec, spec)) {
    fail("the shared parameter \"{}\" has another lr_mult or decay_mult in an earlier layer",
         spec.name());
  }
  return found->second.parameter;
}

std::shared_ptr<Parameter> ParameterPool::create(const Shape& shape, const Layout& layout,
                                                 const proto::FillerParameter& filler) {
  const std::string name = fmt::format("{}[{}]", layer().name, next_index());
  const Tensor tensor = workspace_.arena.allocate(name, {checked_shape(layout.stored)});
  auto parameter = std::make_shared<Parameter>(Parameter{shape, layout, tensor});
  if (workspace_.dry_run) return parameter;
  const auto& given = layer().options->blobs();
  parameter->write(next_index() < given.size() ? values_of(given[next_index()], shape)
                                               : fill(filler, shape, workspace_.random));
  return parameter;
}

}  // namespace anygpu::caffe
