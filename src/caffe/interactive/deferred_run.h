// A run stores only the arrays that are likely to be read, so that its kernels stay fused. The
// others are computed when they are read, from the inputs that the run had.
#pragma once

#include "caffe/interactive/tracer.h"
#include "support/lru_cache.h"

namespace anygpu::caffe::interactive {

// Where copies of inputs go before those are overwritten.
using Backups = std::map<const SyncedArray*, Storage>;

// What tells apart the graphs of one trace: the places of their tensors.
class BindingKey {
 public:
  void add(const Address& address) { places_.emplace_back(address.buffer.get(), address.offset); }
  bool operator<(const BindingKey& other) const { return places_ < other.places_; }

 private:
  std::vector<std::pair<const Buffer*, int64_t>> places_;
};

// What the graphs of one net share.
struct GraphFactory {
  BoundGraph compile(const Work& work);

  std::shared_ptr<Device> device;
  Precision precision = Precision::fp32;
  SharedSlabs slabs = {};
};

// A trace, compiled to store some of its outputs.
struct CompiledTrace {
  std::shared_ptr<const Trace> trace;
  std::shared_ptr<GraphFactory> factory;
  std::shared_ptr<Backups> backups;

  std::vector<Tensor> targets = {};  // by output; without a device if the output is not stored
  std::vector<Trace::Input> deferred_inputs = {};  // what the deferred outputs depend on
  std::map<Value, Tensor> saved = {};              // those of them that it copies and overwrites
  std::optional<BoundGraph> graph = {};

  struct Replay {
    std::vector<Tensor> targets;
    std::optional<BoundGraph> graph;
  };
  LruCache<BindingKey, Replay> replays{8};
};

// The latest run of a compiled trace. Its deferred arrays own it.
class DeferredRun {
 public:
  explicit DeferredRun(std::shared_ptr<CompiledTrace> compiled) : compiled_(std::move(compiled)) {}

  const std::shared_ptr<const Trace>& trace() const { return compiled_->trace; }
  bool has_unchanged_inputs() const;
  void stage_feeds(BoundGraph& graph) const;

  // Copies an input that is about to be overwritten on the device.
  void preserve(const SyncedArray& input);

  // Stores all its deferred arrays of one role.
  void compute(SyncedArray::Role role);

 private:
  Tensor as_it_was(const Trace::Input& input) const;

  std::shared_ptr<CompiledTrace> compiled_;
  std::map<Value, Tensor> preserved_;
};

}  // namespace anygpu::caffe::interactive
