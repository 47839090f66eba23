#include <string>
#include <utility>
#include <vector>

#include <lmdb.h>

#include "data/database_folder.h"
#include "data/lmdb.h"

namespace anygpu::data {
namespace {

namespace fs = std::filesystem;

template <auto release>
struct Releaser {
  void operator()(auto* handle) const { release(handle); }
};
using Environment = std::unique_ptr<MDB_env, Releaser<mdb_env_close>>;
using Transaction = std::unique_ptr<MDB_txn, Releaser<mdb_txn_abort>>;

constexpr size_t kFirstMapBytes = size_t{16} << 20;
constexpr size_t kTransactionBytes = size_t{8} << 20;

struct Checker : DatabaseTask {
  using DatabaseTask::DatabaseTask;

  void operator()(int status) const {
    if (status != MDB_SUCCESS) refuse(mdb_strerror(status));
  }
};

Environment open_environment(const fs::path& folder, const Checker& check) {
  MDB_env* handle = nullptr;
  check(mdb_env_create(&handle));
  Environment environment(handle);
  check(mdb_env_set_mapsize(handle, kFirstMapBytes));
  check(mdb_env_open(handle, folder.string().c_str(), MDB_NOSYNC, 0664));
  return environment;
}

std::pair<Transaction, MDB_dbi> begin(MDB_env* environment, const Checker& check) {
  MDB_txn* handle = nullptr;
  check(mdb_txn_begin(environment, nullptr, 0, &handle));
  Transaction transaction(handle);
  MDB_dbi table = 0;
  check(mdb_dbi_open(handle, nullptr, 0, &table));
  return {std::move(transaction), table};
}

}  // namespace

struct LmdbWriter::State {
  explicit State(const fs::path& folder) : check("create", folder), draft(folder) {}

  // Returns LMDB's status, since a full map is no error.
  int try_to_store_pending() {
    auto [transaction, table] = begin(environment.get(), check);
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
  state_->environment = open_environment(state_->draft.path(), state_->check);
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
