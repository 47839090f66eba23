#include "data/databases/lmdb/tree_writer.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "support/integers.h"

namespace anygpu::data::lmdb {
namespace {

constexpr size_t kPageBytes = 4096;
constexpr size_t kHeaderBytes = kLmdb09.header_bytes;
constexpr size_t kContentBytes = kPageBytes - kHeaderBytes;
constexpr size_t kOffsetBytes = sizeof(uint16_t);
constexpr Word kMetaPages = 2;

// LMDB counts on two nodes fitting in every page.
constexpr size_t kMaxNodeBytes = kContentBytes / 2 - kOffsetBytes;

template <typename Fields>
std::string bytes_of(const Fields& fields) {
  return {reinterpret_cast<const char*>(&fields), sizeof fields};
}

size_t pages_for(std::string_view content) {
  return ceil_div(static_cast<int64_t>(kHeaderBytes + content.size()), kPageBytes);
}

}  // namespace

// Nodes start at even offsets.
size_t TreeWriter::Node::bytes() const {
  return round_up(static_cast<int64_t>(sizeof header + key.size() + data.size()), 2);
}

TreeWriter::TreeWriter(const std::filesystem::path& folder, DatabaseErrors errors)
    : errors_(std::move(errors)), file_(folder / "data.mdb", std::ios::binary) {
  while (page_count_ < kMetaPages) write_pages({}, {});
}

void TreeWriter::append(std::string_view key, std::string_view value) {
  Node node = {{.number = static_cast<uint32_t>(value.size())}, std::string(key), {}};
  if (sizeof node.header + key.size() + value.size() <= kMaxNodeBytes) {
    node.data = value;
  } else {
    node.header.flags = kValueOverflows;
    node.data = bytes_of(write_overflow(value));
  }
  add(0, std::move(node));
  ++table_.entries;
  last_key_ = key;
}

void TreeWriter::finish() {
  for (size_t level = 0; level + 1 < levels_.size(); ++level) close_page(level, 0);
  if (!levels_.empty()) table_.root = write_nodes(levels_.size() - 1, levels_.back().nodes);
  table_.depth = static_cast<uint16_t>(levels_.size());

  Meta meta = {.version = kLmdb09.number,
               .map_bytes = page_count_ * kPageBytes,
               .free_pages = {.page_bytes = kPageBytes, .flags = kKeysAreWords},
               .table = table_,
               .last_page = page_count_ - 1};
  file_.seekp(0);
  for (page_count_ = 0; page_count_ < kMetaPages; ++meta.transaction) {
    write_pages({.flags = kMetaPage}, bytes_of(meta));
  }
  file_.close();
  require_written();
}

void TreeWriter::add(size_t level, Node node) {
  if (level == levels_.size()) levels_.emplace_back();
  const size_t bytes = kOffsetBytes + node.bytes();
  // A branch needs two children, and this node may be the level's last.
  if (levels_[level].bytes + bytes > kPageBytes) close_page(level, level == 0 ? 0 : 1);
  levels_[level].bytes += bytes;
  levels_[level].nodes.push_back(std::move(node));
}

// The nodes that are left over start the level's next page.
void TreeWriter::close_page(size_t level, size_t nodes_left_over) {
  const std::vector<Node> nodes = std::exchange(levels_[level], {}).nodes;
  const uint64_t page = write_nodes(level, std::span(nodes).first(nodes.size() - nodes_left_over));
  for (const Node& node : std::span(nodes).last(nodes_left_over)) add(level, node);
  const NodeHeader link = {static_cast<uint32_t>(page), static_cast<uint16_t>(page >> 32)};
  add(level + 1, {link, nodes.front().key, {}});
}

Word TreeWriter::write_nodes(size_t level, std::span<const Node> nodes) {
  const bool is_leaf = level == 0;
  PageFields fields = {.flags = is_leaf ? kLeafPage : kBranchPage,
                       .offsets_end = kHeaderBytes,
                       .nodes_start = kPageBytes};
  std::string page(kPageBytes, '\0');
  const auto put = [&](size_t at, const std::string& bytes) {
    std::ranges::copy(bytes, page.data() + at);
  };
  for (Node node : nodes) {
    // A branch's first child takes all keys below the second's.
    if (!is_leaf && fields.offsets_end == kHeaderBytes) node.key.clear();
    node.header.key_bytes = static_cast<uint16_t>(node.key.size());
    fields.nodes_start -= node.bytes();
    put(fields.nodes_start, bytes_of(node.header) + node.key + node.data);
    put(fields.offsets_end, bytes_of(fields.nodes_start));
    fields.offsets_end += kOffsetBytes;
  }
  ++(is_leaf ? table_.leaf_pages : table_.branch_pages);
  return write_pages(fields, std::string_view(page).substr(kHeaderBytes));
}

Word TreeWriter::write_overflow(std::string_view value) {
  const auto count = static_cast<uint32_t>(pages_for(value));
  PageFields fields = {.flags = kOverflowPage};
  std::memcpy(reinterpret_cast<char*>(&fields) + offsetof(PageFields, offsets_end), &count,
              sizeof count);
  table_.overflow_pages += count;
  return write_pages(fields, value);
}

// Returns the number of the first page, which alone has a header.
Word TreeWriter::write_pages(PageFields fields, std::string_view content) {
  const size_t count = pages_for(content);
  const std::string padding(count * kPageBytes - kHeaderBytes - content.size(), '\0');
  file_ << bytes_of(page_count_) << bytes_of(fields) << content << padding;
  require_written();
  return std::exchange(page_count_, page_count_ + count);
}

void TreeWriter::require_written() const {
  if (!file_) errors_.refuse(std::generic_category().message(errno));
}

}  // namespace anygpu::data::lmdb
