// Carries out the exchanges in one replica's plans.
#pragma once

#include <memory>

#include "device/device.h"
#include "device/staging_buffer.h"
#include "distributed/communicator.h"
#include "distributed/serial_executor.h"
#include "distributed/timeline.h"

namespace anygpu::distributed {

enum class Merge : uint8_t {
  sum,     // of float32
  leader,  // everyone gets the leader's
};

class GradientReducer {
 public:
  // The device and the team outlive it, and so does the timeline, if any.
  GradientReducer(Device& device, Communicator& team, Timeline* timeline = nullptr);
  GradientReducer(const GradientReducer&) = delete;
  GradientReducer& operator=(const GradientReducer&) = delete;
  ~GradientReducer();

  // While one lives, the plans that this thread runs exchange through that courier.
  class Scope {
   public:
    explicit Scope(GradientReducer& courier);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    GradientReducer* outer_;
  };

  static GradientReducer& current();

  // Starts one bucket on its way, as soon as the device has computed it.
  void send(std::span<const Region> tensors, Merge merge);

  // Waits for the buckets that are on their way, and puts their tensors there, in order.
  void receive(std::span<const Region> tensors);

 private:
  struct Bucket {
    std::unique_ptr<StagingBuffer> shuttle;
    int64_t capacity = 0;
    size_t tensors = 0;
  };

  StagingBuffer& next_shuttle(std::span<const Region> tensors);
  void carry(StagingBuffer& shuttle, Merge merge, size_t number);
  void note(std::string lane, std::string name, Timeline::Clock::time_point& start) const;

  Device& device_;
  Communicator& team_;
  Timeline* timeline_;
  std::vector<Bucket> buckets_;
  size_t on_their_way_ = 0;
  Timeline::Clock::time_point computing_since_ = Timeline::Clock::now();
  // These come last, since their jobs use the rest.
  SerialExecutor carrier_;
  std::unique_ptr<SerialExecutor>
      watcher_;  // for the timeline: sees when the device reaches each bucket
};

// On devices of different kinds, equal updates may round differently.
std::string kind_of(const DeviceInfo& device);

}  // namespace anygpu::distributed
