#include "cli/device_choice.h"

#include <algorithm>

#include "cli/console.h"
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
  auto [device, surprise, warnings] = select_device(name);
  for (const std::string& warning : warnings) warn_once_started(warning);
  if (!surprise.empty()) reason = surprise;
  std::string announcement = "Using " + describe(device);
  if (!reason.empty()) announcement += fmt::format(", because {}", reason);
  return {std::move(device), std::move(announcement)};
}

DeviceChoice choose_by_wish(const DeviceWish& wish) {
  if (wish.cpu) return choose("cpu", "the solver says solver_mode: CPU");
  if (!wish.gpu) return choose("auto");
  // A solver file travels between machines, so its number is a wish and no name.
  if (*wish.gpu >= 0 && *wish.gpu < gpu_count()) {
    return choose(gpu_name(*wish.gpu), fmt::format("the solver says device_id: {}", *wish.gpu));
  }
  return choose("auto", fmt::format("there is no GPU for the solver's device_id: {}", *wish.gpu));
}

// By the flags, or else by the variable.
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

DeviceChoice choose_device(const DeviceFlags& flags, const DeviceWish& wish) {
  const std::vector<std::string> names = given_names(flags);
  if (names.size() > 1) {
    throw UsageError(fmt::format(
        "{} devices are asked for, and only train works on several; choose one, as in --device {}",
        names.size(), names[0]));
  }
  return names.empty() ? choose_by_wish(wish) : choose_given(flags, names[0]);
}

std::vector<DeviceChoice> choose_devices(const DeviceFlags& flags, const DeviceWish& wish) {
  std::vector<DeviceChoice> choices;
  for (const std::string& name : given_names(flags)) choices.push_back(choose_given(flags, name));
  return choices.empty() ? std::vector{choose_by_wish(wish)} : choices;
}

DeviceChoice choose_device_for_rank(const DeviceFlags& flags, const DeviceWish& wish,
                                    int rank_on_machine) {
  const std::vector<std::string> names = given_names(flags);
  const bool is_free =
      names.empty() ? !wish.cpu : names.size() == 1 && (names[0] == "auto" || names[0] == "gpu");
  if (is_free && gpu_count() > 1) return choose(gpu_name(rank_on_machine % gpu_count()));
  return names.empty() ? choose_by_wish(wish)
                       : choose_given(flags, names[rank_on_machine % names.size()]);
}

std::vector<DeviceInfo> flagged_devices(const DeviceFlags& flags) {
  std::vector<DeviceInfo> devices;
  for (const std::string& name : flagged_names(flags)) devices.push_back(find_device(name));
  return devices;
}

}  // namespace anygpu::cli
