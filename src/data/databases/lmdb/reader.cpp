// LMDB's library trusts its file: a damaged page kills the process, and every page that was read
// counts towards its memory. So this walks the B+ tree itself, and checks each step.
#include <algorithm>
#include <cstring>
#include <fstream>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "data/databases/backends.h"
#include "data/databases/lmdb/format.h"
#include "os/outputs.h"

namespace anygpu::data {
namespace {

namespace fs = std::filesystem;
using namespace lmdb;

constexpr size_t kMaxDepth = 32;
constexpr size_t kMaxPageBytes = size_t{1} << 16;

// Reads ahead, because most pages are needed in file order.
class DataFile {
 public:
  DataFile(const fs::path& folder, const DatabaseErrors& errors) : errors_(errors) {
    std::error_code error;
    if (!fs::exists(folder, error)) errors.refuse(error ? error.message() : "it does not exist");
    size_ = fs::file_size(folder / "data.mdb", error);
    if (error) errors.refuse("an LMDB is a folder that holds data.mdb, and this is not one");
    if (size_ == 0) errors.refuse("its data.mdb is empty; make the database again");
    os::check_input(folder / "data.mdb");
    stream_.open(folder / "data.mdb", std::ios::binary);
    if (!stream_) errors.refuse("its data.mdb cannot be opened; check its permissions");
  }

  uint64_t size() const { return size_; }

  // Valid until the next call.
  std::string_view read(uint64_t at, uint64_t count) {
    if (at > size_ || count > size_ - at) refuse_as_truncated();
    if (at < start_ || at + count > start_ + window_.size()) {
      const bool goes_on = at >= start_ && at <= start_ + window_.size() + kAheadBytes;
      window_.resize(std::min(size_ - at, std::max(count, goes_on ? kAheadBytes : 0)));
      start_ = at;
      stream_.seekg(static_cast<std::streamoff>(at));
      if (!stream_.read(window_.data(), std::ssize(window_))) refuse_as_truncated();
    }
    return std::string_view(window_).substr(at - start_, count);
  }

  [[noreturn]] void refuse_as_truncated() const {
    errors_.refuse("its data.mdb is cut short; copy or make the database again");
  }

 private:
  static constexpr uint64_t kAheadBytes = uint64_t{1} << 17;

  const DatabaseErrors& errors_;
  std::ifstream stream_;
  uint64_t size_ = 0;
  uint64_t start_ = 0;
  std::string window_;
};

class LmdbReader final : public DatabaseReader {
 public:
  explicit LmdbReader(const fs::path& folder) : errors_("read", folder), file_(folder, errors_) {
    if (take<Meta>(file_.read(version_.header_bytes, sizeof(Meta))).magic != kMagic) {
      version_ = kLmdb10;
    }
    meta_ = meta_page(0);
    page_bytes_ = meta_.free_pages.page_bytes;
    require(page_bytes_ >= version_.header_bytes + sizeof(Meta) && page_bytes_ <= kMaxPageBytes);
    if (const Meta second = meta_page(page_bytes_); second.transaction > meta_.transaction) {
      meta_ = second;
    }
    require(meta_.table.entries <= file_.size() / sizeof(NodeHeader));
    if (meta_.last_page >= file_.size() / page_bytes_) file_.refuse_as_truncated();
    if ((meta_.table.flags & kKeysRepeat) != 0) errors_.refuse("its keys have several values each");
    if ((meta_.free_pages.flags & kIsEncrypted) != 0) errors_.refuse("it is encrypted");
  }

  std::optional<Entry> next() override { return skip() ? std::optional(entry()) : std::nullopt; }

  void rewind() override {
    path_.clear();
    visited_ = 0;
  }

  // Goes to the next entry, if there is one.
  bool skip() override {
    if (visited_ == meta_.table.entries) return false;
    if (visited_++ == 0) descend(meta_.table.root);
    while (true) {
      require(!path_.empty());
      Level& level = path_.back();
      if (level.next_offset >= version_.offsets_base + level.fields.offsets_end) {
        path_.pop_back();
        continue;
      }
      node_at_ = version_.offsets_base + take<uint16_t>(level.page, level.next_offset);
      level.next_offset += sizeof(uint16_t);
      node_ = take<NodeHeader>(level.page, node_at_);
      if ((level.fields.flags & kLeafPage) != 0) return true;
      descend(node_.number | uint64_t{node_.flags} << 32);
    }
  }

 private:
  struct Level {
    std::string page;
    PageFields fields;
    size_t next_offset = 0;
  };

  Entry entry() {
    const std::string_view page = path_.back().page;
    const size_t key_at = node_at_ + sizeof(NodeHeader);
    const size_t value_at =
        key_at + node_.key_bytes + (version_.pads_keys ? node_.key_bytes % 2 : 0);
    const std::string_view key = part(page, key_at, node_.key_bytes);
    if ((node_.flags & kValueOverflows) == 0) return {key, part(page, value_at, node_.number)};
    const std::string_view pages = read_page(take<Word>(page, value_at), kOverflowPage,
                                             version_.header_bytes + uint64_t{node_.number});
    return {key, pages.substr(version_.header_bytes)};
  }

  void require(bool is_valid) const {
    if (!is_valid) errors_.refuse("its data.mdb is damaged; copy or make the database again");
  }

  std::string_view part(std::string_view bytes, size_t at, size_t count) const {
    require(at <= bytes.size() && count <= bytes.size() - at);
    return bytes.substr(at, count);
  }

  template <typename Fields>
  Fields take(std::string_view bytes, size_t at = 0) const {
    Fields fields{};
    std::memcpy(&fields, part(bytes, at, sizeof fields).data(), sizeof fields);
    return fields;
  }

  PageFields fields_of(std::string_view page) const {
    return take<PageFields>(page, version_.header_bytes - sizeof(PageFields));
  }

  Meta meta_page(uint64_t at) {
    const auto meta = take<Meta>(file_.read(at + version_.header_bytes, sizeof(Meta)));
    if (meta.magic != kMagic) {
      errors_.refuse(
          "its data.mdb is damaged, is not an LMDB file, or comes from another kind of processor; "
          "copy or make the database again");
    }
    if (meta.version != version_.number) {
      errors_.refuse(fmt::format(
          "its format has the version {}, which is that of neither LMDB 0.9 nor 1.0; move it to "
          "one of those with mdb_dump and mdb_load",
          meta.version));
    }
    return meta;
  }

  std::string_view read_page(uint64_t number, uint16_t kinds, uint64_t bytes) {
    require(number <= meta_.last_page && bytes <= (meta_.last_page + 1 - number) * page_bytes_);
    const std::string_view page = file_.read(number * page_bytes_, bytes);
    require(take<Word>(page) == number && (fields_of(page).flags & kinds) != 0);
    return page;
  }

  // Pages are never empty and the depth is limited, so even a damaged tree soon gives an entry or
  // an error.
  void descend(uint64_t number) {
    const std::string_view page = read_page(number, kBranchPage | kLeafPage, page_bytes_);
    const PageFields fields = fields_of(page);
    require(path_.size() < kMaxDepth);
    require(version_.offsets_base + fields.offsets_end > version_.header_bytes);
    path_.push_back({std::string(page), fields, version_.header_bytes});
  }

  DatabaseErrors errors_;
  DataFile file_;
  Version version_ = kLmdb09;
  Meta meta_;
  uint64_t page_bytes_ = 0;
  std::vector<Level> path_;  // from the root to the leaf
  uint64_t visited_ = 0;
  NodeHeader node_;
  size_t node_at_ = 0;
};

}  // namespace

std::unique_ptr<DatabaseReader> read_lmdb(const fs::path& folder) {
  return std::make_unique<LmdbReader>(folder);
}

}  // namespace anygpu::data
