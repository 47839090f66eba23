#include "backends/opencl/driver/probe_cache.h"

#include <cstdlib>
#include <ctime>

#include "device/disk_cache.h"
#include "os/files.h"
#include "os/graphics_cards.h"
#include "os/library.h"
#include "os/process.h"
#include "os/system_files.h"
#include "support/error.h"
#include "support/hash.h"

namespace anygpu::opencl {
namespace {

constexpr std::time_t kSecondsToKeepProblems = 600;

DiskCache reports() {
  return {cache_folder("drivers"), "reports, format 3"};
}

std::string machine_state() {
  std::string state = os::system_version();
  state += os::read_text_or_empty(os::system_path("/proc/sys/kernel/random/boot_id"));
  state += os::file_fingerprint(os::system_path("/etc/ld.so.cache"));
  // A longer limit is a request to try a slow driver again.
  state += os::environment("ANYGPU_PROBE_SECONDS").value_or("");
  for (const os::GraphicsCard& card : os::graphics_cards()) {
    state += fmt::format("\n{} {} {}", card.pci_address, card.model, card.kernel_driver);
  }
  for (const os::DeviceNode& node : os::gpu_device_nodes()) {
    state += fmt::format("\n{} {}", node.path, node.is_accessible);
  }
  return content_hash(state);
}

// An entry is the machine's state, the time on a line, and the report.
std::optional<DriverReport> report_in(const std::string& entry, const std::string& state) {
  if (!entry.starts_with(state)) return std::nullopt;
  const std::time_t age = std::time(nullptr) - std::strtoll(&entry[state.size()], nullptr, 10);
  DriverReport report = decode_report(std::string_view(entry).substr(entry.find('\n') + 1));
  if (!report.problems.empty() && (age < 0 || age > kSecondsToKeepProblems)) return std::nullopt;
  return report;
}

}  // namespace

DriverReport cached_probe(const Driver& driver) {
  // Without a file to watch, nothing would tell when the report is stale.
  if (driver.file.empty()) return probe(driver);
  const std::string key = identity_of(driver);
  const std::string state = machine_state();
  if (auto report = report_in(reports().find(key).value_or(""), state)) return std::move(*report);
  DriverReport report = probe(driver);
  reports().store(key, fmt::format("{}{}\n{}", state, std::time(nullptr), encode(report)));
  return report;
}

void forget_probe(const Driver& driver) {
  reports().store(identity_of(driver), "");
}

std::string identity_of(const Driver& driver) {
  std::string identity = driver.name() + '\n' + os::file_fingerprint(driver.file);
  for (const auto& [name, value] : driver_variables()) {
    identity += fmt::format("\n{}={}", name, value);
  }
  return identity;
}

}  // namespace anygpu::opencl
