#include "backends/opencl/driver/probe_cache.h"

#include <fmt/core.h>

#include "os/system_files.h"

namespace anygpu::opencl {

DriverReport cached_probe(const Driver& driver) {
  // Without a file to watch, nothing would tell when the report is stale.
  if (driver.file.empty()) return probe(driver);
  return cached_report(identity_of(driver), [&] { return probe(driver); });
}

void forget_probe(const Driver& driver) {
  forget_report(identity_of(driver));
}

std::string identity_of(const Driver& driver) {
  std::string identity = driver.name() + '\n' + os::file_fingerprint(driver.file);
  for (const auto& [name, value] : driver_variables()) {
    identity += fmt::format("\n{}={}", name, value);
  }
  return identity;
}

}  // namespace anygpu::opencl
