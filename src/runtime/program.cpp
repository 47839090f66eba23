#include "runtime/program.h"

#include <algorithm>
#include <set>

#include "compiler/compile.h"
#include "os/process.h"
#include "runtime/checks.h"
#include "support/error.h"
#include "support/integers.h"
#include "support/text.h"

namespace anygpu {
namespace {

// ANYGPU_DEBUG lists the stages to print, separated by commas.
bool is_debugged(std::string_view stage) {
  const auto stages = split(os::environment("ANYGPU_DEBUG").value_or(""), ',');
  return std::find(stages.begin(), stages.end(), stage) != stages.end();
}

// Gives each assigned tensor, and each input that the assigned values depend on, one port.
class Bindings {
 public:
  Bindings(const Device& device, const std::vector<Assignment>& assignments) : device_(device) {
    std::vector<Value> outputs;
    for (const Assignment& assignment : assignments) outputs.push_back(assignment.value);
    if (is_debugged("graph")) fmt::print(stderr, "{}\n", describe_graph(outputs));
    for (const Value& node : topological_order(outputs)) {
      if (node.is<op::Input>()) unbound_.insert(node);
    }
    for (const Assignment& assignment : assignments) assign(assignment.tensor, assignment.value);
  }

  void offer(const Tensor& tensor) {
    if (unbound_.contains(tensor.value())) check_device(tensor);
    offer(tensor.value(), tensor.address());
  }

  void offer(const Value& input, const Address& address) {
    if (unbound_.contains(input)) bind({input, {}}, address);
  }

  void check_complete() const {
    if (unbound_.empty()) return;
    fail("the program depends on {}, which is neither a feed nor one of its tensors",
         describe_input(*unbound_.begin()));
  }

  const std::vector<Port>& ports() const { return ports_; }
  const std::vector<Address>& addresses() const { return addresses_; }

 private:
  void assign(const Tensor& tensor, const Value& value) {
    check_device(tensor);
    if (value.type() != tensor.type()) {
      fail("cannot assign {} to {}", to_string(value.type()), describe_input(tensor.value()));
    }
    if (!assigned_.insert(tensor.value()).second) {
      fail("{} is assigned twice", describe_input(tensor.value()));
    }
    bind({tensor.value(), value}, tensor.address());
  }

  void bind(const Port& port, const Address& address) {
    unbound_.erase(port.input);
    ports_.push_back(port);
    addresses_.push_back(address);
  }

  void check_device(const Tensor& tensor) const {
    if (tensor.device().get() != &device_) {
      fail("{} lives on another device", describe_input(tensor.value()));
    }
  }

  const Device& device_;
  std::set<Value> unbound_;
  std::set<Value> assigned_;
  std::vector<Port> ports_;
  std::vector<Address> addresses_;
};

int64_t checked_peak_bytes(const Plan& plan, const DeviceInfo& device) {
  int64_t bytes = 0;
  for (const Slot& slot : plan.slots) bytes += slot.slab < 0 ? slot.bytes : 0;
  for (const int64_t slab : plan.slab_bytes) {
    check_fits_one_buffer(device, "an intermediate result", slab);
    bytes += slab;
  }
  if (bytes > device.memory_bytes) {
    fail("the computation needs {} of memory, but {} has {}. Try a smaller batch",
         format_bytes(bytes), device.name, format_bytes(device.memory_bytes));
  }
  return bytes;
}

// Completes the addresses of the caller's tensors with those of the plan's temporaries.
std::vector<Address> with_temporaries(std::vector<Address> addresses, const Plan& plan,
                                      Device& device) {
  std::vector<std::shared_ptr<Buffer>> slabs;
  for (const int64_t bytes : plan.slab_bytes) slabs.push_back(device.allocate(bytes));
  for (const Slot& slot : std::span(plan.slots).subspan(addresses.size())) {
    addresses.push_back({slabs.at(slot.slab), slot.offset});
  }
  return addresses;
}

}  // namespace

Program::Program(std::shared_ptr<Device> device, const std::vector<Assignment>& assignments,
                 const std::vector<Tensor>& reads, const std::vector<Feed>& feeds)
    : device_(std::move(device)) {
  place_feeds(feeds);
  Bindings bindings(*device_, assignments);
  for (const Tensor& tensor : reads) bindings.offer(tensor);
  for (const Feed& feed : feeds) bindings.offer(feed, {feed_buffer_, feed_offsets_.at(feed)});
  bindings.check_complete();

  const Plan plan = compile(bindings.ports(), device_->target());
  if (is_debugged("plan")) fmt::print(stderr, "{}\n", describe(plan));
  peak_bytes_ = checked_peak_bytes(plan, device_->info());
  executable_ = device_->load(plan, with_temporaries(bindings.addresses(), plan, *device_));
}

void Program::place_feeds(const std::vector<Feed>& feeds) {
  if (feeds.empty()) return;
  int64_t bytes = 0;
  for (const Feed& feed : feeds) {
    if (!feed.is<op::Input>()) fail("a feed must be an input, not {}", name_of(feed.op()));
    const int64_t offset = round_up(bytes, kTensorAlignment);
    if (!feed_offsets_.emplace(feed, offset).second) continue;
    bytes = offset + feed.type().bytes();
    check_fits_one_buffer(device_->info(), describe_input(feed), bytes);
  }
  feed_buffer_ = device_->allocate(bytes);
  staged_.resize(bytes);
  staged_changed_ = true;  // feeds start as zeros
}

std::span<std::byte> Program::stage(const Feed& feed) {
  const auto place = feed_offsets_.find(feed);
  if (place == feed_offsets_.end())
    fail("{} is not a feed of this program", to_string(feed.type()));
  staged_changed_ = true;
  return std::span(staged_).subspan(place->second, feed.type().bytes());
}

void Program::stage(const Feed& feed, std::span<const std::byte> bytes) {
  const std::span<std::byte> staged = stage(feed);
  check_byte_count(feed, bytes.size());
  std::copy(bytes.begin(), bytes.end(), staged.begin());
}

void Program::send_feeds() {
  if (staged_changed_) device_->write({feed_buffer_, 0}, staged_);
  staged_changed_ = false;
}

void Program::run() {
  send_feeds();
  executable_->run();
}

std::vector<LaunchTime> Program::profile() {
  send_feeds();
  return executable_->profile();
}

}  // namespace anygpu
