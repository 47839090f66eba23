#include "backends/opencl/kernels/kernel_library.h"

#include <set>

#include "backends/opencl/kernels/programs.h"
#include "codegen/opencl_c/functions.h"
#include "codegen/opencl_c/matrices.h"
#include "device/debugging.h"
#include "os/library.h"
#include "os/machine.h"
#include "os/process.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/integers.h"
#include "support/interruption.h"
#include "support/parallel.h"
#include "support/text.h"

namespace anygpu::opencl {
namespace {

using codegen::opencl_c::prelude;
using codegen::opencl_c::uses_xmx;

constexpr int64_t kKernelsPerProgram = 4;
constexpr size_t kMostKernels = 1024;
constexpr std::chrono::milliseconds kPollInterval(20);

// All that a binary depends on, besides its kernels' text.
std::string cache_scope(const Queue& queue, const DeviceInfo& device) {
  return join({device_and_driver(device), os::system_version(), build_options(queue), prelude()},
              "\n");
}

// A device with one compute unit is a simulator such as Oclgrind, which crashes when two threads
// compile at once.
size_t build_threads_for(const DeviceInfo& device) {
  return device.compute_units > 1 ? os::usable_processors() : 1;
}

// On Ctrl-C, LLVM removes the files that a compile is writing, even if the process goes on.
Handle<cl_program> build_despite_signals(const Queue& queue, const std::string& source) {
  constexpr int kAttempts = 10;
  for (int attempt = 1;; ++attempt) {
    try {
      return build_from_source(queue, source);
    } catch (const Error& error) {
      if (attempt == kAttempts ||
          !contains_ignoring_case(error.what(), "unable to rename temporary"))
        throw;
    }
  }
}

// Round-robin, because neighbouring kernels tend to be equally slow to compile. Kernels for XMX
// have a build option of their own.
std::vector<BuildHelpers::Batch> batches_of(const BuildHelpers::Batch& kernels) {
  std::vector<BuildHelpers::Batch> all;
  for (const bool is_xmx : {false, true}) {
    BuildHelpers::Batch alike = kernels;
    std::erase_if(alike, [&](const Launch* each) { return uses_xmx(each->source) != is_xmx; });
    std::vector<BuildHelpers::Batch> batches(ceil_div(std::ssize(alike), kKernelsPerProgram));
    for (size_t i = 0; i < alike.size(); ++i) batches[i % batches.size()].push_back(alike[i]);
    all.insert(all.end(), batches.begin(), batches.end());
  }
  return all;
}

}  // namespace

KernelLibrary::KernelLibrary(const Queue& queue, const DeviceInfo& device)
    : queue_(queue),
      device_(device),
      threads_(build_threads_for(device)),
      cache_(cache_folder("kernels"), cache_scope(queue, device)),
      helpers_(device) {}

std::unique_lock<std::timed_mutex> KernelLibrary::take_turn() {
  std::unique_lock turn(turn_, std::defer_lock);
  while (!turn.try_lock_for(kPollInterval)) allow_interruption();
  const std::lock_guard lock(mutex_);
  if (programs_.size() > kMostKernels) programs_.clear();
  return turn;
}

void KernelLibrary::build(const std::vector<Launch>& launches) {
  if (unbuilt(launches).empty()) return;
  await_build();
  is_abandoned_ = false;
  os::shield_from_signals([&] {
    building_ = std::async(std::launch::async, [this, launches] { build_here(launches); });
  });
  try {
    await_build();
  } catch (...) {
    is_abandoned_ = true;
    throw;
  }
  building_.get();
}

void KernelLibrary::finish() {
  // A thread that has the turn waits for its build itself.
  if (const std::unique_lock turn(turn_, std::try_to_lock); turn) await_build();
}

void KernelLibrary::await_build() {
  while (building_.valid() && building_.wait_for(kPollInterval) != std::future_status::ready) {
    allow_interruption();
  }
}

void KernelLibrary::build_here(const std::vector<Launch>& launches) {
  for (const Launch* launch : unbuilt(launches)) source_files().show(*launch);
  load_cached(unbuilt(launches));
  // A user's macros must not reach other kernels.
  for (const Launch* launch : unbuilt(launches)) {
    if (launch->callee) compile({launch});
  }
  if (const Batch missing = unbuilt(launches); !missing.empty() && cache_.can_store()) {
    const auto collect = [&] {
      load_cached(unbuilt(launches));
      return unbuilt(launches);
    };
    const int processes = helpers_.compile(batches_of(missing),
                                           {.compile = [&](const Batch& batch) { compile(batch); },
                                            .collect = collect,
                                            .is_abandoned = [&] { return is_abandoned_.load(); }});
    if (processes > 0) {
      report_milestone(fmt::format("got {} kernels from {} processes", missing.size(), processes));
    }
  }
  if (const Batch missing = unbuilt(launches); !missing.empty()) {
    compile_in_parallel(missing);
    report_milestone(fmt::format("compiled {} kernels", missing.size()));
  }
}

void KernelLibrary::fill_cache(const std::vector<Launch>& launches) {
  compile_in_parallel(unbuilt(launches));
}

Handle<cl_kernel> KernelLibrary::kernel_for(const Launch& launch) const {
  const std::lock_guard lock(mutex_);
  if (const auto refusal = refusals_.find(launch.name); refusal != refusals_.end()) {
    throw Error(refusal->second);
  }
  return create_kernel(queue_, programs_.at(launch.name)->get(), launch.name);
}

std::string KernelLibrary::log_for(const Launch& launch) const {
  const std::lock_guard lock(mutex_);
  const auto program = programs_.find(launch.name);
  return program != programs_.end() ? log_of(queue_, program->second->get()) : "";
}

KernelLibrary::Batch KernelLibrary::unbuilt(const std::vector<Launch>& launches) const {
  const std::lock_guard lock(mutex_);
  Batch batch;
  std::set<std::string_view> seen;
  for (const Launch& launch : launches) {
    const bool is_known = programs_.contains(launch.name) || refusals_.contains(launch.name);
    if (!is_known && !launch.source.empty() && seen.insert(launch.name).second)
      batch.push_back(&launch);
  }
  return batch;
}

// A kernel's cache entry holds the key of a binary that contains it, so the kernel is found again
// even when it is built with other kernels.
void KernelLibrary::load_cached(const Batch& wanted) {
  std::map<std::string, Batch> by_binary;
  for (const Launch* launch : wanted) {
    if (const auto key = cache_.find(launch->source)) by_binary[*key].push_back(launch);
  }
  const std::vector<std::pair<std::string, Batch>> jobs(by_binary.begin(), by_binary.end());
  parallel_for(jobs.size(), threads_, [&](size_t index) {
    if (is_abandoned_) return;
    const auto& [key, batch] = jobs[index];
    try {
      if (const auto binary = cache_.find(key)) adopt(build_from_binary(queue_, *binary), batch);
    } catch (const Error&) {
      return;  // a driver may refuse its own binary, and then the source is compiled again
    }
  });
  if (!jobs.empty()) report_milestone(fmt::format("loaded {} cached programs", jobs.size()));
}

void KernelLibrary::compile_in_parallel(const Batch& wanted) {
  const std::vector<Batch> batches = batches_of(wanted);
  parallel_for(batches.size(), threads_, [&](size_t index) { compile(batches[index]); });
}

void KernelLibrary::compile(const Batch& batch) {
  if (is_abandoned_) return;
  std::string source = prelude();
  for (const Launch* launch : batch) source += launch->source;
  std::string binary;
  try {
    Handle<cl_program> program = build_despite_signals(queue_, source);
    // Some drivers compile a second time to give a binary.
    if (cache_.can_store() && !is_abandoned_) binary = binary_of(program.get());
    adopt(std::move(program), batch);
  } catch (const Error& error) {
    if (batch.size() == 1) {
      const std::lock_guard lock(mutex_);
      refusals_[batch[0]->name] = error.what();
    } else {
      for (const Launch* launch : batch) compile({launch});  // finds the one that is to blame
    }
    return;
  }
  compiled_count_ += static_cast<int>(batch.size());
  if (binary.empty()) return;
  const std::string key = content_hash(source);
  cache_.store(key, binary);
  for (const Launch* launch : batch) cache_.store(launch->source, key);
}

void KernelLibrary::adopt(Handle<cl_program> program, const Batch& batch) {
  // Some drivers report a bad program only when a kernel is made from it.
  for (const Launch* launch : batch) create_kernel(queue_, program.get(), launch->name);
  const auto shared = std::make_shared<Handle<cl_program>>(std::move(program));
  const std::lock_guard lock(mutex_);
  for (const Launch* launch : batch) programs_[launch->name] = shared;
}

const codegen::SourceFiles& source_files() {
  static const codegen::SourceFiles files{prelude(), ".cl"};
  return files;
}

}  // namespace anygpu::opencl
