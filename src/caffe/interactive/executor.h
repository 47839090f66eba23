// Runs sequences of actions on the device, and keeps their graphs.
#pragma once

#include <list>

#include "caffe/interactive/deferred_run.h"

namespace anygpu::caffe::interactive {

struct Action {
  // The last two are a solver's.
  enum class Kind : uint8_t { forward, backward, add_loss, update };

  Kind kind;
  int layer = 0;

  auto operator<=>(const Action&) const = default;
};

using Actions = std::vector<Action>;

class Executor {
 public:
  explicit Executor(Workspace& workspace);

  // Calls `trace` unless an earlier trace of the same actions is still valid.
  void run(const Actions& actions, const std::function<void(Tracer&)>& trace);

 private:
  struct CachedTrace {
    GuardedTrace guarded;
    LruCache<BindingKey, std::shared_ptr<CompiledTrace>> compiled{8};
  };

  // Each run of a task replaces all that the one before has deferred, so they can share backups.
  struct Task {
    std::list<CachedTrace> traces;  // the latest first
    std::shared_ptr<Backups> backups = std::make_shared<Backups>();
    std::optional<Arena> arena;  // for backups of parameters
  };

  CachedTrace& valid_trace(Task& task, const std::function<void(Tracer&)>& trace);
  std::shared_ptr<CompiledTrace> compiled_trace(Task& task, CachedTrace& cached);
  std::shared_ptr<CompiledTrace> compile(Task& task, const std::shared_ptr<Trace>& trace,
                                         std::vector<Tensor> targets);

  Workspace& workspace_;
  std::shared_ptr<GraphFactory> factory_;
  LruCache<Actions, Task> tasks_{1024};
};

}  // namespace anygpu::caffe::interactive
