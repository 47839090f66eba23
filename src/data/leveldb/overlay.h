#pragma once

#include <memory>

#include <leveldb/env.h>

namespace anygpu::data {

// LevelDB cannot open a database just to read it: it locks the folder, turns the log into tables
// and merges tables. In this environment it takes no lock, its new files stay in memory, and it
// does not merge. The database must be opened by the thread that made the environment.
std::unique_ptr<leveldb::Env> make_overlay();

}  // namespace anygpu::data
