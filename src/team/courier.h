// Carries out the exchanges in one replica's plans.
#pragma once

#include <memory>

#include "device/device.h"
#include "device/shuttle.h"
#include "team/lane.h"
#include "team/team.h"
#include "team/timeline.h"

namespace anygpu::team {

enum class Merge : uint8_t {
  sum,     // of float32
  leader,  // everyone gets the leader's
};

class Courier {
 public:
  // The device and the team outlive it, and so does the timeline, if any.
  Courier(Device& device, Team& team, Timeline* timeline = nullptr);
  Courier(const Courier&) = delete;
  Courier& operator=(const Courier&) = delete;
  ~Courier();

  // While one lives, the plans that this thread runs exchange through that courier.
  class Duty {
   public:
    explicit Duty(Courier& courier);
    Duty(const Duty&) = delete;
    Duty& operator=(const Duty&) = delete;
    ~Duty();

   private:
    Courier* outer_;
  };

  static Courier& on_duty();

  // Starts one bucket on its way, as soon as the device has computed it.
  void send(std::span<const Region> tensors, Merge merge);

  // Waits for the buckets that are on their way, and puts their tensors there, in order.
  void receive(std::span<const Region> tensors);

 private:
  struct Bucket {
    std::unique_ptr<Shuttle> shuttle;
    int64_t capacity = 0;
    size_t tensors = 0;
  };

  Shuttle& next_shuttle(std::span<const Region> tensors);
  void carry(Shuttle& shuttle, Merge merge, size_t number);
  void note(std::string lane, std::string name, Timeline::Clock::time_point& start) const;

  Device& device_;
  Team& team_;
  Timeline* timeline_;
  std::vector<Bucket> buckets_;
  size_t on_their_way_ = 0;
  Timeline::Clock::time_point computing_since_ = Timeline::Clock::now();
  // These come last, since their jobs use the rest.
  Lane carrier_;
  std::unique_ptr<Lane> watcher_;  // for the timeline: sees when the device reaches each bucket
};

// On devices of different kinds, equal updates may round differently.
std::string kind_of(const DeviceInfo& device);

}  // namespace anygpu::team
