#include "distributed/gradient_reducer.h"

#include <utility>

#include "support/text.h"

namespace anygpu::distributed {
namespace {

thread_local GradientReducer* current_reducer = nullptr;

}  // namespace

GradientReducer::GradientReducer(Device& device, Communicator& comm, Timeline* timeline)
    : device_(device),
      comm_(comm),
      timeline_(timeline),
      watcher_(timeline != nullptr ? std::make_unique<SerialExecutor>() : nullptr) {}

// A bucket in flight may be waiting for ranks that will never send theirs.
GradientReducer::~GradientReducer() {
  if (!executor_.is_idle()) comm_.abort();
}

GradientReducer::Scope::Scope(GradientReducer& reducer)
    : outer_(std::exchange(current_reducer, &reducer)) {}

GradientReducer::Scope::~Scope() {
  current_reducer = outer_;
}

GradientReducer& GradientReducer::current() {
  if (current_reducer == nullptr) fail("an exchange between replicas cannot run on one alone");
  return *current_reducer;
}

void GradientReducer::send(std::span<const Region> tensors, Collective collective) {
  StagingBuffer& staging = next_staging_buffer(tensors);
  staging.load(tensors);
  const size_t number = in_flight_++;
  executor_.add(
      [this, &staging, collective, number] { run_collective(staging, collective, number); });
  if (!watcher_) return;
  watcher_->add([this, &staging, number] {
    staging.await_loading();
    note("device", fmt::format("compute up to bucket {}", number), computing_since_);
  });
}

void GradientReducer::receive(std::span<const Region> tensors) {
  executor_.finish();
  if (watcher_) {
    watcher_->finish();
    note("device", "wait", computing_since_);
  }
  for (const Bucket& bucket : std::span(buckets_).first(std::exchange(in_flight_, 0))) {
    bucket.staging->unload(tensors.first(bucket.tensors));
    tensors = tensors.subspan(bucket.tensors);
  }
}

StagingBuffer& GradientReducer::next_staging_buffer(std::span<const Region> tensors) {
  int64_t bytes = 0;
  for (const Region& tensor : tensors) bytes += tensor.bytes;
  if (in_flight_ == buckets_.size()) buckets_.emplace_back();
  Bucket& bucket = buckets_[in_flight_];
  if (bucket.capacity < bytes) {
    bucket = {};  // frees the old buffer first
    bucket = {device_.make_staging_buffer(bytes), bytes};
  }
  bucket.tensors = tensors.size();
  return *bucket.staging;
}

void GradientReducer::run_collective(StagingBuffer& staging, Collective collective, size_t number) {
  staging.await_loading();
  auto start = Timeline::Clock::now();
  const auto has_done = [&](std::string_view work) {
    if (timeline_ != nullptr) note("exchange", fmt::format("{} bucket {}", work, number), start);
  };
  const std::span<std::byte> bytes = staging.to_host();
  has_done("download");
  if (collective == Collective::all_reduce) {
    comm_.all_reduce({reinterpret_cast<float*>(bytes.data()), bytes.size() / sizeof(float)});
  } else {
    comm_.broadcast(bytes);
  }
  has_done(collective == Collective::all_reduce ? "sum" : "copy");
  staging.to_device();
  has_done("upload");
}

// Records a span from `start` until now, and moves `start` to now.
void GradientReducer::note(std::string track, std::string name,
                           Timeline::Clock::time_point& start) const {
  const auto now = Timeline::Clock::now();
  timeline_->add({comm_.rank(), std::move(track), std::move(name), std::exchange(start, now), now});
}

std::string kind_of(const DeviceInfo& device) {
  return join({device.name, device.version, device.driver, std::to_string(device.compute_units)},
              "\n");
}

}  // namespace anygpu::distributed
