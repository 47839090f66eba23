#include "device/shape_history.h"

#include <algorithm>

namespace anygpu {
namespace {

// How many runs without a new shape make a plan worth specializing. Each time that it happens to a
// graph the wait grows, so that many lengths which all come often do not build a set of kernels
// each.
constexpr int64_t kFirstPatience = 32;
constexpr int64_t kPatienceGrowth = 4;

size_t mixed(size_t hash, size_t value) {
  return (hash ^ value) * 0x100000001B3U + (hash >> 29U);
}

// A collision only makes kernels generic.
size_t structure_of(const Values& nodes, Precision precision) {
  auto hash = static_cast<size_t>(precision);
  for (const Value& node : nodes) {
    hash = mixed(hash, std::hash<std::string_view>()(name_of(node.op())));
    hash = mixed(hash, static_cast<size_t>(node.dtype()));
    for (const Value& input : node.inputs()) {
      hash = mixed(hash, std::ranges::lower_bound(nodes, input) - nodes.begin());
    }
  }
  return hash;
}

}  // namespace

struct ShapeHistory::Record {
  std::mutex mutex;
  std::set<size_t> specialized;  // the hashes of those sizes
  std::set<int64_t> last_sizes;
  int changes = 0;
  int64_t patience = kFirstPatience;
};

ShapeHistory::Visit ShapeHistory::visit(const Values& nodes, Precision precision) {
  Visit visit;
  std::set<int64_t> sizes;
  for (const Value& node : nodes) {
    for (const int64_t size : node.shape()) {
      visit.sizes_hash_ = mixed(visit.sizes_hash_, size);
      sizes.insert(size);
    }
  }
  {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<Record>& kept = records_.at(structure_of(nodes, precision));
    if (!kept) kept = std::make_shared<Record>();
    visit.record_ = kept;
  }
  Record& record = *visit.record_;
  const std::lock_guard lock(record.mutex);
  if (record.specialized.empty()) record.specialized.insert(visit.sizes_hash_);
  if (!record.specialized.contains(visit.sizes_hash_)) {
    ShapeChange& change = visit.change_.emplace(ShapeChange{{}, ++record.changes});
    std::ranges::set_difference(sizes, record.last_sizes,
                                std::inserter(change.sizes, change.sizes.end()));
  }
  record.last_sizes = std::move(sizes);
  visit.changes_seen_ = record.changes;
  return visit;
}

bool ShapeHistory::Visit::has_settled() {
  if (!change_) return false;
  const std::lock_guard lock(record_->mutex);
  if (changes_seen_ != record_->changes) quiet_runs_ = 0;
  changes_seen_ = record_->changes;
  if (++quiet_runs_ <= record_->patience) return false;
  record_->patience *= kPatienceGrowth;
  record_->specialized.insert(sizes_hash_);
  change_.reset();
  return true;
}

}  // namespace anygpu
