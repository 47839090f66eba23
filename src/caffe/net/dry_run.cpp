#include "caffe/net/dry_run.h"

#include "compiler/ir/target.h"
#include "device/dry_device.h"

namespace anygpu::caffe {
namespace {

struct Boundless final : Target {
  int64_t max_buffer_bytes() const override { return INT64_MAX; }
  int64_t splits(const ProductShape& /*shape*/) const override { return 1; }
  int64_t splits(const ReduceShape& /*shape*/) const override { return 1; }
};

}  // namespace

Net build_dry_net(const NetDefinition& definition) {
  static const Boundless kTarget;
  DeviceInfo device;
  device.memory_bytes = device.max_buffer_bytes = kTarget.max_buffer_bytes();
  Workspace workspace(open_dry_device(device, kTarget, [](auto&, auto&) {}), 0);
  workspace.dry_run.emplace();
  return build_net(definition, workspace);
}

LayerDefinition input_definition(const std::string& blob, const Shape& shape,
                                 std::string location) {
  proto::LayerParameter layer;
  layer.set_name(blob);
  layer.set_type("Input");
  layer.add_top(blob);
  layer.mutable_input_param()->add_shape()->mutable_dim()->Add(shape.begin(), shape.end());
  return {layer, std::move(location)};
}

}  // namespace anygpu::caffe
