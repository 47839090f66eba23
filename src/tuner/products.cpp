#include "tuner/products.h"

#include <algorithm>

#include "codegen/gpu_target.h"
#include "compiler/fusion/materialization.h"
#include "compiler/fusion/products.h"
#include "device/dry_device.h"
#include "graph/primitives.h"

namespace anygpu::tuner {
namespace {

// Rebuilds an operand's chain of views on a new input. The views decide how the kernel reads
// memory.
Value detached(const Value& operand, const std::set<Value>& stored) {
  if (!is_plain_view(operand) || stored.contains(operand)) return input("operand", operand.type());
  return {operand.op(), {detached(operand.input(0), stored)}, operand.type()};
}

Value cut_out(const Value& product, const std::set<Value>& stored) {
  return product.with_inputs(
      {detached(product.input(0), stored), detached(product.input(1), stored)});
}

double work_of(const Product& product) {
  const ProductShape& shape = product.shape;
  return static_cast<double>(shape.batch * shape.rows * shape.columns) *
         static_cast<double>(shape.depth * product.count);
}

}  // namespace

std::vector<Product> find_products(
    const DeviceInfo& device,
    const std::function<void(const std::shared_ptr<Device>&)>& make_programs) {
  const codegen::GpuTarget target(device);
  std::vector<Product> products;
  const auto collect = [&](const Plan& plan, const std::vector<Address>& /*addresses*/) {
    const std::set<Value> stored = choose_materialized(plan.products, target);
    for (const Value& node : plan.products) {
      const ProductShape shape = product_shape(node);
      if (const auto known = std::ranges::find(products, shape, &Product::shape);
          known != products.end()) {
        ++known->count;
      } else {
        products.push_back({shape, cut_out(node, stored), node.origin()});
      }
    }
  };
  make_programs(open_dry_device(device, target, collect));
  std::ranges::stable_sort(products, std::greater(), work_of);
  return products;
}

}  // namespace anygpu::tuner
