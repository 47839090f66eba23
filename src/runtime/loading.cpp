#include "runtime/loading.h"

#include <numeric>

#include "device/choice.h"
#include "device/debugging.h"
#include "runtime/checks.h"
#include "runtime/listing.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu {
namespace {

// An access behind a tensor then leaves its buffer, where a checker or the device notices.
void give_each_temporary_a_slab(Plan& plan) {
  plan.slab_bytes.clear();
  for (Slot& slot : plan.slots) {
    if (slot.slab < 0) continue;
    slot = {slot.bytes, static_cast<int>(plan.slab_bytes.size()), 0};
    plan.slab_bytes.push_back(slot.bytes);
  }
}

int64_t peak_bytes(const Plan& plan) {
  int64_t bytes = temporary_bytes(plan);
  for (const Slot& slot : plan.slots) bytes += slot.slab < 0 && slot.within < 0 ? slot.bytes : 0;
  return bytes;
}

// Drivers allocate lazily, and would fail much later.
void check_fits(const Plan& plan, const DeviceInfo& device) {
  if (peak_bytes(plan) <= memory_budget(device)) return;
  fail<TooLarge>("the computation needs {} of memory, but {}. Try a smaller batch",
                 format_bytes(peak_bytes(plan)), describe_budget(device));
}

}  // namespace

std::vector<LaunchTime> Loaded::profile() const {
  std::vector<LaunchTime> launches = executable->profile();
  size_t kernel = 0;
  for (LaunchTime& launch : launches) {
    const int64_t visits = itinerary.visits(kernel);
    for (int i = 0; i < launch.kernel_count; ++i) launch.cost += kernel_costs.at(kernel++);
    launch.seconds *= static_cast<double>(visits);
    launch.cost.flops *= visits;
    launch.cost.bytes *= visits;
  }
  return launches;
}

void add_temporaries(std::vector<Address>& addresses, const Plan& plan,
                     const std::vector<std::shared_ptr<Buffer>>& slabs) {
  for (const Slot& slot : std::span(plan.slots).subspan(addresses.size())) {
    const Address start = slot.within < 0 ? Address{slabs.at(slot.slab)} : addresses[slot.within];
    addresses.push_back({start.buffer, start.offset + slot.offset});
  }
}

Plan plan_ports(const Device& device, const std::vector<Port>& ports, Precision precision) {
  report_milestone("made the graph and its tensors");
  Plan plan = compile(ports, device.target(), precision);
  report_milestone(fmt::format("planned {} stages", plan.stages.size()));
  if (is_debugged(Debug::buffers)) give_each_temporary_a_slab(plan);
  if (is_debugged(Debug::plan)) fmt::print(stderr, "{}\n", describe(plan));
  // Other devices print the source that they compile.
  if (is_debugged(Debug::kernels) && device.info().id == kBuiltInDevice) {
    fmt::print(stderr, "{}", list_kernels(plan));
  }
  for (const int64_t slab : plan.slab_bytes) {
    check_fits_one_buffer(device.info(), "an intermediate result", slab);
  }
  return plan;
}

int64_t temporary_bytes(const Plan& plan) {
  return std::accumulate(plan.slab_bytes.begin(), plan.slab_bytes.end(), int64_t{0});
}

Loaded load_plan(Device& device, const Plan& plan, std::vector<Address> addresses) {
  std::vector<std::shared_ptr<Buffer>> slabs;
  slabs.reserve(plan.slab_bytes.size());
  for (const int64_t bytes : plan.slab_bytes) slabs.push_back(device.allocate(bytes));
  add_temporaries(addresses, plan, slabs);
  return {device.load(plan, addresses), peak_bytes(plan), kernel_costs(plan),
          LoopSchedule(plan.repetitions)};
}

Loaded load_ports(Device& device, const std::vector<Port>& ports, std::vector<Address> addresses,
                  Precision precision) {
  const Plan plan = plan_ports(device, ports, precision);
  check_fits(plan, device.info());
  return load_plan(device, plan, std::move(addresses));
}

}  // namespace anygpu
