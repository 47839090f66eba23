#include <utility>

#include <leveldb/db.h>
#include <leveldb/write_batch.h>

#include "data/databases/backends.h"
#include "data/databases/leveldb/overlay.h"
#include "os/outputs.h"
#include "os/system_files.h"

namespace anygpu::data {
namespace {

namespace fs = std::filesystem;

void check(const leveldb::Status& status, const DatabaseErrors& errors) {
  if (!status.ok()) errors.refuse(status.ToString());
}

// Sized for long records that are read in order.
leveldb::Options common_options() {
  leveldb::Options options;
  options.paranoid_checks = true;
  options.block_size = size_t{64} << 10;
  options.write_buffer_size = size_t{64} << 20;
  options.max_open_files = 100;
  // Some builds of Caffe, such as conda's, cannot read compressed tables.
  options.compression = leveldb::kNoCompression;
  return options;
}

std::unique_ptr<leveldb::DB> open(const fs::path& folder, const leveldb::Options& options,
                                  const DatabaseErrors& errors) {
  leveldb::DB* database = nullptr;
  // Under Wine, it cannot replace a file by a relative name.
  check(leveldb::DB::Open(options, fs::absolute(folder).string(), &database), errors);
  return std::unique_ptr<leveldb::DB>(database);
}

std::string_view as_text(const leveldb::Slice& slice) {
  return {slice.data(), slice.size()};
}

// Users keep other files there too, such as the mean.
bool is_part_of_database(const fs::path& file) {
  const std::string name = file.filename().string();
  return name == "CURRENT" || name.starts_with("MANIFEST-") || name.ends_with(".ldb") ||
         name.ends_with(".sst") || name.ends_with(".log");
}

class Reader final : public DatabaseReader {
 public:
  explicit Reader(const fs::path& folder) : errors_("read", folder) {
    for (const fs::path& file : os::entries_of(folder)) {
      if (is_part_of_database(file)) os::check_input(file);
    }
    leveldb::Options options = common_options();
    options.env = overlay_.get();
    database_ = open(folder, options, errors_);
    leveldb::ReadOptions reading;
    reading.verify_checksums = true;
    reading.fill_cache = false;
    cursor_.reset(database_->NewIterator(reading));
  }

  std::optional<Entry> next() override {
    if (std::exchange(is_at_start_, false)) {
      cursor_->SeekToFirst();
    } else if (cursor_->Valid()) {
      cursor_->Next();
    }
    check(cursor_->status(), errors_);
    if (!cursor_->Valid()) return std::nullopt;
    return Entry{as_text(cursor_->key()), as_text(cursor_->value())};
  }

  void rewind() override { is_at_start_ = true; }

 private:
  DatabaseErrors errors_;
  std::unique_ptr<leveldb::Env> overlay_ = make_overlay();
  std::unique_ptr<leveldb::DB> database_;
  std::unique_ptr<leveldb::Iterator> cursor_;
  bool is_at_start_ = true;
};

class Writer final : public DatabaseWriter {
 public:
  explicit Writer(const fs::path& folder) : errors_("create", folder), temporary_(folder) {
    leveldb::Options options = common_options();
    options.create_if_missing = true;
    database_ = open(temporary_.path(), options, errors_);
  }

  void put(std::string_view key, std::string_view value) override {
    check(database_->Put({}, {key.data(), key.size()}, {value.data(), value.size()}), errors_);
  }

  void commit() override {
    // Compacting no keys still moves the log into a table, which readers need not hold in memory.
    const leveldb::Slice none;
    database_->CompactRange(&none, &none);
    // A failure of the compaction shows only in the next write.
    leveldb::WriteOptions durably;
    durably.sync = true;
    leveldb::WriteBatch nothing;
    check(database_->Write(durably, &nothing), errors_);
    database_.reset();
    temporary_.publish();
  }

 private:
  DatabaseErrors errors_;
  TemporaryFolder temporary_;
  std::unique_ptr<leveldb::DB> database_;
};

}  // namespace

bool has_leveldb() {
  return true;
}

std::unique_ptr<DatabaseReader> read_leveldb(const fs::path& folder) {
  return std::make_unique<Reader>(folder);
}

std::unique_ptr<DatabaseWriter> create_leveldb(const fs::path& folder) {
  return std::make_unique<Writer>(folder);
}

}  // namespace anygpu::data
