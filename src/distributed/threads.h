// A team within one process.
#pragma once

#include <functional>
#include <memory>

#include "distributed/communicator.h"

namespace anygpu::distributed {

using Members = std::vector<std::unique_ptr<Communicator>>;

Members make_local_team(const std::vector<std::string>& names);

// Runs the leader's work on this thread, and each other's on one of its own. If one fails, the team
// is abandoned, and the error is passed on under that member's name.
void work_together(const Members& members, const std::function<void(Communicator&)>& work);

}  // namespace anygpu::distributed
