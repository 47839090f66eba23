#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "compiler/ir/plan.h"
#include "compiler/ir/target.h"
#include "device/cost.h"
#include "device/device_info.h"
#include "device/shape_history.h"

namespace anygpu {

class StagingBuffer;

// A block of a device's memory.
class Buffer {
 public:
  virtual ~Buffer() = default;
};

// Every tensor starts at a multiple of kTensorAlignment bytes.
struct Address {
  std::shared_ptr<Buffer> buffer;
  int64_t offset = 0;

  bool operator==(const Address&) const = default;
};

// Where a slot lies: in which of a list of buffers, and where in it.
struct Place {
  int buffer = 0;
  int64_t offset = 0;
  Motion motion = {};
};

struct Placement {
  std::vector<std::shared_ptr<Buffer>> buffers;  // in the order in which slots first use them
  std::vector<Place> places;                     // by slot
};

Placement placement_of(const Plan& plan, const std::vector<Address>& addresses);

struct LaunchTime {
  std::string name;
  std::vector<std::string> origins;  // the layers that it serves
  double seconds = 0;
  int kernel_count = 1;  // it runs that many of the plan's kernels, in their order
  Cost cost = {};        // of those kernels; a CompiledGraph fills it in
};

// A plan, built for a device and bound to its memory.
class Executable {
 public:
  virtual ~Executable() = default;

  // Enqueues every launch. Waits only when the device is far behind.
  virtual void run() = 0;

  // From now on it runs on these, in place of the buffers of its placement. It does not keep them
  // alive.
  virtual void rebind(std::span<Buffer* const> buffers) = 0;

  virtual int launch_count() const = 0;

  // Times each launch alone, by the host's clock. Leaves the outputs undefined.
  virtual std::vector<LaunchTime> profile() = 0;
};

// Work runs in the order in which it was asked for. A device is thread-safe, but each of its
// executables serves one thread at a time.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;
  virtual const Target& target() const = 0;

  virtual std::shared_ptr<Buffer> allocate(int64_t bytes) = 0;

  // Returns once `bytes` may be reused, which can be before the device has them.
  virtual void write(const Address& to, std::span<const std::byte> bytes) = 0;

  // Takes its turn in the device's work, and does not wait.
  virtual void copy(const Address& from, const Address& to, int64_t bytes) = 0;

  // Waits for all earlier work.
  virtual void read(const Address& from, std::span<std::byte> bytes) = 0;
  virtual void finish() = 0;

  virtual std::unique_ptr<StagingBuffer> make_staging_buffer(int64_t bytes) = 0;

  // addresses[i] is where the plan's slot i lives.
  virtual std::unique_ptr<Executable> load(const Plan& plan,
                                           const std::vector<Address>& addresses) = 0;

  ShapeHistory& shape_history() { return shape_history_; }

 private:
  ShapeHistory shape_history_;
};

}  // namespace anygpu
