#pragma once

#include <filesystem>
#include <fstream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/databases/backends.h"
#include "data/databases/lmdb/format.h"

namespace anygpu::data::lmdb {

inline constexpr size_t kMaxKeyBytes = 511;

// Writes a folder's data.mdb as LMDB 0.9 would, from entries whose keys ascend. It holds only the
// last page of each level of the tree.
class TreeWriter {
 public:
  TreeWriter(const std::filesystem::path& folder, DatabaseErrors errors);

  // Empty at first.
  const std::string& last_key() const { return last_key_; }

  void append(std::string_view key, std::string_view value);

  // The last call to make.
  void finish();

 private:
  struct Node {
    NodeHeader header;
    std::string key;
    std::string data;

    size_t bytes() const;
  };

  struct OpenPage {
    std::vector<Node> nodes;
    size_t bytes = kLmdb09.header_bytes;
  };

  void add(size_t level, Node node);
  void close_page(size_t level, size_t nodes_left_over);
  Word write_nodes(size_t level, std::span<const Node> nodes);
  Word write_overflow(std::string_view value);
  Word write_pages(PageFields fields, std::string_view content);
  void require_written() const;

  DatabaseErrors errors_;
  std::ofstream file_;
  Word page_count_ = 0;
  Table table_;
  std::vector<OpenPage> levels_;  // from the leaves up
  std::string last_key_;
};

}  // namespace anygpu::data::lmdb
