#include "cli/output/json_results.h"

#include <array>

#include <fmt/core.h>

#include "doctor/anonymity.h"
#include "doctor/report.h"
#include "runtime/json.h"

namespace anygpu::cli {
namespace {

const char* kind_name(DeviceKind kind) {
  if (kind == DeviceKind::gpu) return "gpu";
  return kind == DeviceKind::cpu ? "cpu" : "other";
}

Json json_of(const DeviceInfo& device, const std::string& default_id) {
  return {{"id", device.id},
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
          {"max_group_size", device.max_group_size}};
}

Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

Json json_of(const doctor::Measurement& trial) {
  return {{"name", trial.name},
          {"value", trial.has_failed() ? Json() : Json(trial.value)},
          {"unit", trial.unit},
          {"seconds", trial.seconds},
          {"problem", text_or_null(trial.failure)}};
}

Json json_of(const doctor::DeviceReport& each, const std::string& default_id) {
  Json json = json_of(each.info, default_id);
  json["pci_address"] = text_or_null(each.pci_address);
  json["same_card_as"] = text_or_null(each.same_card_as);
  json["problem"] = text_or_null(each.failure);
  json["gflops"] = each.failure.empty() ? Json(each.gigaflops) : Json();
  for (const doctor::Measurement& trial : each.trials) json["trials"].push_back(json_of(trial));
  return json;
}

Json json_of(const doctor::CardReport& each) {
  constexpr std::array kStates = {"working", "hidden", "display_only", "failing"};
  return {{"pci_address", each.card.pci_address},
          {"pci_id", fmt::format("{:04x}:{:04x}", each.card.vendor, each.card.model)},
          {"name", each.name},
          {"kernel_driver", text_or_null(each.card.kernel_driver)},
          {"devices", each.device_ids},
          {"state", kStates.at(static_cast<size_t>(each.state))},
          {"problem", text_or_null(each.finding)},
          {"command", text_or_null(each.remedy.command)},
          {"note", text_or_null(each.remedy.note)}};
}

Json json_of(const opencl::ProbedDriver& each) {
  return {{"library", each.driver.name()},
          {"file", text_or_null(each.driver.file)},
          {"source", each.driver.source},
          {"device_count", each.report.devices.size()},
          {"problems", each.report.problems}};
}

Json json_of(const os::DeviceNode& node) {
  return {{"path", node.path}, {"group", node.group}, {"accessible", node.is_accessible}};
}

Json json_of(const KernelRow& row) {
  Json json = anygpu::json_of(row);
  json["ceiling"] = row.ceiling;
  json["share_of_ceiling"] = row.share_of_ceiling;
  return json;
}

Json count_or_null(int64_t count) {
  return count == caffe::kUnknown ? Json() : Json(count);
}

Json shape_json(const Shape& shape) {
  Json sizes = Json::array();
  for (const int64_t size : shape) sizes.push_back(count_or_null(size));
  return sizes;
}

Json json_of(const caffe::LayerSummary& layer) {
  Json tops = Json::array();
  for (const caffe::BlobSummary& top : layer.tops) tops.push_back(top.name);
  Json shapes = Json::array();
  for (const Shape& shape : layer.parameter_shapes) shapes.push_back(shape_json(shape));
  return {{"name", layer.name},
          {"type", layer.type},
          {"bottoms", layer.bottoms},
          {"tops", tops},
          {"parameter_shapes", shapes},
          {"parameters", count_or_null(layer.parameters)},
          {"multiply_adds", count_or_null(layer.multiply_adds)}};
}

Json json_of(const Ranking& ranking) {
  Json top = Json::array();
  for (const auto& [index, label, score] : ranking.classes) {
    top.push_back({{"class", index}, {"label", text_or_null(label)}, {"score", score}});
  }
  return {{"input", ranking.example}, {"blob", ranking.blob}, {"top", top}};
}

template <typename Item, typename... Context>
Json list_of(const std::vector<Item>& items, const Context&... context) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(json_of(item, context...));
  return list;
}

Json json_of(const doctor::Report& report, const std::string& version) {
  return {{"ok", report.fault_count() == 0},
          {"version", version},
          {"system", report.system},
          {"distribution", text_or_null(report.distribution.name)},
          {"cards", list_of(report.cards)},
          {"drivers", list_of(report.discovery.drivers)},
          {"vulkan_problems", report.vulkan.problems},
          {"devices", list_of(report.devices, report.automatic.device.id)},
          {"permissions", list_of(report.nodes)},
          {"variables", report.variables}};
}

}  // namespace

std::string evaluation_json(const DeviceInfo& device, const caffe::Evaluation& evaluation) {
  Json outputs = Json::object();
  for (const caffe::Output& output : evaluation.outputs) {
    outputs[output.name] = output.values.size() == 1 ? Json(output.values[0]) : Json(output.values);
  }
  return text_of({{"device", describe(device)}, {"outputs", outputs}});
}

std::string inspection_json(const caffe::NetSummary& net) {
  Json blobs = Json::object();
  for (const caffe::LayerSummary& layer : net.layers) {
    for (const auto& [name, shape] : layer.tops) blobs[name] = shape ? shape_json(*shape) : Json();
  }
  return text_of({{"name", net.name},
                  {"blobs", blobs},
                  {"outputs", net.outputs},
                  {"layers", list_of(net.layers)},
                  {"parameters", count_or_null(net.total(&caffe::LayerSummary::parameters))},
                  {"multiply_adds", count_or_null(net.total(&caffe::LayerSummary::multiply_adds))},
                  {"notes", net.notes}});
}

std::string prediction_json(const DeviceInfo& device, const Inference& inference,
                            const std::vector<Ranking>& rankings) {
  Json blobs = Json::object();
  for (size_t i = 0; i < inference.blobs.size(); ++i) {
    blobs[inference.blobs[i]] = shape_json(inference.arrays[i].shape);
  }
  return text_of(
      {{"device", describe(device)}, {"blobs", blobs}, {"predictions", list_of(rankings)}});
}

std::string timing_json(const DeviceInfo& device, const caffe::Timing& timing,
                        const KernelReport* kernels) {
  Json json = {{"device", describe(device)},
               {"precision", name_of(timing.precision)},
               {"step_ms", timing.step_ms},
               {"launches", timing.launches},
               {"peak_bytes", timing.peak_bytes}};
  if (kernels != nullptr) {
    json["ceilings"] = anygpu::json_of(kernels->ceilings);
    json["kernels"] = list_of(kernels->rows);
  }
  return text_of(json);
}

std::string trace_json(const DeviceInfo& device, const KernelReport& kernels) {
  return launch_trace(device, list_of(kernels.rows));
}

std::string trace_json(const distributed::Timeline& timeline) {
  Json events = Json::array();
  std::map<std::pair<int, std::string>, size_t> tracks;
  const std::vector<distributed::Timeline::Span> spans = timeline.spans();
  // Whole microseconds, so that rounding makes no two overlap.
  const auto microsecond = [](distributed::Timeline::Clock::time_point time) {
    return std::chrono::floor<std::chrono::microseconds>(time.time_since_epoch()).count();
  };
  for (const auto& [rank, track, name, start, end] : spans) {
    const auto [known, is_new] = tracks.emplace(std::pair(rank, track), tracks.size() + 1);
    const auto add = [&, process = rank + 1, thread = known->second](
                         const char* phase, const std::string& title) -> Json& {
      return events.emplace_back(
          Json{{"ph", phase}, {"name", title}, {"pid", process}, {"tid", thread}});
    };
    if (is_new) {
      add("M", "process_name")["args"] = {{"name", fmt::format("replica {}", rank)}};
      add("M", "thread_name")["args"] = {{"name", track}};
    }
    add("X", name).update({{"cat", track},
                           {"ts", microsecond(start)},
                           {"dur", microsecond(end) - microsecond(start)}});
  }
  return text_of({{"traceEvents", events}});
}

std::string devices_json(const std::vector<DeviceInfo>& devices, const std::string& default_id) {
  return text_of({{"devices", list_of(devices, default_id)}});
}

std::string doctor_json(const doctor::Report& report, const std::string& version) {
  return text_of(json_of(report, version));
}

std::string anonymous_doctor_json(const doctor::Report& report, const std::string& version) {
  return text_of(doctor::anonymized(json_of(report, version)));
}

}  // namespace anygpu::cli
