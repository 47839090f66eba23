#include "backends/opencl/kernels/variants.h"

#include <list>

#include "backends/opencl/kernels/programs.h"
#include "backends/opencl/kernels/user_source.h"
#include "codegen/opencl_c/dialect.h"
#include "device/debugging.h"
#include "support/error.h"
#include "support/warning.h"

namespace anygpu::opencl {
namespace {

// A launch, and what it takes to make it again.
struct Variant {
  Launch launch;
  Stage kernels;
  GpuTarget target;
};

void warn_once(const Launch& launch, const std::string& reason) {
  static std::once_flag once;
  std::call_once(once, [&] {
    warn(fmt::format("using simpler and slower kernels, because the driver refuses {}: {}",
                     describe_failed(launch), reason));
  });
}

class Builder : public std::enable_shared_from_this<Builder> {
 public:
  Builder(std::shared_ptr<KernelLibrary> library, std::vector<Place> places,
          codegen::OnRefusal on_refusal)
      : library_(std::move(library)),
        places_(std::move(places)),
        may_simplify_(on_refusal == codegen::OnRefusal::simplify) {}

  std::list<Variant> generate(const Plan& plan, const GpuTarget& target) const {
    Stage all;
    for (const Stage& stage : plan.stages) all.insert(all.end(), stage.begin(), stage.end());
    std::list<Variant> variants;
    auto next = std::make_move_iterator(all.begin());
    for (Launch& launch : generate_launches(plan, places_, target, codegen::opencl_c::dialect(),
                                            &library_->generic_kernels())) {
      if (launch.callee && !launch.callee->source.empty()) {
        std::tie(launch.name, launch.source) = launchable_source(*launch.callee);
      }
      Stage kernels(next, next + launch.kernel_count);
      next += launch.kernel_count;
      variants.push_back({std::move(launch), std::move(kernels), target});
    }
    return variants;
  }

  std::list<Variant> generate(const Stage& stage, const GpuTarget& target) const {
    return generate(Plan{{}, {}, {stage}}, target);
  }

  // Goes in rounds, because the library builds faster when it gets many kernels at once.
  std::vector<ReadyLaunch> build(std::list<Variant> variants,
                                 const std::vector<Launch>& spares = {}) {
    const auto turn = library_->take_turn();
    for (bool accepted = false; !accepted;) {
      library_->build(concatenated(map_to_vector(variants, &Variant::launch), spares));
      accepted = true;
      for (auto variant = variants.begin(); variant != variants.end();) {
        std::list<Variant> others = replacements_for(*variant);
        accepted = accepted && others.empty();
        const auto next = others.empty() ? std::next(variant) : variants.erase(variant);
        variants.splice(next, others);
        variant = next;
      }
    }
    std::vector<ReadyLaunch> launches;
    for (Variant& variant : variants) launches.push_back(ready(std::move(variant)));
    return launches;
  }

 private:
  // Empty if the driver accepts the variant.
  std::list<Variant> replacements_for(const Variant& variant) const {
    if (variant.launch.callee) return {};
    int64_t limit = 0;
    try {
      limit = group_limit_of(library_->queue(), library_->kernel_for(variant.launch).get());
    } catch (const Error& error) {
      if (!may_simplify_) throw;
      return simplified(variant, error.what());
    }
    if (limit >= variant.launch.group_size) return {};
    if (!may_simplify_) {
      fail("the driver does not allow it {} work-items in a group", variant.launch.group_size);
    }
    if (limit == 0) return simplified(variant, "it allows no work-items in a group");
    return generate(variant.kernels, variant.target.limited_to(static_cast<int>(limit)));
  }

  // Kernels that shared a launch first try alone, so that only the culprit gets slower.
  std::list<Variant> simplified(const Variant& variant, const std::string& reason) const {
    const std::optional<GpuTarget> target =
        variant.kernels.size() > 1 ? variant.target : variant.target.simpler();
    if (!target) {
      fail(
          "the driver refuses even the simplest form of {}: {}\n"
          "Choose another device or driver, and please report this with that file",
          describe_failed(variant.launch), reason);
    }
    warn_once(variant.launch, reason);
    std::list<Variant> variants;
    for (const Kernel& kernel : variant.kernels) {
      variants.splice(variants.end(), generate(Stage{kernel}, *target));
    }
    return variants;
  }

  ReadyLaunch ready_call(const Launch& launch) const {
    if (launch.source.empty()) return {launch, nullptr};
    try {
      return {launch, library_->kernel_for(launch)};
    } catch (const Error& error) {
      throw Error(explain_refusal(*launch.callee, error.what()));
    }
  }

  ReadyLaunch ready(Variant variant) {
    if (variant.launch.callee) return ready_call(variant.launch);
    ReadyLaunch result{variant.launch, library_->kernel_for(variant.launch)};
    if (!may_simplify_) return result;
    result.replace = [self = shared_from_this(),
                      old = std::move(variant)](const std::string& reason) {
      return self->build(self->simplified(old, reason + self->library_->log_for(old.launch)));
    };
    return result;
  }

  std::shared_ptr<KernelLibrary> library_;
  std::vector<Place> places_;
  bool may_simplify_;
};

}  // namespace

std::vector<ReadyLaunch> build_launches(const std::shared_ptr<KernelLibrary>& library,
                                        const Plan& plan, std::vector<Place> places,
                                        const GpuTarget& target, codegen::OnRefusal on_refusal) {
  const auto builder = std::make_shared<Builder>(library, std::move(places), on_refusal);
  std::list<Variant> variants = builder->generate(plan, target);
  report_milestone(fmt::format("generated {} launches", variants.size()));
  return builder->build(std::move(variants),
                        launches_for_other_sizes(plan, target, codegen::opencl_c::dialect(),
                                                 library->generic_kernels()));
}

}  // namespace anygpu::opencl
