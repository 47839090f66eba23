#include "backends/vulkan/vulkan_device.h"

#include "backends/vulkan/launch_sequence.h"
#include "codegen/generic_kernels.h"
#include "device/debugging.h"
#include "support/error.h"

namespace anygpu::vulkan {
namespace {

using codegen::GpuTarget;

Services services_for(PhysicalDevice physical) {
  const auto queue = std::make_shared<Queue>(std::make_shared<Context>(std::move(physical)));
  return {queue, std::make_shared<Allocator>(queue), std::make_shared<Transfers>(queue)};
}

class VulkanDevice final : public codegen::GpuDevice {
 public:
  VulkanDevice(PhysicalDevice physical, const DeviceInfo& info, GpuTarget::Override tilings)
      : info_(info),
        target_(info, std::move(tilings)),
        services_(services_for(std::move(physical))),
        library_(services_.queue->context(), info) {
    report_milestone("opened the device");
  }

  const DeviceInfo& info() const override { return info_; }
  const Target& target() const override { return target_; }
  const codegen::Dialect& dialect() const override { return codegen::glsl::dialect(); }

  std::shared_ptr<Buffer> allocate(int64_t bytes) override {
    check_allocation(info_, bytes, services_.allocator->bytes_in_use());
    return services_.allocator->allocate(bytes);
  }

  void write(const Address& to, std::span<const std::byte> bytes) override {
    services_.transfers->write(pointer_to(to), bytes);
  }

  void copy(const Address& from, const Address& to, int64_t bytes) override {
    if (bytes > 0) services_.queue->copy(pointer_to(from), pointer_to(to), bytes);
  }

  void read(const Address& from, std::span<std::byte> bytes) override {
    if (bytes.empty()) return finish();
    services_.transfers->read(pointer_to(from), bytes);
  }

  void finish() override { services_.queue->finish(); }

  std::unique_ptr<StagingBuffer> make_staging_buffer(int64_t bytes) override {
    return vulkan::make_staging_buffer(services_.queue, bytes);
  }

  void precompile(const std::vector<Launch>& launches) override {
    Pipelines unused;
    library_.build(launches, unused);
  }

  std::unique_ptr<Executable> load(const Plan& plan,
                                   const std::vector<Address>& addresses) override {
    return load_for(target_, plan, addresses, codegen::OnRefusal::simplify);
  }

  std::unique_ptr<Executable> load_for(const GpuTarget& target, const Plan& plan,
                                       const std::vector<Address>& addresses,
                                       codegen::OnRefusal on_refusal) override {
    Placement placement = placement_of(plan, addresses);
    const codegen::VariantGenerator generator(placement.places, dialect(), generic_kernels_,
                                              library_.source_files());
    codegen::LaunchVariants variants = generator.generate(plan, target);
    report_milestone(fmt::format("generated {} launches", variants.size()));
    const std::vector<Launch> spares =
        launches_for_other_sizes(plan, target, dialect(), generic_kernels_);
    Pipelines pipelines;
    const auto build = [&](const std::vector<Launch>& launches) {
      library_.build(concatenated(launches, spares), pipelines);
    };
    build_until_accepted(variants, build, [&](const auto& variant) -> codegen::LaunchVariants {
      const std::string refusal = refusal_of(variant.launch, pipelines);
      if (refusal.empty()) return {};
      if (variant.launch.callee || on_refusal == codegen::OnRefusal::fail) throw Error(refusal);
      return generator.simplified(variant, refusal);
    });
    return std::make_unique<LaunchSequence>(services_, plan, std::move(placement),
                                            std::move(variants), std::move(pipelines));
  }

 private:
  std::string refusal_of(const Launch& launch, const Pipelines& pipelines) const {
    if (!launch.callee) return pipelines.at(launch.name)->refusal;
    if (launch.callee->source.empty()) return {};
    return fmt::format("the kernel \"{}\" is OpenCL C, which {} cannot run. Use an OpenCL device",
                       launch.name, info_.id);
  }

  DeviceInfo info_;
  GpuTarget target_;
  Services services_;
  PipelineLibrary library_;
  codegen::GenericKernels generic_kernels_;
};

}  // namespace

std::shared_ptr<codegen::GpuDevice> open_device(PhysicalDevice physical, const DeviceInfo& info,
                                                GpuTarget::Override tilings) {
  return std::make_shared<VulkanDevice>(std::move(physical), info, std::move(tilings));
}

}  // namespace anygpu::vulkan
