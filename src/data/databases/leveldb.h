#pragma once

#include "data/databases/database.h"

namespace anygpu::data {

// In a build without LevelDB, the other two say how to get it.
bool has_leveldb();
std::unique_ptr<DatabaseReader> read_leveldb(const std::filesystem::path& folder);
std::unique_ptr<DatabaseWriter> create_leveldb(const std::filesystem::path& folder);

}  // namespace anygpu::data
