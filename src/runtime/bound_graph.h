#pragma once

#include "runtime/backlog.h"
#include "runtime/compiled_graph.h"
#include "runtime/tensor.h"

namespace anygpu {

// A graph input that the host supplies anew for each run, such as a batch or a learning rate.
using Feed = Value;

struct Assignment {
  Tensor tensor;
  Value value;
};

// Memory for temporaries, which the graphs of one device can share because they run in turn.
class SharedSlabs {
 public:
  std::shared_ptr<Buffer> take(Device& device, size_t index, int64_t bytes);

 private:
  struct Slab {
    std::weak_ptr<Buffer> buffer;
    int64_t bytes = 0;
  };

  std::map<size_t, Slab> slabs_;
};

// A CompiledGraph that stays bound to the same tensors. Running it allocates nothing and waits for
// nothing. A check that fails is thrown when a tensor is next read.
class BoundGraph {
 public:
  // Every input that the assigned values depend on is a feed, or the value() of an assigned tensor
  // or of one in `reads`. Unused ones are harmless. All values see the tensors' old content.
  // With a backlog the graph is only planned, and can run once the backlog has been loaded.
  BoundGraph(std::shared_ptr<Device> device, const std::vector<Assignment>& assignments,
             const std::vector<Tensor>& reads, const std::vector<Feed>& feeds = {},
             Precision precision = Precision::fp32, Backlog* backlog = nullptr,
             Author author = Author::user, SharedSlabs* slabs = nullptr);

  // Host memory for a feed's next content. All feeds travel in one transfer, with the next run.
  // Content stays until it is changed, and a run with no new content transfers nothing.
  std::span<std::byte> stage(const Feed& feed);

  template <typename Scalar>
  void set(const Feed& feed, Scalar scalar) {
    stage(feed, std::as_bytes(std::span(&scalar, 1)));
  }

  // Takes exactly the feed's bytes.
  void stage(const Feed& feed, std::span<const std::byte> bytes);

  // Stages what another graph last got for these feeds, which both have.
  void stage_like(BoundGraph& other, const std::vector<Feed>& feeds);

  void run();

  int launch_count() const { return graph_->launch_count(); }
  // A launch within a scan is listed once, with the time and cost of all its steps.
  std::vector<LaunchTime> profile();

  // Device memory for every tensor, feed and temporary that it uses.
  int64_t peak_bytes() const { return graph_->peak_bytes(); }

 private:
  // A part of staged_ and its buffer. Usually one transfer holds all feeds.
  struct Transfer {
    int64_t offset;
    int64_t bytes;
    std::shared_ptr<Buffer> buffer;
  };

  void place_feeds(const std::vector<Feed>& feeds);
  std::span<std::byte> staged_content(const Feed& feed);
  Address address_of(const Feed& feed) const;
  void send_feeds();

  std::shared_ptr<Device> device_;
  std::map<Feed, int64_t> feed_offsets_;
  std::map<Feed, size_t> feed_transfers_;
  int64_t feed_bytes_ = 0;
  std::vector<std::byte> staged_;  // empty until it is needed
  bool staged_changed_ = false;
  std::vector<Transfer> transfers_;
  std::shared_ptr<CompiledGraph> graph_;
};

}  // namespace anygpu
