// Adds the forward and backward passes of layers to a trace.
#pragma once

#include "caffe/interactive/executor.h"
#include "caffe/interactive/structure.h"

namespace anygpu::caffe::interactive {

class LayerTracer {
 public:
  // `actions` are all that the trace will hold.
  LayerTracer(Structure& structure, Workspace& workspace, Tracer& tracer, const Actions& actions);

  void forward(int index);
  void backward(int index);

 private:
  // The graph of one layer. Its own nodes are newer than `start`.
  struct Built {
    Values bottoms;
    Values parameters;
    Value start;
    Tops tops;
  };

  void forward_source(int index);
  void write_tops(int index, const Tops& tops);
  Built build(int index, Values bottoms, Array Node::State::*state);
  Built rebuild(int index);
  Value read_for_backward(const Array& array);
  void feed_random_key(int index, const std::optional<RandomKey>& key);
  void accumulate(const Blob& parameter, const Value& gradient);

  Structure& structure_;
  Workspace& workspace_;
  Tracer& tracer_;
  int last_forward_ = -1;
  bool recomputes_ = false;
  bool updates_ = false;
  std::map<int, Built> built_;
};

}  // namespace anygpu::caffe::interactive
