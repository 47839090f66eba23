// Communicators whose ranks are threads of one process.
#pragma once

#include <functional>
#include <memory>

#include "distributed/communicator.h"

namespace anygpu::distributed {

using Communicators = std::vector<std::unique_ptr<Communicator>>;

Communicators make_thread_communicators(const std::vector<std::string>& names);

// Runs `work` for every rank: the root's on this thread, and the others on new threads. If one
// throws, the communicator is aborted, and the error is rethrown with that rank's name.
void run_ranks(const Communicators& ranks, const std::function<void(Communicator&)>& work);

}  // namespace anygpu::distributed
