#pragma once

#include <atomic>
#include <future>
#include <map>
#include <mutex>
#include <vector>

#include "backends/opencl/build_helpers.h"
#include "backends/opencl/queue.h"
#include "codegen/generic_kernels.h"
#include "codegen/variants.h"
#include "device/disk_cache.h"

namespace anygpu::opencl {

using codegen::Launch;

// The kernels that have been built for one device. Each comes from memory, else from the disk
// cache, else from the driver's compiler.
class KernelLibrary {
 public:
  KernelLibrary(const Queue& queue, const DeviceInfo& device);

  // One thread at a time builds kernels and takes them. This waits for that right, interruptibly.
  // A full library is emptied now: kernels in use keep their programs, and the rest are on disk.
  std::unique_lock<std::timed_mutex> take_turn();

  // Builds the kernels that are new. If the driver refuses one, the others are still built. A
  // driver's compiler cannot be interrupted, so it runs on another thread. After an interruption,
  // that thread finishes only the programs that it has begun.
  void build(const std::vector<Launch>& launches);

  // Waits, interruptibly, for a build that an interruption has left running.
  void finish();

  // Compiles them all here, for another process to find on disk.
  void fill_cache(const std::vector<Launch>& launches);

  // A new kernel object for a launch that build() has seen. Fails if the driver refused it.
  Handle<cl_kernel> kernel_for(const Launch& launch) const;

  // The log of the program that holds this launch's kernel.
  std::string log_for(const Launch& launch) const;

  void dismiss_helpers() { helpers_.dismiss(); }

  const Queue& queue() const { return queue_; }
  codegen::GenericKernels& generic_kernels() { return generic_kernels_; }

  // How many kernels the driver had to compile from source.
  int compiled_count() const { return compiled_count_; }

 private:
  // Kernels that share a program, because a program costs more to start than a kernel to compile.
  using Batch = std::vector<const Launch*>;

  void await_build();
  Batch unbuilt(const std::vector<Launch>& launches) const;
  void build_here(const std::vector<Launch>& launches);
  void load_cached(const Batch& wanted);
  void compile_in_parallel(const Batch& wanted);
  void compile(const Batch& batch);
  void adopt(Handle<cl_program> program, const Batch& batch);

  const Queue& queue_;
  DeviceInfo device_;
  size_t threads_;
  DiskCache cache_;
  BuildHelpers helpers_;
  codegen::GenericKernels generic_kernels_;
  std::timed_mutex turn_;
  mutable std::mutex mutex_;  // guards programs_ and refusals_
  std::map<std::string, std::shared_ptr<Handle<cl_program>>> programs_;  // by kernel name
  std::map<std::string, std::string> refusals_;  // the driver's reasons, by kernel name
  std::atomic<int> compiled_count_ = 0;
  std::atomic<bool> is_abandoned_ = false;
  std::future<void> building_;  // last, because its destructor waits for the thread
};

const codegen::SourceFiles& source_files();

}  // namespace anygpu::opencl
