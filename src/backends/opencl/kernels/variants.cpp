#include "backends/opencl/kernels/variants.h"

#include "backends/opencl/kernels/programs.h"
#include "backends/opencl/kernels/user_source.h"
#include "codegen/opencl_c/dialect.h"
#include "device/debugging.h"
#include "support/error.h"

namespace anygpu::opencl {
namespace {

using codegen::LaunchVariant;
using codegen::LaunchVariants;

class Builder : public std::enable_shared_from_this<Builder> {
 public:
  Builder(std::shared_ptr<KernelLibrary> library, std::vector<Place> places,
          codegen::OnRefusal on_refusal)
      : library_(std::move(library)),
        generator_(std::move(places), codegen::opencl_c::dialect(), library_->generic_kernels(),
                   source_files()),
        may_simplify_(on_refusal == codegen::OnRefusal::simplify) {}

  LaunchVariants generate(const Plan& plan, const GpuTarget& target) const {
    LaunchVariants variants = generator_.generate(plan, target);
    for (LaunchVariant& variant : variants) {
      Launch& launch = variant.launch;
      if (launch.callee && !launch.callee->source.empty()) {
        std::tie(launch.name, launch.source) = launchable_source(*launch.callee);
      }
    }
    return variants;
  }

  std::vector<ReadyLaunch> build(LaunchVariants variants, const std::vector<Launch>& spares = {}) {
    const auto turn = library_->take_turn();
    build_until_accepted(
        variants, [&](const auto& launches) { library_->build(concatenated(launches, spares)); },
        [&](const LaunchVariant& variant) { return replacements_for(variant); });
    std::vector<ReadyLaunch> launches;
    for (LaunchVariant& variant : variants) launches.push_back(ready(std::move(variant)));
    return launches;
  }

 private:
  // Empty if the driver accepts the variant.
  LaunchVariants replacements_for(const LaunchVariant& variant) const {
    if (variant.launch.callee) return {};
    int64_t limit = 0;
    try {
      limit = group_limit_of(library_->queue(), library_->kernel_for(variant.launch).get());
    } catch (const Error& error) {
      if (!may_simplify_) throw;
      return generator_.simplified(variant, error.what());
    }
    if (limit >= variant.launch.group_size) return {};
    if (!may_simplify_) {
      fail("the driver does not allow it {} work-items in a group", variant.launch.group_size);
    }
    if (limit == 0) return generator_.simplified(variant, "it allows no work-items in a group");
    return generator_.generate(variant.kernels, variant.target.limited_to(static_cast<int>(limit)));
  }

  ReadyLaunch ready_call(const Launch& launch) const {
    if (launch.source.empty()) return {launch, nullptr};
    try {
      return {launch, library_->kernel_for(launch)};
    } catch (const Error& error) {
      throw Error(explain_refusal(*launch.callee, error.what()));
    }
  }

  ReadyLaunch ready(LaunchVariant variant) {
    if (variant.launch.callee) return ready_call(variant.launch);
    ReadyLaunch result{variant.launch, library_->kernel_for(variant.launch)};
    if (!may_simplify_) return result;
    result.replace = [self = shared_from_this(),
                      old = std::move(variant)](const std::string& reason) {
      return self->build(
          self->generator_.simplified(old, reason + self->library_->log_for(old.launch)));
    };
    return result;
  }

  std::shared_ptr<KernelLibrary> library_;
  codegen::VariantGenerator generator_;
  bool may_simplify_;
};

}  // namespace

std::vector<ReadyLaunch> build_launches(const std::shared_ptr<KernelLibrary>& library,
                                        const Plan& plan, std::vector<Place> places,
                                        const GpuTarget& target, codegen::OnRefusal on_refusal) {
  const auto builder = std::make_shared<Builder>(library, std::move(places), on_refusal);
  LaunchVariants variants = builder->generate(plan, target);
  report_milestone(fmt::format("generated {} launches", variants.size()));
  return builder->build(std::move(variants),
                        launches_for_other_sizes(plan, target, codegen::opencl_c::dialect(),
                                                 library->generic_kernels()));
}

}  // namespace anygpu::opencl
