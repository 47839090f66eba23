#include "arrays/core/precision.h"

#include <atomic>

#include "arrays/core/lock.h"
#include "arrays/core/runner.h"
#include "os/process.h"

namespace ag {
namespace {

std::atomic<anygpu::Precision>& chosen_precision() {
  static std::atomic precision = anygpu::parse_precision(
      "ANYGPU_PRECISION", anygpu::os::environment("ANYGPU_PRECISION").value_or("fp32"));
  return precision;
}

}  // namespace

anygpu::Precision precision_named(std::string_view name) {
  return name.empty() ? chosen_precision().load() : anygpu::parse_precision("precision", name);
}

std::string_view default_precision() {
  return name_of(precision_named({}));
}

void set_default_precision(std::string_view name) {
  const anygpu::Precision precision = anygpu::parse_precision("precision", name);
  // Work that was asked for before keeps the old one.
  for (Runner* runner : Runner::all()) {
    const Lock lock(runner->mutex());
    runner->materialize_pending();
  }
  chosen_precision() = precision;
}

}  // namespace ag
