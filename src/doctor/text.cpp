// A report, for a person to read.
#include "support/text.h"

#include <algorithm>

#include <fmt/core.h>

#include "doctor/report.h"

namespace anygpu::doctor {
namespace {

template <typename Items, typename Describe>
std::string section(std::string_view title, const Items& items, Describe lines_of,
                    std::string_view if_empty = "none") {
  std::string text = fmt::format("\n{}\n", title);
  for (const auto& item : items) text += fmt::format("  {}\n", join(lines_of(item), "\n    "));
  return items.empty() ? fmt::format("{}  {}\n", text, if_empty) : text;
}

using Lines = std::vector<std::string>;

Lines card_lines(const CardReport& each, const Report& report) {
  const os::GraphicsCard& card = each.card;
  Lines lines = {fmt::format("{} {} [{:04x}:{:04x}], kernel driver {}", card.pci_address, each.name,
                             card.vendor, card.model,
                             card.kernel_driver.empty() ? "none" : card.kernel_driver)};
  for (const std::string& id : each.device_ids) {
    lines.push_back(fmt::format("served by {} as {}", report.device(id).info.platform, id));
  }
  if (!each.finding.empty()) {
    lines.push_back((each.state == CardState::failing ? "PROBLEM: " : "") + each.finding);
  }
  if (!each.remedy.command.empty()) lines.push_back("To fix it, run:  " + each.remedy.command);
  if (!each.remedy.note.empty()) lines.push_back(each.remedy.note);
  return lines;
}

Lines driver_lines(const opencl::ProbedDriver& each) {
  const size_t count = each.report.devices.size();
  Lines lines = {fmt::format("{} ({}): {} device{}", each.driver.name(), each.driver.source, count,
                             count == 1 ? "" : "s")};
  std::ranges::copy(each.report.problems, std::back_inserter(lines));
  if (each.report.is_broken) lines.emplace_back("anygpu runs without it. Update or remove it.");
  return lines;
}

Lines vulkan_lines(const DeviceList& list) {
  Lines lines;
  for (const DeviceList::Entry& entry : list.devices) {
    lines.push_back(
        fmt::format("{} {}: {}", entry.info.platform, entry.info.driver, entry.info.id));
  }
  std::ranges::copy(list.problems, std::back_inserter(lines));
  return lines;
}

Lines device_lines(const DeviceReport& each, const Report& report) {
  const bool is_default = each.info.id == report.automatic.device.id;
  Lines lines = {
      describe(each.info) + (is_default ? "   <- default" : ""),
      fmt::format("{}, {}, driver {}", each.info.platform, each.info.version, each.info.driver)};
  if (!each.same_card_as.empty()) lines.push_back("the same card as " + each.same_card_as);
  lines.push_back(each.failure.empty()
                      ? fmt::format("known-answer test passed; {:.1f} GFLOPS in a matrix product",
                                    each.gigaflops)
                      : "PROBLEM: the known-answer or speed test failed: " + each.failure);
  for (const Measurement& trial : each.trials) {
    if (!trial.failure.empty()) {
      lines.push_back(fmt::format("PROBLEM: {}: {}", trial.name, first_line_of(trial.failure)));
    } else if (trial.unit != kErrorUnit) {
      lines.push_back(fmt::format("{}: {:.4g} {}", trial.name, trial.value, trial.unit));
    }
  }
  if (!each.trials.empty()) {
    lines.push_back(fmt::format("{} of {} trials passed",
                                std::ranges::count(each.trials, "", &Measurement::failure),
                                each.trials.size()));
  }
  return lines;
}

Lines node_lines(const os::DeviceNode& node) {
  return {fmt::format("{} (group {}): {}", node.path, node.group,
                      node.is_accessible ? "accessible" : "not accessible")};
}

}  // namespace

std::string text_of(const Report& report) {
  std::string text = trimmed(report.distribution.name + "\n" + report.system) + "\n";
  const Family family = report.distribution.family;
  text += section(
      "Cards", report.cards, [&](const CardReport& card) { return card_lines(card, report); },
      family == Family::macos
          ? "see the devices: macOS brings the drivers, and Software Update renews them"
          : "none found on the PCI bus");
  if (std::ranges::count(report.nodes, "/dev/dxg", &os::DeviceNode::path) > 0) {
    text += "  This is WSL2, where NVIDIA offers no OpenCL. Run anygpu on Windows itself.\n";
  }
  text += section("OpenCL drivers", report.discovery.drivers, driver_lines,
                  join(report.discovery.problems, "; "));
  text += section("Vulkan drivers", vulkan_lines(report.vulkan),
                  [](const std::string& line) { return Lines{line}; });
  text += section("Devices", report.devices,
                  [&](const DeviceReport& device) { return device_lines(device, report); });
  if (family != Family::windows && family != Family::macos) {
    text += section("Permissions", report.nodes, node_lines, "no GPU has a file in /dev");
  }
  text += section("Variables", report.variables,
                  [](const auto& each) { return Lines{each.first + "=" + each.second}; });
  if (report.fault_count() == 0) text += "\nanygpu will use " + describe(report.automatic.device);
  return text;
}

}  // namespace anygpu::doctor
