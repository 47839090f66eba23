// Runs the collectives in one replica's plans, in buckets that overlap with the backward pass.
#pragma once

#include <memory>

#include "device/device.h"
#include "device/staging_buffer.h"
#include "distributed/communicator.h"
#include "distributed/serial_executor.h"
#include "distributed/timeline.h"
#include "support/non_copyable.h"

namespace anygpu::distributed {

enum class Collective : uint8_t {
  all_reduce,  // sums float32
  broadcast,   // from the root
};

class GradientReducer : NonCopyable {
 public:
  // The device, the communicator and the timeline, if any, must outlive it.
  GradientReducer(Device& device, Communicator& comm, Timeline* timeline = nullptr);
  ~GradientReducer();

  // Makes the plans that this thread runs use `reducer`, until the scope ends.
  class Scope : NonCopyable {
   public:
    explicit Scope(GradientReducer& reducer);
    ~Scope();

   private:
    GradientReducer* outer_;
  };

  static GradientReducer& current();

  // Starts the collective for one bucket, as soon as the device has computed it.
  void send(std::span<const Region> tensors, Collective collective);

  // Waits for the buckets in flight, and copies their results into `tensors`, in order.
  void receive(std::span<const Region> tensors);

 private:
  struct Bucket {
    std::unique_ptr<StagingBuffer> staging;
    int64_t capacity = 0;
    size_t tensors = 0;
  };

  StagingBuffer& next_staging_buffer(std::span<const Region> tensors);
  void run_collective(StagingBuffer& staging, Collective collective, size_t number);
  void note(std::string track, std::string name, Timeline::Clock::time_point& start) const;

  Device& device_;
  Communicator& comm_;
  Timeline* timeline_;
  std::vector<Bucket> buckets_;
  size_t in_flight_ = 0;
  Timeline::Clock::time_point computing_since_ = Timeline::Clock::now();
  // These come last, since their jobs use the rest.
  SerialExecutor executor_;
  std::unique_ptr<SerialExecutor> watcher_;  // records when the device reaches each bucket
};

// On devices of different kinds, equal updates may round differently.
std::string kind_of(const DeviceInfo& device);

}  // namespace anygpu::distributed
