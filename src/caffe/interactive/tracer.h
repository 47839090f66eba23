// Turns reads and writes of arrays into one graph.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "caffe/interactive/synced_array.h"
#include "caffe/net/pass.h"

namespace anygpu::caffe::interactive {

// A graph over arrays. It does not keep them alive, because deferred arrays keep it alive.
struct Trace {
  struct Input {
    std::weak_ptr<SyncedArray> array;
    Tensor tensor;
  };

  struct Output {
    std::weak_ptr<SyncedArray> array;
    Value value;
    bool is_required = false;  // else it may be deferred
  };

  // Those of `inputs` that the values depend on.
  std::vector<Input> inputs_of(const Values& values) const;

  std::vector<Input> inputs;
  std::vector<Output> outputs;
  Work work;  // on tensors that are not arrays
};

// A trace, and what it takes to run it again.
struct GuardedTrace {
  // Repeats the tracer's questions in their order, as long as they get the same answers.
  bool is_valid() const;

  std::shared_ptr<Trace> trace = std::make_shared<Trace>();
  std::vector<std::function<bool()>> guards;
  std::vector<std::function<void(BoundGraph&)>> stagers;  // of its feeds
};

class Tracer {
 public:
  explicit Tracer(Workspace& workspace) : workspace_(workspace) {}

  // The tensor that holds the array when the run starts.
  Tensor tensor_of(const Array& array);

  // These three give what was written earlier in the trace, if anything was.
  Value read(const Array& array);
  // Returns an empty Value for an array that is known to be all zeros.
  Value read_unless_zero(const Array& array);
  // A deferred array stays so, and its computation becomes part of this graph.
  Value read_or_recompute(const Array& array);

  // Fills an array that has another shape, unless this trace writes it first.
  void expect_shape(const Array& array, const Shape& shape, float value);

  void write(const Array& array, const Value& value, bool is_required);
  // Lets what was written to the array be deferred after all.
  void release(const Array& array);

  void add(const Work& work, std::function<void(BoundGraph&)> stage = {});

  // Makes the trace depend on the answer to a question about things outside it.
  template <typename Question>
  auto ask(const Question& question) {
    auto answer = question();
    result_.guards.emplace_back([question, answer] { return question() == answer; });
    return answer;
  }

  GuardedTrace finish() &&;

 private:
  Trace::Output* output_of(const Array& array);
  bool borrow_from(const Array& deferred);

  Workspace& workspace_;
  GuardedTrace result_;
  std::map<const SyncedArray*, Tensor> tensors_;
  std::map<const SyncedArray*, size_t> output_indices_;
  std::map<const DeferredRun*, bool> can_borrow_;
};

}  // namespace anygpu::caffe::interactive
