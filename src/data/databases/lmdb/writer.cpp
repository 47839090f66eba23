// Each release of LMDB's library writes a format of its own, and Caffe reads that of 0.9. So this
// writes the file itself.
//
// Entries are sorted in batches. While the batches ascend, as those of every converter do, they go
// straight into one database. Otherwise there are several sorted runs, which are merged at the end.
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "data/databases/backends.h"
#include "data/databases/lmdb/tree_writer.h"

namespace anygpu::data {
namespace {

namespace fs = std::filesystem;

constexpr size_t kBatchBytes = size_t{8} << 20;

// Of two entries with one key, the newer stays.
void merge(DatabaseReader& older, DatabaseReader& newer, lmdb::TreeWriter& merged) {
  std::optional<Entry> old_entry = older.next();
  std::optional<Entry> new_entry = newer.next();
  while (old_entry || new_entry) {
    if (!new_entry || (old_entry && old_entry->key < new_entry->key)) {
      merged.append(old_entry->key, old_entry->value);
      old_entry = older.next();
    } else {
      merged.append(new_entry->key, new_entry->value);
      if (old_entry && old_entry->key == new_entry->key) old_entry = older.next();
      new_entry = newer.next();
    }
  }
}

class LmdbWriter final : public DatabaseWriter {
 public:
  explicit LmdbWriter(const fs::path& folder) : errors_("create", folder), temporary_(folder) {
    runs_.push_back(start_run());
  }

  void put(std::string_view key, std::string_view value) override {
    if (key.empty() || key.size() > lmdb::kMaxKeyBytes) {
      errors_.refuse(
          fmt::format(R"(the key "{}" has {} bytes, and LMDB takes 1 to {}; use LevelDB)", key,
                      key.size(), lmdb::kMaxKeyBytes));
    }
    if (value.size() > UINT32_MAX) errors_.refuse("LMDB takes no value of 4 GiB or more");
    batch_[std::string(key)] = value;
    batch_bytes_ += key.size() + value.size();
    if (batch_bytes_ >= kBatchBytes) write_batch();
  }

  void commit() override {
    if (!batch_.empty()) write_batch();
    run_->finish();
    while (runs_.size() > 1) merge_neighbours();
    const fs::path file = temporary_.path() / "data.mdb";
    fs::rename(runs_[0] / "data.mdb", file);
    fs::remove(runs_[0]);
    os::flush_to_disk(file);
    temporary_.publish();
  }

 private:
  fs::path start_run() {
    fs::path folder = temporary_.path() / std::to_string(runs_started_++);
    os::create_folders(folder);
    run_.emplace(folder, errors_);
    return folder;
  }

  void write_batch() {
    if (batch_.begin()->first <= run_->last_key()) {
      run_->finish();
      runs_.push_back(start_run());
    }
    for (const auto& [key, value] : batch_) run_->append(key, value);
    batch_.clear();
    batch_bytes_ = 0;
  }

  // Halves the number of runs.
  void merge_neighbours() {
    std::vector<fs::path> merged;
    for (size_t i = 0; i + 1 < runs_.size(); i += 2) {
      const os::ScopedRemoval older(runs_[i]);
      const os::ScopedRemoval newer(runs_[i + 1]);
      merged.push_back(start_run());
      merge(*read_lmdb(older.path()), *read_lmdb(newer.path()), *run_);
      run_->finish();
    }
    if (runs_.size() % 2 == 1) merged.push_back(runs_.back());
    runs_ = std::move(merged);
  }

  DatabaseErrors errors_;
  TemporaryFolder temporary_;
  std::map<std::string, std::string> batch_;
  size_t batch_bytes_ = 0;
  std::vector<fs::path> runs_;  // the oldest first
  int runs_started_ = 0;
  std::optional<lmdb::TreeWriter> run_;
};

}  // namespace

std::unique_ptr<DatabaseWriter> create_lmdb(const fs::path& folder) {
  return std::make_unique<LmdbWriter>(folder);
}

}  // namespace anygpu::data
