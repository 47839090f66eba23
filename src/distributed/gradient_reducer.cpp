#include "distributed/gradient_reducer.h"

#include <utility>

#include "support/text.h"

namespace anygpu::distributed {
namespace {

thread_local GradientReducer* courier_on_duty = nullptr;

}  // namespace

GradientReducer::GradientReducer(Device& device, Communicator& team, Timeline* timeline)
    : device_(device),
      team_(team),
      timeline_(timeline),
      watcher_(timeline != nullptr ? std::make_unique<SerialExecutor>() : nullptr) {}

// A bucket that is still on its way may be waiting for members that will never send theirs.
GradientReducer::~GradientReducer() {
  if (!carrier_.is_idle()) team_.abandon();
}

GradientReducer::Scope::Scope(GradientReducer& courier)
    : outer_(std::exchange(courier_on_duty, &courier)) {}

GradientReducer::Scope::~Scope() {
  courier_on_duty = outer_;
}

GradientReducer& GradientReducer::current() {
  if (courier_on_duty == nullptr) fail("an exchange between replicas cannot run on one alone");
  return *courier_on_duty;
}

void GradientReducer::send(std::span<const Region> tensors, Merge merge) {
  StagingBuffer& shuttle = next_shuttle(tensors);
  shuttle.load(tensors);
  const size_t number = on_their_way_++;
  carrier_.add([this, &shuttle, merge, number] { carry(shuttle, merge, number); });
  if (!watcher_) return;
  watcher_->add([this, &shuttle, number] {
    shuttle.await_loading();
    note("device", fmt::format("compute up to bucket {}", number), computing_since_);
  });
}

void GradientReducer::receive(std::span<const Region> tensors) {
  carrier_.finish();
  if (watcher_) {
    watcher_->finish();
    note("device", "wait", computing_since_);
  }
  for (const Bucket& bucket : std::span(buckets_).first(std::exchange(on_their_way_, 0))) {
    bucket.shuttle->unload(tensors.first(bucket.tensors));
    tensors = tensors.subspan(bucket.tensors);
  }
}

StagingBuffer& GradientReducer::next_shuttle(std::span<const Region> tensors) {
  int64_t bytes = 0;
  for (const Region& tensor : tensors) bytes += tensor.bytes;
  if (on_their_way_ == buckets_.size()) buckets_.emplace_back();
  Bucket& bucket = buckets_[on_their_way_];
  if (bucket.capacity < bytes) {
    bucket = {};  // its memory comes free first
    bucket = {device_.make_staging_buffer(bytes), bytes};
  }
  bucket.tensors = tensors.size();
  return *bucket.shuttle;
}

void GradientReducer::carry(StagingBuffer& shuttle, Merge merge, size_t number) {
  shuttle.await_loading();
  auto start = Timeline::Clock::now();
  const auto has_done = [&](std::string_view work) {
    if (timeline_ != nullptr) note("exchange", fmt::format("{} bucket {}", work, number), start);
  };
  const std::span<std::byte> bytes = shuttle.to_host();
  has_done("download");
  if (merge == Merge::sum) {
    team_.sum({reinterpret_cast<float*>(bytes.data()), bytes.size() / sizeof(float)});
  } else {
    team_.copy_from_leader(bytes);
  }
  has_done(merge == Merge::sum ? "sum" : "copy");
  shuttle.to_device();
  has_done("upload");
}

// The span ends now, and the next one starts.
void GradientReducer::note(std::string lane, std::string name,
                           Timeline::Clock::time_point& start) const {
  const auto now = Timeline::Clock::now();
  timeline_->add({team_.index(), std::move(lane), std::move(name), std::exchange(start, now), now});
}

std::string kind_of(const DeviceInfo& device) {
  return join({device.name, device.version, device.driver, std::to_string(device.compute_units)},
              "\n");
}

}  // namespace anygpu::distributed
