#include "device/shape_history.h"

#include <algorithm>

#include "support/hash.h"

namespace anygpu {
namespace {

// How many runs without a new shape make a plan worth specializing. Each time that it happens to a
// graph the wait grows, so that many lengths which all come often do not build a set of kernels
// each.
constexpr int64_t kFirstPatience = 32;
constexpr int64_t kPatienceGrowth = 4;

// The nodes that depend on the graph's data. The others make constants and first weights, which
// lazy arrays compute in the first run and read as inputs afterwards.
Values essential_nodes(const Values& nodes) {
  constexpr int64_t kFewScalars = 256;
  Values found;
  const auto is_found = [&](const Value& x) { return std::ranges::binary_search(found, x); };
  for (const Value& node : nodes) {
    const bool is_data = node.is<op::Input>() && (node.rank() > 1 || node.size() > kFewScalars);
    if (is_data || std::ranges::any_of(node.inputs(), is_found)) found.push_back(node);
  }
  std::erase_if(found, [](const Value& node) { return node.is<op::Input>(); });
  return found.empty() ? nodes : found;
}

// A collision only makes kernels generic.
size_t structure_of(const Values& nodes, Precision precision) {
  auto hash = static_cast<size_t>(precision);
  for (const Value& node : nodes) {
    hash = hash_combine(hash, std::hash<std::string_view>()(name_of(node.op())));
    hash = hash_combine(hash, static_cast<size_t>(node.dtype()));
    for (const Value& input : node.inputs()) {
      const auto place = std::ranges::lower_bound(nodes, input);
      hash =
          hash_combine(hash, place != nodes.end() && *place == input ? place - nodes.begin() : -1);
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

ShapeHistory::Visit ShapeHistory::visit(const Values& graph, Precision precision) {
  const Values nodes = essential_nodes(graph);
  Visit visit;
  std::set<int64_t> sizes;
  for (const Value& node : nodes) {
    for (const Value& tensor : concatenated({node}, node.inputs())) {
      for (const int64_t size : tensor.shape()) {
        visit.sizes_hash_ = hash_combine(visit.sizes_hash_, size);
        sizes.insert(size);
      }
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
  if (record.specialized.empty() && !expects_changes_) record.specialized.insert(visit.sizes_hash_);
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
