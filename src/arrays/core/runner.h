#pragma once

#include "anygpu/device.h"
#include "arrays/core/stream.h"
#include "support/lru_cache.h"

namespace ag {

// From this size on, arrays are updated in place. Smaller ones gain more from fusing.
constexpr int64_t kInPlaceElements = int64_t{1} << 16;

// Evaluates the lazy arrays of one device. Every call needs the Lock of mutex(). Those that
// compute release it while they wait. Runners last as long as the process.
class Runner : public Stream {
 public:
  // These two are thread-safe. A thread that needs several turns takes them in the order of all().
  static Runner& of(const anygpu::DeviceInfo& info);
  static std::vector<Runner*> all();

  using Stream::Stream;

  std::mutex* mutex() { return &mutex_; }

  // Gives a leaf with the memory of each output. It also materializes the pending nodes on the way.
  Values evaluate(const Values& outputs);

  // A node is pending while some array has it as its value, and it has not been computed.
  void add_pending(const Value& node) { ++pending_[node]; }
  void drop_pending(const Value& node);
  void materialize_pending();

  // Pending arrays keep their operands' memory. As with a garbage collector, computing them each
  // time that memory has grown by some share bounds that waste.
  void materialize_if_memory_has_grown();

 private:
  // The scalars of one type travel together, and only when one of them has changed.
  struct Feed {
    std::vector<std::byte> bytes;
    Value stored;
  };

  struct Plan {
    std::shared_ptr<Kernels> kernels;
    std::map<size_t, size_t> in_place;  // from outputs to stored inputs
    std::map<anygpu::DType, Feed> feeds = {};
  };

  struct Request;

  Values compute(const Values& wanted);
  Request request_for(const Values& wanted) const;
  std::shared_ptr<Plan> plan_for(const Request& request);
  Values run_plan(const Turn& turn, Plan& plan, const Request& request);

  std::mutex mutex_;
  std::map<Value, int> pending_;  // with the number of its arrays
  anygpu::LruCache<std::string, std::shared_ptr<Plan>> plans_{1024};
  int64_t materialized_bytes_ = 0;  // in use when nothing was pending last
};

}  // namespace ag
