#include "cli/json_results.h"

#include <nlohmann/json.hpp>

namespace anygpu::cli {
namespace {

using Json = nlohmann::ordered_json;

// Drivers and model files do not promise that their names are UTF-8.
std::string text_of(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace);
}

const char* kind_name(DeviceKind kind) {
  if (kind == DeviceKind::gpu) return "gpu";
  return kind == DeviceKind::cpu ? "cpu" : "other";
}

}  // namespace

std::string evaluation_json(const DeviceInfo& device, const caffe::Evaluation& evaluation) {
  Json outputs = Json::object();
  for (const caffe::Output& output : evaluation.outputs) {
    outputs[output.name] = output.values.size() == 1 ? Json(output.values[0]) : Json(output.values);
  }
  return text_of({{"device", describe(device)}, {"outputs", outputs}});
}

std::string timing_json(const DeviceInfo& device, const caffe::Timing& timing) {
  Json json = {{"device", describe(device)},
               {"step_ms", timing.step_ms},
               {"launches", timing.launches},
               {"peak_bytes", timing.peak_bytes}};
  for (const LaunchTime& launch : timing.profile) {
    json["kernels"].push_back(
        {{"name", launch.name}, {"layers", launch.origins}, {"ms", launch.seconds * 1e3}});
  }
  return text_of(json);
}

std::string devices_json(const std::vector<DeviceInfo>& devices, const std::string& default_id) {
  Json list = Json::array();
  for (const DeviceInfo& device : devices) {
    list.push_back({{"id", device.id},
                    {"name", device.name},
                    {"kind", kind_name(device.kind)},
                    {"default", device.id == default_id},
                    {"vendor", device.vendor},
                    {"platform", device.platform},
                    {"version", device.version},
                    {"driver", device.driver},
                    {"compute_units", device.compute_units},
                    {"memory_bytes", device.memory_bytes},
                    {"max_buffer_bytes", device.max_buffer_bytes},
                    {"local_memory_bytes", device.local_memory_bytes},
                    {"max_group_size", device.max_group_size}});
  }
  return text_of({{"devices", list}});
}

}  // namespace anygpu::cli
