#include "cli/flags/device_choice.h"

#include <algorithm>

#include "cli/output/console.h"
#include "device/choice.h"
#include "os/process.h"
#include "runtime/devices.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu::cli {
namespace {

int gpu_count() {
  return static_cast<int>(std::ranges::count(list_devices(), DeviceKind::gpu, &DeviceInfo::kind));
}

std::string gpu_name(int number) {
  return fmt::format("gpu:{}", number);
}

std::vector<std::string> gpu_names(const std::string& gpus) {
  std::vector<std::string> names;
  if (gpus == "all") {
    // Asking for the first even if there is none gets the error that lists the devices.
    names.resize(std::max(gpu_count(), 1));
    std::ranges::generate(names, [number = 0]() mutable { return gpu_name(number++); });
    return names;
  }
  for (const std::string& part : split(gpus, ',')) {
    const std::optional<int> number = parse_count(part);
    if (!number) {
      names.clear();
      break;
    }
    names.push_back(gpu_name(*number));
  }
  if (names.empty()) {
    throw UsageError(fmt::format(
        "-gpu takes a GPU's number or \"all\", not \"{}\"; --device takes names", gpus));
  }
  return names;
}

// A device's own name may hold commas.
std::vector<std::string> names_in(const std::string& list) {
  const std::vector<std::string> parts = split(list, ',');
  return parts.size() < 2 || look_up_device(list, list_devices()) ? std::vector{list} : parts;
}

std::vector<std::string> flagged_names(const DeviceFlags& flags) {
  if (!flags.name.empty() && !flags.gpus.empty()) {
    throw UsageError("--device and -gpu both choose the device; give one of them");
  }
  if (!flags.name.empty()) return names_in(flags.name);
  return flags.gpus.empty() ? std::vector<std::string>() : gpu_names(flags.gpus);
}

DeviceChoice choose(const std::string& name, std::string_view reason = "") {
  auto [device, fallback_reason, warnings] = select_device(name);
  for (const std::string& warning : warnings) warn_once_started(warning);
  if (!fallback_reason.empty()) reason = fallback_reason;
  std::string announcement = "Using " + describe(device);
  if (!reason.empty()) announcement += fmt::format(", because {}", reason);
  return {std::move(device), std::move(announcement)};
}

DeviceChoice choose_preferred(const DevicePreference& preference) {
  if (preference.cpu) return choose("cpu", "the solver says solver_mode: CPU");
  if (!preference.gpu) return choose("auto");
  // Solver files are copied between machines, so a missing GPU is not an error.
  if (*preference.gpu >= 0 && *preference.gpu < gpu_count()) {
    return choose(gpu_name(*preference.gpu),
                  fmt::format("the solver says device_id: {}", *preference.gpu));
  }
  return choose("auto",
                fmt::format("there is no GPU for the solver's device_id: {}", *preference.gpu));
}

// Returns the names from the flags, or else from ANYGPU_DEVICE.
std::vector<std::string> given_names(const DeviceFlags& flags) {
  const std::vector<std::string> names = flagged_names(flags);
  const auto variable = os::environment("ANYGPU_DEVICE");
  return names.empty() && variable ? names_in(*variable) : names;
}

DeviceChoice choose_given(const DeviceFlags& flags, const std::string& name) {
  if (!flags.name.empty() || !flags.gpus.empty()) return choose(name);
  return with_context("ANYGPU_DEVICE", [&] { return choose(name); });
}

}  // namespace

DeviceChoice choose_device(const DeviceFlags& flags, const DevicePreference& preference) {
  const std::vector<std::string> names = given_names(flags);
  if (names.size() > 1) {
    throw UsageError(fmt::format(
        "{} devices are asked for, and only train works on several; choose one, as in --device {}",
        names.size(), names[0]));
  }
  return names.empty() ? choose_preferred(preference) : choose_given(flags, names[0]);
}

std::vector<DeviceChoice> choose_devices(const DeviceFlags& flags,
                                         const DevicePreference& preference) {
  std::vector<DeviceChoice> choices;
  for (const std::string& name : given_names(flags)) choices.push_back(choose_given(flags, name));
  return choices.empty() ? std::vector{choose_preferred(preference)} : choices;
}

DeviceChoice choose_device_for_rank(const DeviceFlags& flags, const DevicePreference& preference,
                                    int rank_on_machine) {
  const std::vector<std::string> names = given_names(flags);
  const bool is_free = names.empty()
                           ? !preference.cpu
                           : names.size() == 1 && (names[0] == "auto" || names[0] == "gpu");
  if (is_free && gpu_count() > 1) return choose(gpu_name(rank_on_machine % gpu_count()));
  return names.empty() ? choose_preferred(preference)
                       : choose_given(flags, names[rank_on_machine % names.size()]);
}

std::vector<DeviceInfo> flagged_devices(const DeviceFlags& flags) {
  std::vector<DeviceInfo> devices;
  for (const std::string& name : flagged_names(flags)) devices.push_back(find_device(name));
  return devices;
}

}  // namespace anygpu::cli
