// Windows cannot copy a process, so a task gets a thread, which is stopped for good if it faults
// or hangs. That does not survive a task that ends the process or writes over our memory.
#ifdef _WIN32

#include "os/isolation.h"
#include "os/win32.h"
#include "support/error.h"
#include "support/non_copyable.h"

namespace anygpu::os {
namespace {

struct Job {
  const Task& task;
  win32::Handle ended{CreateEventW(nullptr, TRUE, FALSE, nullptr)};
  Outcome outcome{};
  DWORD fault = 0;
};

thread_local Job* this_threads_job = nullptr;

DWORD WINAPI work_on(void* address) {
  Job& job = *static_cast<Job*>(address);
  this_threads_job = &job;
  job.outcome = run_here(job.task);
  SetEvent(job.ended.get());
  return 0;
}

// While it exists, a fault that nothing handles stops only the thread of a job.
class FaultBarrier : NonCopyable {
 public:
  FaultBarrier() { outer_ = SetUnhandledExceptionFilter(on_fault); }
  ~FaultBarrier() { SetUnhandledExceptionFilter(outer_); }

 private:
  static LONG WINAPI on_fault(EXCEPTION_POINTERS* fault) {
    if (this_threads_job != nullptr) {
      this_threads_job->fault = fault->ExceptionRecord->ExceptionCode;
      SetEvent(this_threads_job->ended.get());
      Sleep(INFINITE);
    }
    return outer_ != nullptr ? outer_(fault) : EXCEPTION_CONTINUE_SEARCH;
  }

  static inline LPTOP_LEVEL_EXCEPTION_FILTER outer_ = nullptr;
};

// The task refers to its caller's variables, so its thread must never resume.
void freeze(HANDLE thread) {
  SuspendThread(thread);
  // Suspension takes a moment, and asking for the registers waits for it.
  CONTEXT registers{};
  registers.ContextFlags = CONTEXT_CONTROL;
  GetThreadContext(thread, &registers);
}

}  // namespace

Outcome run_isolated(const Task& task, std::chrono::seconds limit) {
  const FaultBarrier barrier;
  Job job{task};
  const win32::Handle thread(job.ended ? CreateThread(nullptr, 0, work_on, &job, 0, nullptr)
                                       : nullptr);
  if (!thread) fail("cannot start a thread: {}", win32::last_error());
  const auto milliseconds = static_cast<DWORD>(std::chrono::milliseconds(limit).count());
  if (WaitForSingleObject(job.ended.get(), milliseconds) != WAIT_OBJECT_0) {
    freeze(thread.get());
    return {Ending::timed_out, fmt::format("did not answer within {} s", limit.count())};
  }
  if (job.fault != 0) return {Ending::crashed, fmt::format("crashed (exception {:#x})", job.fault)};
  WaitForSingleObject(thread.get(), INFINITE);
  return job.outcome;
}

}  // namespace anygpu::os

#endif
