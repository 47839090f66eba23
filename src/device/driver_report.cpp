#include "device/driver_report.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>

#include "device/disk_cache.h"
#include "os/graphics_cards.h"
#include "os/library.h"
#include "os/process.h"
#include "os/system_files.h"
#include "os/variables.h"
#include "support/error.h"
#include "support/hash.h"

namespace anygpu {
namespace {

constexpr std::time_t kSecondsToKeepProblems = 600;

constexpr std::array kVariablePrefixes = {
    "AMD_",    "ANV_",     "CL_",   "CUDA_", "DRI_", "GPU_",     "HIP_", "HSA_",
    "IGC_",    "LD_",      "LP_",   "MESA_", "NEO",  "NVIDIA_",  "OCL_", "OCLGRIND_",
    "OPENCL_", "Override", "POCL_", "RADV_", "ROC",  "RUSTICL_", "VK_",  "ZE_"};

DiskCache reports() {
  return {cache_folder("drivers"), "reports, format 4"};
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

// The one list of fields that both the writer and the reader follow.
template <typename Archive>
void transfer(Archive& archive, DriverReport& report) {
  const auto each = [&](auto&... fields) { (archive(fields), ...); };
  size_t devices = report.devices.size();
  size_t problems = report.problems.size();
  each(report.platform_count, report.is_broken, devices, problems);
  report.devices.resize(devices);
  report.problems.resize(problems);
  for (ListedDevice& device : report.devices) {
    DeviceInfo& info = device.info;
    each(device.pci_address, device.platform_index, device.device_index, info.name, info.vendor,
         info.platform, info.version, info.driver, info.kind, info.shares_host_memory,
         info.memory_bytes, info.max_buffer_bytes, info.local_memory_bytes, info.compute_units,
         info.max_group_size, info.vector_width, info.warp_size, info.compute_capability,
         info.has_float64, info.has_narrow_storage);
    MatrixUnit& unit = info.matrix_unit;
    each(unit.kind, unit.rows, unit.columns, unit.depth, unit.subgroup_size, unit.has_bfloat16);
  }
  for (std::string& problem : report.problems) each(problem);
}

// A number is a line. A text is its length, and then its bytes.
struct Writer {
  std::string bytes;

  template <typename Number>
  void operator()(Number number) {
    bytes += fmt::format("{}\n", static_cast<int64_t>(number));
  }

  void operator()(const std::string& text) { bytes += fmt::format("{}\n{}", text.size(), text); }
};

struct Reader {
  std::string_view rest;

  std::string take(size_t count) {
    if (count > rest.size()) fail("a driver's report is damaged");
    std::string taken(rest.substr(0, count));
    rest.remove_prefix(count);
    return taken;
  }

  template <typename Number>
  void operator()(Number& number) {
    number = static_cast<Number>(std::strtoll(take(rest.find('\n')).c_str(), nullptr, 10));
    take(1);
  }

  void operator()(std::string& text) {
    size_t length = 0;
    (*this)(length);
    text = take(length);
  }
};

}  // namespace

std::map<std::string, std::string> driver_variables() {
  std::map<std::string, std::string> variables = os::all_variables();
  std::erase_if(variables, [](const auto& variable) {
    return std::ranges::none_of(
        kVariablePrefixes, [&](const char* prefix) { return variable.first.starts_with(prefix); });
  });
  return variables;
}

std::string encode(DriverReport report) {
  Writer writer;
  transfer(writer, report);
  return writer.bytes;
}

DriverReport decode_report(std::string_view bytes) {
  DriverReport report;
  Reader reader{bytes};
  transfer(reader, report);
  return report;
}

DriverReport report_of(const os::Outcome& outcome, const std::string& driver) {
  if (outcome.ending == os::Ending::returned) return decode_report(outcome.text);
  DriverReport report;
  report.is_broken = outcome.ending != os::Ending::threw;
  report.problems.push_back(
      fmt::format("{} {}{}", driver, report.is_broken ? "" : "cannot be used: ", outcome.text));
  return report;
}

DriverReport cached_report(const std::string& key, const std::function<DriverReport()>& probe) {
  const std::string state = machine_state();
  if (auto report = report_in(reports().find(key).value_or(""), state)) return std::move(*report);
  DriverReport report = probe();
  reports().store(key, fmt::format("{}{}\n{}", state, std::time(nullptr), encode(report)));
  return report;
}

void forget_report(const std::string& key) {
  reports().store(key, "");
}

}  // namespace anygpu
