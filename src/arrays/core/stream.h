// One device's work on arrays, in the order in which it was submitted.
#pragma once

#include <atomic>
#include <deque>
#include <future>

#include "arrays/core/buffer_pool.h"
#include "arrays/core/leaves.h"
#include "runtime/compiled_graph.h"

namespace ag {

// A graph from arrays to arrays, ready to compile. Its inputs have no content.
struct ArrayGraph {
  // Copies the graph from the inputs `given` to `results`, so that it can be compiled without the
  // Lock. Any further input needs a replacement, built from given inputs that have no content.
  ArrayGraph(const Values& given, const Values& results,
             const std::map<Value, Value>& replacements = {});

  Values inputs;
  Values outputs;
  std::map<size_t, size_t> in_place = {};  // for some outputs, the input whose memory they may take
};

// Every call but Launch::run() needs the device's Lock, and releases it for waits and compiles.
class Stream {
 public:
  // A compiled ArrayGraph. It holds no memory: each run takes that from the pool.
  class Kernels;

  // The right to submit work, which one thread has at a time. Reading, uploading and compiling do
  // not need it. Taking it waits until all earlier work has been submitted.
  class Turn {
   public:
    explicit Turn(Stream& stream);

   private:
    std::unique_lock<std::recursive_timed_mutex> lock_;
  };

  // One run, with its memory.
  struct Launch {
    // An input that something else still needs, for the port that will overwrite it.
    struct Copy {
      std::shared_ptr<anygpu::Buffer> old;
      size_t port;
      int64_t bytes;
    };

    std::shared_ptr<Kernels> kernels;
    anygpu::Buffers buffers;
    std::vector<Copy> copies;
    Values results;
    bool overwrites_inputs = false;

    void run();
  };

  explicit Stream(anygpu::DeviceInfo info) : info_(std::move(info)) {}

  const anygpu::DeviceInfo& info() const { return info_; }
  int64_t bytes_in_use() const { return is_open_ ? pool_->bytes_in_use() : 0; }
  int64_t peak_bytes() const { return is_open_ ? pool_->peak_bytes() : 0; }
  int64_t budget_bytes() const { return is_open_ ? pool_->budget_bytes() : INT64_MAX; }

  // The first call of either opens the device.
  anygpu::Device& device();
  BufferPool& pool();

  Value upload(std::span<const std::byte> bytes, const anygpu::TensorType& type);

  // A copy of a stored leaf's bytes, as a leaf of a type that is at least as large.
  Value reinterpret(const Value& stored, const anygpu::TensorType& type);

  // Both throw if a check behind the value has failed.
  void verify(const CheckStatus& status);
  void download(const Value& stored, std::span<std::byte> bytes);

  void await_submissions();
  void synchronize();

  // Reads the reports of checks if many runs have left theirs unread.
  void limit_unchecked_runs();

  std::shared_ptr<Kernels> compile(const ArrayGraph& graph, anygpu::Precision precision);

  static anygpu::CompiledGraph& graph_of(Kernels& kernels);

  // Takes a stored leaf for each input, and gives `publish` one for each output. An in-place output
  // overwrites its input if that is `donated`, and a copy of it if not. If any input is
  // overwritten, `publish` is called before the run, so that no other thread can still reach the
  // old values. Within a LazyScope, another thread may enqueue the launches after this returns.
  void run(const Turn& turn, const std::shared_ptr<Kernels>& kernels, const Values& inputs,
           const std::vector<bool>& donated, const std::function<void(const Values&)>& publish);

  // The first half of run(), for work that starts on several devices at once.
  Launch prepare(const Turn& turn, const std::shared_ptr<Kernels>& kernels, const Values& inputs,
                 const std::vector<bool>& donated = {});

  // For the end of the process: no other thread gets a turn from now on.
  void keep_turn();

 private:
  // A run whose checks the host has not yet read.
  struct UncheckedRun {
    std::shared_ptr<CheckResults> results;
    std::shared_ptr<Kernels> kernels;
    std::shared_ptr<anygpu::Buffer> reports;
    std::vector<CheckStatus> inputs;
  };

  void await_published_run();
  void read_checks();

  anygpu::DeviceInfo info_;
  std::atomic<bool> is_open_ = false;
  std::shared_ptr<anygpu::Device> device_;
  std::unique_ptr<BufferPool> pool_;
  std::deque<std::shared_ptr<const UncheckedRun>> unchecked_;

  std::recursive_timed_mutex turn_;
  std::future<void> published_run_;  // one whose results arrays hold, and that may still be running
  std::vector<std::shared_ptr<const anygpu::Content>> published_results_;
};

}  // namespace ag
