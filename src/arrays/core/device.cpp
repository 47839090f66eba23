#include "anygpu/device.h"

#include "arrays/core/operation.h"
#include "device/choice.h"
#include "os/process.h"
#include "runtime/devices.h"
#include "support/warning.h"

namespace ag {
namespace {

std::atomic<Runner*> chosen_default = nullptr;

// Probing drivers may take seconds, so the cpu device does not wait for this.
std::recursive_timed_mutex& probing_mutex() {
  static auto* const kMutex = new std::recursive_timed_mutex;
  return *kMutex;
}

Runner& runner_named(std::string_view name) {
  if (name == anygpu::kBuiltInDevice) {
    static Runner& cpu = Runner::of(anygpu::find_device(name));
    return cpu;
  }
  const auto probing = wait_for(probing_mutex());
  static std::map<std::string, Runner*, std::less<>> known;
  if (const auto found = known.find(name); found != known.end()) return *found->second;
  const Unlocked unlocked;
  const anygpu::Selection selection = anygpu::select_device(name);
  for (const std::string& warning : selection.warnings) anygpu::warn(warning);
  if (!selection.reason.empty())
    anygpu::inform("Using the cpu device, because " + selection.reason);
  return *(known[std::string(name)] = &Runner::of(selection.device));
}

}  // namespace

Device::Device(std::string_view name) : runner_(&runner_named(name)) {}

const std::string& Device::id() const {
  return runner_->info().id;
}

const std::string& Device::name() const {
  return runner_->info().name;
}

bool Device::is_gpu() const {
  return runner_->info().kind == anygpu::DeviceKind::gpu;
}

bool Device::has_float64() const {
  return runner_->info().has_float64;
}

int64_t Device::memory_bytes() const {
  return runner_->info().memory_bytes;
}

int64_t Device::bytes_in_use() const {
  return runner_->bytes_in_use();
}

int64_t Device::peak_bytes() const {
  return runner_->peak_bytes();
}

void Device::synchronize() const {
  const Lock lock(runner_->mutex());
  runner_->synchronize();
}

std::vector<Device> devices() {
  const auto probing = wait_for(probing_mutex());
  const Unlocked unlocked;
  std::vector<Device> all;
  for (const anygpu::DeviceInfo& info : anygpu::list_devices())
    all.push_back(Internals::device(Runner::of(info)));
  return all;
}

Device default_device() {
  if (chosen_default == nullptr) {
    chosen_default = &runner_named(anygpu::os::environment("ANYGPU_DEVICE").value_or("auto"));
  }
  return Internals::device(*chosen_default);
}

void set_default_device(const Device& device) {
  chosen_default = &Internals::runner(device);
}

}  // namespace ag
