// Finds, for each of a plan's kernels, a variant that the driver takes.
#pragma once

#include <functional>
#include <list>

#include "codegen/launches.h"

namespace anygpu::codegen {

// A launch, and what it takes to make it again.
struct LaunchVariant {
  Launch launch;
  Stage kernels;
  GpuTarget target;
};

using LaunchVariants = std::list<LaunchVariant>;

// Writes kernels into files that compile alone.
struct SourceFiles {
  std::string prelude;
  std::string extension;

  // Does what ANYGPU_DUMP_DIR and ANYGPU_DEBUG=kernels ask for.
  void show(const Launch& launch) const;

  // Saves the source for a bug report, and gives "kernel NAME of LAYERS (its source is in FILE)".
  std::string describe_failed(const Launch& launch) const;
};

// "kernel NAME of LAYERS", for errors.
std::string describe(const Launch& launch);

class VariantGenerator {
 public:
  // places[i] is where slot i lives.
  VariantGenerator(std::vector<Place> places, const Dialect& dialect, GenericKernels& generic,
                   SourceFiles files)
      : places_(std::move(places)),
        dialect_(dialect),
        generic_(generic),
        files_(std::move(files)) {}

  LaunchVariants generate(const Plan& plan, const GpuTarget& target) const;
  LaunchVariants generate(const Stage& stage, const GpuTarget& target) const;

  // Simpler launches that do the same work, with a warning. Fails if there are none.
  LaunchVariants simplified(const LaunchVariant& variant, const std::string& reason) const;

 private:
  std::vector<Place> places_;
  const Dialect& dialect_;
  GenericKernels& generic_;
  SourceFiles files_;
};

// Builds the launches, and exchanges each for its replacements until none has any. It goes in
// rounds, because a driver is faster when it gets many kernels at once.
void build_until_accepted(
    LaunchVariants& variants, const std::function<void(const std::vector<Launch>&)>& build,
    const std::function<LaunchVariants(const LaunchVariant&)>& replacements_for);

}  // namespace anygpu::codegen
