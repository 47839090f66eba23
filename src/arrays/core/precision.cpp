#include "arrays/core/precision.h"

#include <atomic>

#include "arrays/core/lock.h"
#include "arrays/core/runner.h"
#include "os/process.h"
#include "support/error.h"

namespace ag {
namespace {

anygpu::Precision parse_precision(std::string_view name) {
  for (const anygpu::Precision precision : anygpu::kPrecisions) {
    if (name_of(precision) == name) return precision;
  }
  anygpu::fail("the precisions are fp32, tf32, fp16 and bf16, not \"{}\"", name);
}

std::atomic<anygpu::Precision>& chosen_precision() {
  static std::atomic precision = anygpu::with_context("ANYGPU_PRECISION", [] {
    return parse_precision(anygpu::os::environment("ANYGPU_PRECISION").value_or("fp32"));
  });
  return precision;
}

}  // namespace

anygpu::Precision precision_named(std::string_view name) {
  return name.empty() ? chosen_precision().load() : parse_precision(name);
}

std::string_view default_precision() {
  return name_of(precision_named({}));
}

void set_default_precision(std::string_view name) {
  const anygpu::Precision precision = parse_precision(name);
  // Work that was asked for before keeps the old one.
  for (Runner* runner : Runner::all()) {
    const Lock lock(runner->mutex());
    runner->materialize_pending();
  }
  chosen_precision() = precision;
}

}  // namespace ag
