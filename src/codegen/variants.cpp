#include "codegen/variants.h"

#include <mutex>

#include "device/debugging.h"
#include "device/disk_cache.h"
#include "os/files.h"
#include "os/process.h"
#include "support/error.h"
#include "support/text.h"
#include "support/warning.h"

namespace anygpu::codegen {
namespace {

std::filesystem::path save_source(const SourceFiles& files, const std::filesystem::path& folder,
                                  const Launch& launch) {
  std::filesystem::path path = folder / (launch.name + files.extension);
  os::create_private_directory(folder);
  os::write_file_atomically(path, files.prelude + launch.source);
  return path;
}

std::string where_source_is_saved(const SourceFiles& files, const Launch& launch) {
  const std::filesystem::path folder = cache_folder("failed");
  try {
    if (!folder.empty()) return "its source is in " + save_source(files, folder, launch).string();
  } catch (const Error& error) {
    return fmt::format("its source was not saved: {}", error.what());
  }
  return "set ANYGPU_DUMP_DIR to get its source";
}

}  // namespace

void SourceFiles::show(const Launch& launch) const {
  if (const auto folder = os::environment("ANYGPU_DUMP_DIR")) save_source(*this, *folder, launch);
  if (is_debugged(Debug::kernels))
    fmt::print(stderr, "// {}\n{}\n", describe(launch), launch.source);
}

std::string SourceFiles::describe_failed(const Launch& launch) const {
  return fmt::format("{} ({})", describe(launch), where_source_is_saved(*this, launch));
}

std::string describe(const Launch& launch) {
  if (launch.origins.empty()) return "kernel " + launch.name;
  return fmt::format("kernel {} of {}", launch.name, join(launch.origins, ", "));
}

LaunchVariants VariantGenerator::generate(const Plan& plan, const GpuTarget& target) const {
  Stage all;
  for (const Stage& stage : plan.stages) all.insert(all.end(), stage.begin(), stage.end());
  LaunchVariants variants;
  auto next = std::make_move_iterator(all.begin());
  for (Launch& launch : generate_launches(plan, places_, target, dialect_, &generic_)) {
    Stage kernels(next, next + launch.kernel_count);
    next += launch.kernel_count;
    variants.push_back({std::move(launch), std::move(kernels), target});
  }
  return variants;
}

LaunchVariants VariantGenerator::generate(const Stage& stage, const GpuTarget& target) const {
  return generate(Plan{{}, {}, {stage}}, target);
}

// Kernels that shared a launch first try alone, so that only the culprit gets slower.
LaunchVariants VariantGenerator::simplified(const LaunchVariant& variant,
                                            const std::string& reason) const {
  const std::optional<GpuTarget> target =
      variant.kernels.size() > 1 ? variant.target : variant.target.simpler();
  if (!target) {
    fail(
        "the driver refuses even the simplest form of {}: {}\n"
        "Choose another device or driver, and please report this with that file",
        files_.describe_failed(variant.launch), reason);
  }
  static std::once_flag once;
  std::call_once(once, [&] {
    warn(fmt::format("using simpler and slower kernels, because the driver refuses {}: {}",
                     files_.describe_failed(variant.launch), reason));
  });
  LaunchVariants variants;
  for (const Kernel& kernel : variant.kernels) {
    variants.splice(variants.end(), generate(Stage{kernel}, *target));
  }
  return variants;
}

void build_until_accepted(
    LaunchVariants& variants, const std::function<void(const std::vector<Launch>&)>& build,
    const std::function<LaunchVariants(const LaunchVariant&)>& replacements_for) {
  for (bool accepted = false; !accepted;) {
    build(map_to_vector(variants, &LaunchVariant::launch));
    accepted = true;
    for (auto variant = variants.begin(); variant != variants.end();) {
      LaunchVariants others = replacements_for(*variant);
      accepted = accepted && others.empty();
      const auto next = others.empty() ? std::next(variant) : variants.erase(variant);
      variants.splice(next, others);
      variant = next;
    }
  }
}

}  // namespace anygpu::codegen
