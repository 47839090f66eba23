// The layout of data.mdb: two meta pages, and then the pages of a B+ tree. A branch or leaf page
// has a header, a list of its nodes' offsets, and the nodes at its end. A large value has overflow
// pages of its own. All numbers have the byte order and the word of the machine that wrote them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace anygpu::data::lmdb {

using Word = size_t;

// A page's header starts with the page's number, and ends with this.
struct PageFields {
  uint16_t unused = 0;
  uint16_t flags = 0;
  uint16_t offsets_end = 0;  // These two hold the count of pages in an overflow page.
  uint16_t nodes_start = 0;
};

struct Table {
  uint32_t page_bytes = 0;  // in the table of free pages
  uint16_t flags = 0;
  uint16_t depth = 0;
  Word branch_pages = 0;
  Word leaf_pages = 0;
  Word overflow_pages = 0;
  Word entries = 0;
  Word root = ~Word{0};
};

inline constexpr uint32_t kMagic = 0xbeefc0de;

// Follows the header of a meta page. The one with the later transaction counts.
struct Meta {
  uint32_t magic = kMagic;
  uint32_t version = 0;
  Word address = 0;
  Word map_bytes = 0;
  Table free_pages;
  Table table;
  Word last_page = 0;
  Word transaction = 0;
};

// The key follows, and then a leaf's value or the number of the page where that starts.
struct NodeHeader {
  uint32_t number = 0;  // in a leaf, the value's size; in a branch, the low half of a page's number
  uint16_t flags = 0;   // in a branch, the high half
  uint16_t key_bytes = 0;
};

// What differs between the releases of LMDB.
struct Version {
  uint32_t number;
  size_t header_bytes;  // of a page
  size_t offsets_base;  // where in its page an offset counts from
  bool pads_keys;       // to an even size
};

inline constexpr Version kLmdb09 = {1, sizeof(Word) + sizeof(PageFields), 0, false};

// Its pages also name the transaction that wrote them.
inline constexpr Version kLmdb10 = {3, kLmdb09.header_bytes + sizeof(Word),
                                    kLmdb09.header_bytes + sizeof(Word), true};

// The flags of pages.
inline constexpr uint16_t kBranchPage = 1;
inline constexpr uint16_t kLeafPage = 2;
inline constexpr uint16_t kOverflowPage = 4;
inline constexpr uint16_t kMetaPage = 8;

// The flag of a leaf's node.
inline constexpr uint16_t kValueOverflows = 1;

// The flags of tables. That of free pages also holds those of the whole file.
inline constexpr uint16_t kKeysRepeat = 4;
inline constexpr uint16_t kKeysAreWords = 8;
inline constexpr uint16_t kIsEncrypted = 0x2000;

}  // namespace anygpu::data::lmdb
