#pragma once

#include <memory>

#include <leveldb/env.h>

namespace anygpu::data {

// LevelDB has no read-only mode: it locks the folder, turns the log into tables and compacts them.
// In this environment it takes no lock, keeps new files in memory and does not compact. The thread
// that created the environment must open the database.
std::unique_ptr<leveldb::Env> make_overlay();

}  // namespace anygpu::data
