// Refusing a run that does not fit the device's memory, before its kernels are built.
#pragma once

#include "caffe/net/workspace.h"

namespace anygpu::caffe {

// Builds all nets and graphs of a run in a workspace, and returns what owns them.
using SetUp = std::function<std::shared_ptr<void>(Workspace&)>;

// The type-erased part of plan_job().
std::shared_ptr<void> plan_within_budget(Workspace& workspace, std::optional<int64_t> limit,
                                         const SetUp& set_up);

// Constructs Job(workspace, arguments...). Its graphs are loaded later, by
// workspace.load_graphs(). `limit` lowers the device's own budget. If the job does not fit, it is
// rebuilt a few times on a dry-run device, so that the error can name the largest batch that fits.
template <typename Job, typename... Arguments>
std::shared_ptr<Job> plan_job(Workspace& workspace, std::optional<int64_t> limit,
                              Arguments&... arguments) {
  const auto set_up = [&](Workspace& in) { return std::make_shared<Job>(in, arguments...); };
  return std::static_pointer_cast<Job>(plan_within_budget(workspace, limit, set_up));
}

}  // namespace anygpu::caffe
