#include "data/lmdb.h"

#include <string>
#include <utility>
#include <vector>

#include <lmdb.h>

#include "data/database_folder.h"

namespace anygpu::data {
namespace {

namespace fs = std::filesystem;

template <auto release>
struct Releaser {
  void operator()(auto* handle) const { release(handle); }
};
using Environment = std::unique_ptr<MDB_env, Releaser<mdb_env_close>>;
using Transaction = std::unique_ptr<MDB_txn, Releaser<mdb_txn_abort>>;
using Cursor = std::unique_ptr<MDB_cursor, Releaser<mdb_cursor_close>>;

constexpr size_t kFirstMapBytes = size_t{16} << 20;
constexpr size_t kTransactionBytes = size_t{8} << 20;

struct Checker : DatabaseTask {
  using DatabaseTask::DatabaseTask;

  void operator()(int status) const {
    if (status != MDB_SUCCESS) refuse(mdb_strerror(status));
  }
};

Environment open_environment(const fs::path& folder, unsigned flags, const Checker& check) {
  MDB_env* handle = nullptr;
  check(mdb_env_create(&handle));
  Environment environment(handle);
  // LMDB raises this to the size of the content. Without it, a reader would reserve the terabyte
  // of address space that many writers ask for.
  check(mdb_env_set_mapsize(handle, kFirstMapBytes));
  check(mdb_env_open(handle, folder.string().c_str(), flags, 0664));
  return environment;
}

std::pair<Transaction, MDB_dbi> begin(MDB_env* environment, unsigned flags, const Checker& check) {
  MDB_txn* handle = nullptr;
  check(mdb_txn_begin(environment, nullptr, flags, &handle));
  Transaction transaction(handle);
  MDB_dbi table = 0;
  check(mdb_dbi_open(handle, nullptr, 0, &table));
  return {std::move(transaction), table};
}

uintmax_t data_file_bytes(const fs::path& folder, const Checker& check) {
  std::error_code error;
  if (!fs::exists(folder, error)) check.refuse(error ? error.message() : "it does not exist");
  const uintmax_t bytes = fs::file_size(folder / "data.mdb", error);
  if (error) check.refuse("an LMDB is a folder that holds data.mdb, and this is not one");
  if (bytes == 0) check.refuse("its data.mdb is empty; make the database again");
  return bytes;
}

std::string_view as_text(const MDB_val& value) {
  return {static_cast<const char*>(value.mv_data), value.mv_size};
}

}  // namespace

struct LmdbReader::State {
  explicit State(const fs::path& folder) : check("read", folder) {}

  Checker check;
  Environment environment;
  Transaction transaction;
  Cursor cursor;
  MDB_cursor_op step = MDB_FIRST;
  int64_t size = 0;
};

LmdbReader::LmdbReader(const fs::path& folder) : state_(std::make_unique<State>(folder)) {
  const Checker& check = state_->check;
  const uintmax_t file_bytes = data_file_bytes(folder, check);
  state_->environment = open_environment(folder, MDB_RDONLY | MDB_NOLOCK | MDB_NOTLS, check);

  MDB_envinfo extent{};
  MDB_stat counts{};
  check(mdb_env_info(state_->environment.get(), &extent));
  check(mdb_env_stat(state_->environment.get(), &counts));
  // The file is mapped, so touching a page beyond its end would kill the process.
  if ((extent.me_last_pgno + 1) * uintmax_t{counts.ms_psize} > file_bytes) {
    check.refuse("its data.mdb is cut short; copy or make the database again");
  }
  state_->size = static_cast<int64_t>(counts.ms_entries);

  auto [transaction, table] = begin(state_->environment.get(), MDB_RDONLY, check);
  state_->transaction = std::move(transaction);
  MDB_cursor* cursor = nullptr;
  check(mdb_cursor_open(state_->transaction.get(), table, &cursor));
  state_->cursor.reset(cursor);
}

LmdbReader::~LmdbReader() = default;

int64_t LmdbReader::size() const {
  return state_->size;
}

std::optional<Entry> LmdbReader::next() {
  MDB_val key{};
  MDB_val value{};
  const MDB_cursor_op step = std::exchange(state_->step, MDB_NEXT);
  const int status = mdb_cursor_get(state_->cursor.get(), &key, &value, step);
  if (status == MDB_NOTFOUND) return std::nullopt;
  state_->check(status);
  return Entry{as_text(key), as_text(value)};
}

void LmdbReader::rewind() {
  state_->step = MDB_FIRST;
}

struct LmdbWriter::State {
  explicit State(const fs::path& folder) : check("create", folder), draft(folder) {}

  // Returns LMDB's status, since a full map is no error.
  int try_to_store_pending() {
    auto [transaction, table] = begin(environment.get(), 0, check);
    for (auto& [key, value] : pending) {
      MDB_val key_bytes{key.size(), key.data()};
      MDB_val value_bytes{value.size(), value.data()};
      const int status = mdb_put(transaction.get(), table, &key_bytes, &value_bytes, 0);
      if (status != MDB_SUCCESS) return status;
    }
    return mdb_txn_commit(transaction.release());
  }

  void store_pending() {
    int status = try_to_store_pending();
    while (status == MDB_MAP_FULL) {
      map_bytes *= 2;
      check(mdb_env_set_mapsize(environment.get(), map_bytes));
      status = try_to_store_pending();
    }
    check(status);
    pending.clear();
    pending_bytes = 0;
  }

  Checker check;
  DraftFolder draft;
  Environment environment;
  size_t map_bytes = kFirstMapBytes;
  std::vector<std::pair<std::string, std::string>> pending;
  size_t pending_bytes = 0;
};

LmdbWriter::LmdbWriter(const fs::path& folder) : state_(std::make_unique<State>(folder)) {
  state_->environment = open_environment(state_->draft.path(), MDB_NOSYNC, state_->check);
}

LmdbWriter::~LmdbWriter() = default;

void LmdbWriter::put(std::string_view key, std::string_view value) {
  state_->pending.emplace_back(key, value);
  state_->pending_bytes += key.size() + value.size();
  if (state_->pending_bytes >= kTransactionBytes) state_->store_pending();
}

void LmdbWriter::commit() {
  state_->store_pending();
  state_->check(mdb_env_sync(state_->environment.get(), 1));
  state_->environment.reset();
  state_->draft.publish();
}

}  // namespace anygpu::data
