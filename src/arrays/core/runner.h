#pragma once

#include <list>
#include <unordered_map>

#include "anygpu/device.h"
#include "arrays/core/recipe.h"

namespace ag {

// Computes the arrays of one device. Every call needs the Lock. Runners last as long as the
// process.
class Runner {
 public:
  static Runner& of(const anygpu::DeviceInfo& info);
  static const std::list<Runner>& all();

  explicit Runner(anygpu::DeviceInfo info) : info_(std::move(info)) {}

  const anygpu::DeviceInfo& info() const { return info_; }
  int64_t bytes_in_use() const { return pool_ ? pool_->leased_bytes() : 0; }
  void synchronize();

  Value upload(std::span<const std::byte> bytes, const anygpu::TensorType& type);

  // Both throw if a check behind the value has failed.
  void verify(const Verdict& verdict);
  void download(const Value& stored, std::span<std::byte> bytes);

  // Gives a leaf with the memory of each output. It also settles the pending nodes on the way.
  Values evaluate(const Values& outputs);

  Recipe compile(const Values& inputs, const Values& outputs, anygpu::Precision precision);
  Values run(Recipe& recipe, const Values& stored_inputs);

  // For work on several devices at once. Within it, each one's runner may have a thread of its own.
  static void work_on_all(const std::function<void()>& work);
  Values run_within_work(Recipe& recipe, const Values& stored_inputs);
  anygpu::Device& device();

  // A node is pending while some array has it as its value, and it has not been computed.
  void add_pending(const Value& node) { ++pending_[node]; }
  void drop_pending(const Value& node);
  void settle_pending();

 private:
  class Work;

  // The scalars of one type travel together, and only when one of them has changed.
  struct Feed {
    std::vector<std::byte> bytes;
    Value stored;
  };

  struct Plan {
    Recipe recipe;
    std::map<anygpu::DType, Feed> feeds = {};
    uint64_t last_use = 0;
  };

  Value store(std::span<const std::byte> bytes, const anygpu::TensorType& type);
  Values compute(Values outputs);
  Plan& plan_for(const Values& nodes, const Values& outputs);
  void settle_if_memory_has_grown();

  anygpu::DeviceInfo info_;
  std::shared_ptr<anygpu::Device> device_;
  std::unique_ptr<Pool> pool_;
  OpenRuns open_runs_;
  std::map<Value, int> pending_;  // with the number of its arrays
  std::unordered_map<std::string, Plan> plans_;
  uint64_t runs_ = 0;
  int64_t settled_bytes_ = 0;  // in use when nothing was pending last
};

}  // namespace ag
