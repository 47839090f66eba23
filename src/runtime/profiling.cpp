#include "runtime/profiling.h"

#include <cmath>
#include <mutex>

#include <fmt/core.h>

#include "device/debugging.h"
#include "os/files.h"
#include "os/process.h"
#include "runtime/json.h"
#include "support/text.h"

namespace anygpu {
namespace {

void print_times(const std::vector<LaunchProfile>& launches) {
  double total_ms = 0;
  for (const LaunchProfile& launch : launches) {
    total_ms += launch.ms;
    fmt::print(stderr, "times: {:9.4f} ms {:8.1f} GB/s {:7.2f} TFLOP/s  {} {}\n", launch.ms,
               launch.rates.gigabytes_per_second, launch.rates.tflops, launch.name,
               join(launch.products, " "));
  }
  fmt::print(stderr, "times: {:9.4f} ms in {} launches\n", total_ms, launches.size());
}

// The file is whole after each plan, since a script may never end in an orderly way.
void add_to_trace(const std::string& file, const DeviceInfo& device,
                  const std::vector<LaunchProfile>& launches) {
  static std::mutex mutex;
  static Json all = Json::array();
  static int plans = 0;
  const std::lock_guard lock(mutex);
  ++plans;
  for (const LaunchProfile& launch : launches) {
    all.emplace_back(json_of(launch)).update({{"plan", plans}, {"device", device.id}});
  }
  os::write_file_atomically(file, launch_trace(device, all), os::Durability::crash);
}

}  // namespace

LaunchProfile::LaunchProfile(const LaunchTime& launch)
    : name(launch.name),
      layers(launch.origins),
      ms(launch.seconds * 1e3),
      flops(launch.cost.flops),
      bytes(launch.cost.bytes),
      rates{static_cast<double>(flops) / launch.seconds / 1e12,
            static_cast<double>(bytes) / launch.seconds / 1e9} {
  for (const ProductShape& shape : launch.cost.products) {
    products.push_back(
        fmt::format("{}x{}x{}x{}", shape.batch, shape.rows, shape.columns, shape.depth));
  }
}

Json json_of(const Rates& rates) {
  return {{"tflops", rates.tflops}, {"gb_per_s", rates.gigabytes_per_second}};
}

Json json_of(const LaunchProfile& launch) {
  Json json = {{"name", launch.name},         {"layers", launch.layers}, {"ms", launch.ms},
               {"products", launch.products}, {"flops", launch.flops},   {"bytes", launch.bytes}};
  json.update(json_of(launch.rates));
  return json;
}

std::string launch_trace(const DeviceInfo& device, const Json& launches) {
  Json events = Json::array();
  const auto add = [&](const char* phase, const std::string& name, const Json& details) -> Json& {
    return events.emplace_back(
        Json{{"ph", phase}, {"name", name}, {"pid", 1}, {"tid", 1}, {"args", details}});
  };
  add("M", "process_name", {{"name", describe(device)}});
  add("M", "thread_name", {{"name", "launches, each timed alone"}});
  // Perfetto drops slices that overlap after rounding, so use whole nanoseconds with a gap of one.
  int64_t start = 0;
  for (const Json& launch : launches) {
    const int64_t nanoseconds = std::llround(launch["ms"].get<double>() * 1e6);
    const double microsecond = static_cast<double>(start) / 1e3;
    const std::string layers = join(launch["layers"], " ");
    add("X", layers.empty() ? launch["name"].get<std::string>() : layers, launch)
        .update({{"ts", microsecond}, {"dur", static_cast<double>(nanoseconds) / 1e3}});
    add("C", "rate", json_of(Rates{launch["tflops"], launch["gb_per_s"]}))["ts"] = microsecond;
    start += nanoseconds + 1;
  }
  return text_of({{"traceEvents", events}});
}

bool are_plans_timed() {
  return is_debugged(Debug::times) || os::environment("ANYGPU_TRACE");
}

void report_times(const DeviceInfo& device, const std::vector<LaunchTime>& launches) {
  const std::vector<LaunchProfile> profiles(launches.begin(), launches.end());
  if (is_debugged(Debug::times)) print_times(profiles);
  if (const auto file = os::environment("ANYGPU_TRACE")) add_to_trace(*file, device, profiles);
}

}  // namespace anygpu
