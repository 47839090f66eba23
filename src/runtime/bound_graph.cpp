#include "runtime/bound_graph.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "device/debugging.h"
#include "runtime/memory_limits.h"
#include "support/error.h"
#include "support/integers.h"

namespace anygpu {
namespace {

// Gives each assigned tensor, and each input that the assigned values depend on, one port.
class Bindings {
 public:
  Bindings(const Device& device, const std::vector<Assignment>& assignments) : device_(device) {
    std::vector<Value> outputs;
    outputs.reserve(assignments.size());
    for (const Assignment& assignment : assignments) outputs.push_back(assignment.value);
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

  void bind(const Port& port, const Address& address) {
    unbound_.erase(port.input);
    ports_.push_back(port);
    addresses_.push_back(address);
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

}  // namespace

std::shared_ptr<Buffer> SharedSlabs::take(Device& device, size_t index, int64_t bytes) {
  Slab& slab = slabs_[index];
  std::shared_ptr<Buffer> buffer = slab.buffer.lock();
  if (buffer && slab.bytes >= bytes) return buffer;
  buffer = device.allocate(bytes);
  slab = {buffer, bytes};
  return buffer;
}

BoundGraph::BoundGraph(std::shared_ptr<Device> device, const std::vector<Assignment>& assignments,
                       const std::vector<Tensor>& reads, const std::vector<Feed>& feeds,
                       Precision precision, Backlog* backlog, Author author, SharedSlabs* slabs)
    : device_(std::move(device)) {
  place_feeds(feeds);
  Bindings bindings(*device_, assignments);
  for (const Tensor& tensor : reads) bindings.offer(tensor);
  for (const Feed& feed : feeds) bindings.offer(feed, address_of(feed));
  bindings.check_complete();
  graph_ = std::make_shared<CompiledGraph>(*device_, bindings.ports(), precision, author);
  if (const auto& log = graph_->check_log()) {
    for (const Assignment& assignment : assignments) assignment.tensor.depend_on(log);
  }

  const auto load = [device = device_, graph = graph_, addresses = bindings.addresses(), slabs] {
    graph->load(addresses);
    Buffers buffers;
    for (const Address& address : addresses) buffers.push_back(address.buffer);
    for (size_t i = 0; i < graph->slab_bytes().size(); ++i) {
      const int64_t bytes = graph->slab_bytes()[i];
      buffers.push_back(slabs != nullptr ? slabs->take(*device, i, bytes)
                                         : device->allocate(bytes));
    }
    graph->bind(std::move(buffers));
  };
  if (backlog == nullptr) {
    load();
  } else {
    backlog->add(graph_->plan(), feed_bytes_, load);
  }
}

void BoundGraph::place_feeds(const std::vector<Feed>& feeds) {
  const bool keeps_apart = is_debugged(Debug::buffers);
  int64_t bytes = 0;
  for (const Feed& feed : feeds) {
    if (!feed.is<op::Input>()) fail("a feed must be an input, not {}", name_of(feed.op()));
    const int64_t offset = round_up(bytes, kTensorAlignment);
    if (!feed_offsets_.emplace(feed, offset).second) continue;
    check_fits_one_buffer(device_->info(), describe_input(feed), feed.type().bytes());
    bytes = offset + feed.type().bytes();
    if (transfers_.empty() || keeps_apart ||
        bytes - transfers_.back().offset > device_->info().max_buffer_bytes) {
      transfers_.push_back({offset, 0, nullptr});
    }
    transfers_.back().bytes = bytes - transfers_.back().offset;
    feed_transfers_[feed] = transfers_.size() - 1;
  }
  for (Transfer& transfer : transfers_) transfer.buffer = device_->allocate(transfer.bytes);
  feed_bytes_ = bytes;
  staged_changed_ = true;  // feeds start as zeros
}

Address BoundGraph::address_of(const Feed& feed) const {
  const Transfer& transfer = transfers_[feed_transfers_.at(feed)];
  return {transfer.buffer, feed_offsets_.at(feed) - transfer.offset};
}

std::span<std::byte> BoundGraph::staged_content(const Feed& feed) {
  const auto place = feed_offsets_.find(feed);
  if (place == feed_offsets_.end())
    fail("{} is not a feed of this program", to_string(feed.type()));
  staged_.resize(feed_bytes_);
  return std::span(staged_).subspan(place->second, feed.type().bytes());
}

std::span<std::byte> BoundGraph::stage(const Feed& feed) {
  staged_changed_ = true;
  return staged_content(feed);
}

void BoundGraph::stage(const Feed& feed, std::span<const std::byte> bytes) {
  const std::span<std::byte> staged = staged_content(feed);
  check_byte_count(feed, bytes.size());
  if (bytes.empty() || std::memcmp(bytes.data(), staged.data(), bytes.size()) == 0) return;
  std::ranges::copy(bytes, staged.begin());
  staged_changed_ = true;
}

void BoundGraph::stage_like(BoundGraph& other, const std::vector<Feed>& feeds) {
  for (const Feed& feed : feeds) stage(feed, other.staged_content(feed));
}

void BoundGraph::send_feeds() {
  if (!staged_changed_) return;
  staged_.resize(feed_bytes_);
  for (const Transfer& transfer : transfers_) {
    device_->write({transfer.buffer, 0},
                   std::span(staged_).subspan(transfer.offset, transfer.bytes));
  }
  staged_changed_ = false;
}

void BoundGraph::run() {
  send_feeds();
  graph_->run();
}

std::vector<LaunchTime> BoundGraph::profile() {
  send_feeds();
  return graph_->profile();
}

}  // namespace anygpu
