#pragma once

#include "caffe/interactive/host_layers.h"

namespace anygpu::caffe::interactive {

// A layer of an interactive net, with its connections and what it remembers between passes.
struct Node {
  enum class Kind : uint8_t {
    input,   // the net's user fills its tops
    split,   // its tops share its bottom's data
    source,  // it has no bottoms, so its graph is built once
    device,
    host,
  };

  // What a recurrent layer carries over, and what its last forward pass started from.
  struct State {
    Array current;
    Array previous;
  };

  Kind kind = Kind::device;
  const LayerType* type = nullptr;
  std::vector<int> bottom_ids;
  std::vector<int> top_ids;
  Blobs bottoms;
  Blobs tops;
  Blobs parameters;

  bool needs_backward = false;
  std::vector<bool> propagates;  // by bottom

  std::shared_ptr<HostLayer> host;
  std::shared_ptr<Blob> selected_rows;  // of a Filter layer

  // Of a source. A top that keeps its values is empty.
  Tops source_tops;
  std::optional<RandomKey> source_key;
  std::vector<std::shared_ptr<Feeder>> feeders;

  std::vector<Array> saved_bottoms;  // null unless the layer overwrites that bottom
  std::vector<State> states;
  uint32_t passes = 0;  // forward ones; a backward pass repeats the random numbers of the last

  bool runs_on_device(bool is_forward) const {
    if (is_forward) return kind == Kind::device || kind == Kind::source;
    return needs_backward && (kind == Kind::device || kind == Kind::split);
  }

  // The blobs that its graph reads.
  Blobs operands() const {
    Blobs blobs = bottoms;
    if (selected_rows) blobs.back() = selected_rows;
    return blobs;
  }
};

}  // namespace anygpu::caffe::interactive
