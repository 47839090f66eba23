#include "backends/cpu/cpu_device.h"

#include <algorithm>
#include <atomic>
#include <chrono>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "backends/cpu/passes.h"
#include "backends/cpu/staging_buffer.h"
#include "os/machine.h"
#include "os/process.h"
#include "support/error.h"
#include "support/integers.h"
#include "support/text.h"

namespace anygpu::cpu {
namespace {

#ifdef __x86_64__
struct Extension {
  unsigned features;   // in EBX of CPUID's leaf 7
  unsigned registers;  // in XCR0: those that the system saves
};

constexpr Extension kAvx2 = {bit_AVX2, 0x06};
constexpr Extension kAvx512 = {bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL, 0xe6};

// With Zig's runtime library, __builtin_cpu_supports() finds nothing.
bool can_use(Extension extension) {
  const auto has = [](unsigned word, unsigned bits) { return (word & bits) == bits; };
  unsigned a = 0;
  unsigned b = 0;
  unsigned c = 0;
  unsigned d = 0;
  if (__get_cpuid(1, &a, &b, &c, &d) == 0 || !has(c, bit_OSXSAVE | bit_FMA)) return false;
  if (__get_cpuid_count(7, 0, &a, &b, &c, &d) == 0 || !has(b, extension.features)) return false;
  __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
  return has(a, extension.registers);
}
#endif

std::vector<const Routines*> runnable_routines() {
  std::vector<const Routines*> sets;
#ifdef __x86_64__
  if (can_use(kAvx512)) sets.push_back(&avx512::routines());
  if (can_use(kAvx2)) sets.push_back(&avx2::routines());
#endif
  sets.push_back(&baseline::routines());
  return sets;
}

const Routines& routines_named(std::string_view name) {
  for (const Routines* routines : runnable_routines()) {
    if (name == routines->name) return *routines;
  }
  fail("this processor has no instruction set \"{}\"; set ANYGPU_CPU_INSTRUCTIONS to one of: {}",
       name, join(instruction_sets(), ", "));
}

int thread_count() {
  constexpr int kMaxThreads = 1024;
  const auto text = os::environment("ANYGPU_CPU_THREADS");
  if (!text) return os::usable_processors();
  const int threads = parse_count(*text).value_or(0);
  if (threads < 1 || threads > kMaxThreads) {
    fail("ANYGPU_CPU_THREADS is \"{}\"; set it to a number from 1 to {}", *text, kMaxThreads);
  }
  return threads;
}

struct HostBuffer final : Buffer {
  explicit HostBuffer(int64_t bytes) : memory(bytes) {}
  Memory memory;
  std::atomic<bool> is_written = false;  // until then it holds zeros, and may take no memory
};

HostBuffer* host_buffer(Buffer* buffer) {
  return static_cast<HostBuffer*>(buffer);
}

bool only_writes_zeros(const Kernel& kernel) {
  return std::holds_alternative<MapWork>(kernel.work) &&
         std::ranges::all_of(kernel.epilogue.instructions, [](const Instruction& step) {
           return step.kind == Instruction::Kind::literal && op::Fill{step.value} == op::Fill{0};
         });
}

std::byte* pointer_to(const Address& address) {
  return host_buffer(address.buffer.get())->memory.data() + address.offset;
}

std::byte* pointer_for_writing(const Address& address) {
  host_buffer(address.buffer.get())->is_written = true;
  return pointer_to(address);
}

// A kernel, ready to run.
class Task {
 public:
  Task(const Kernel& kernel, const Slots& slots, Workspace& workspace)
      : label{kernel.name, kernel.origins},
        is_zero_fill(only_writes_zeros(kernel)),
        workspace_(workspace) {
    if (const auto* scatter = std::get_if<ScatterWork>(&kernel.work)) {
      passes_ = {scatter_pass(*scatter, kernel.outputs[0], slots, workspace)};
    } else if (const auto* histogram = std::get_if<RadixHistogramWork>(&kernel.work)) {
      passes_ = {radix_histogram_pass(*histogram, kernel.outputs[0], slots, workspace)};
    } else if (std::holds_alternative<AttentionWork>(kernel.work)) {
      passes_ = {attention_pass(kernel, slots, workspace)};
    } else if (std::holds_alternative<StencilWork>(kernel.work)) {
      passes_ = {stencil_pass(kernel, slots, workspace)};
    } else if (std::holds_alternative<CallWork>(kernel.work)) {
      passes_ = {call_pass(kernel, slots)};
    } else if (kernel.epilogue.instructions.size() > 1 && finishes_by_rows(kernel, workspace)) {
      passes_ = {product_pass(kernel, true, slots, workspace)};
    } else {
      add_work(kernel, slots);
      add_epilogue(kernel, slots);
    }
  }

  void run() {
    // The shared memory moves when a later program needs more of it.
    for (int64_t i = 0; i < std::ssize(work_results_); ++i) {
      work_results_[i] =
          output_ != nullptr ? output_->data() : workspace_.work_results.data() + i * result_bytes_;
    }
    for (const Pass& pass : passes_) pass(work_results_);
  }

  LaunchTime label;
  bool is_zero_fill;

 private:
  void add_work(const Kernel& kernel, const Slots& slots) {
    if (const auto* reduce = std::get_if<ReduceWork>(&kernel.work)) {
      passes_.push_back(reduce_pass(*reduce, slots, workspace_));
      work_results_.resize(reduce->reductions.size());
    } else if (std::holds_alternative<ProductWork>(kernel.work)) {
      passes_.push_back(product_pass(kernel, false, slots, workspace_));
      work_results_.resize(1);
    }
  }

  void add_epilogue(const Kernel& kernel, const Slots& slots) {
    const Body& epilogue = kernel.epilogue;
    if (epilogue.instructions.size() == 1 && work_results_.size() == 1 &&
        kernel.outputs.size() == 1 && size_of(epilogue.dtype_of_result(0)) >= 4) {
      output_ = &slots[kernel.outputs[0]];
      return;
    }
    for (const Instruction& step : epilogue.instructions) {
      if (step.kind != Instruction::Kind::result) continue;
      result_bytes_ = std::max(result_bytes_, kernel.elements * register_size_of(step.dtype));
    }
    const Pass pass = Epilogue(kernel, slots, workspace_);
    passes_.push_back(pass);
    workspace_.work_results.reserve(std::ssize(work_results_) * result_bytes_);
  }

  Workspace& workspace_;
  std::vector<Pass> passes_;
  std::vector<void*> work_results_;
  int64_t result_bytes_ = 0;
  const std::span<std::byte>* output_ = nullptr;  // where the work's result needs no epilogue
};

class TaskSequence final : public Executable {
 public:
  TaskSequence(const Plan& plan, Placement placement, std::shared_ptr<Workspace> workspace)
      : workspace_(std::move(workspace)),
        placement_(std::move(placement)),
        loops_(plan.repetitions) {
    for (const auto& buffer : placement_.buffers) buffers_.push_back(host_buffer(buffer.get()));
    for (const Slot& slot : plan.slots) sizes_.push_back(slot.bytes);
    // Tasks read the sizes now, and the places only when they run.
    for (const int64_t size : sizes_) slots_.emplace_back(static_cast<std::byte*>(nullptr), size);
    for (const Kernel* kernel : plan.kernels()) {
      tasks_.emplace_back(*kernel, slots_, *workspace_);
      accesses_.push_back(kernel->accesses());
    }
  }

  void run() override {
    const auto run_tasks = [this](size_t first, size_t end) {
      for (size_t task = first; task < end; ++task) run_task(task);
    };
    loops_.follow(tasks_.size(), run_tasks,
                  [this](int guard) { return *locate(guard) != std::byte{0}; });
  }

  void rebind(std::span<Buffer* const> buffers) override {
    std::ranges::transform(buffers, buffers_.begin(), host_buffer);
  }

  int launch_count() const override {
    int64_t count = 0;
    for (size_t task = 0; task < tasks_.size(); ++task) count += loops_.visits(task);
    return static_cast<int>(count);
  }

  // Runs the tasks in order, so that each finds the caches as warm as in a real run.
  std::vector<LaunchTime> profile() override {
    constexpr int kRounds = 5;
    std::vector<LaunchTime> times = map_to_vector(tasks_, &Task::label);
    for (int round = 0; round < kRounds; ++round) {
      for (size_t i = 0; i < tasks_.size(); ++i) {
        const auto start = std::chrono::steady_clock::now();
        run_task(i);
        const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
        if (round == 0 || time.count() < times[i].seconds) times[i].seconds = time.count();
      }
    }
    return times;
  }

 private:
  std::byte* locate(int slot) const {
    const auto& [buffer, offset, motion] = placement_.places[slot];
    return buffers_[buffer]->memory.data() + offset + loops_.distance(motion);
  }

  HostBuffer& buffer_of(int slot) const { return *buffers_[placement_.places[slot].buffer]; }

  void run_task(size_t task) {
    const auto is_written = [&](const Access& access) {
      return buffer_of(access.slot).is_written.load();
    };
    if (tasks_[task].is_zero_fill && std::ranges::none_of(accesses_[task], is_written)) return;
    for (const Access& access : accesses_[task]) {
      if (access.written) buffer_of(access.slot).is_written.store(true, std::memory_order_relaxed);
      slots_[access.slot] = {locate(access.slot), sizes_[access.slot]};
    }
    const std::lock_guard lock(workspace_->mutex);
    tasks_[task].run();
  }

  std::shared_ptr<Workspace> workspace_;
  Placement placement_;
  LoopSchedule loops_;
  std::vector<HostBuffer*> buffers_;
  std::vector<size_t> sizes_;  // of the slots
  Slots slots_;
  std::vector<Task> tasks_;
  std::vector<std::vector<Access>> accesses_;  // by task
};

class CpuDevice final : public Device, private Target {
 public:
  explicit CpuDevice(DeviceInfo info)
      : info_(std::move(info)),
        workspace_(
            std::make_shared<Workspace>(routines_named(info_.version), info_.compute_units)) {}

  const DeviceInfo& info() const override { return info_; }
  const Target& target() const override { return *this; }

  std::shared_ptr<Buffer> allocate(int64_t bytes) override {
    try {
      return std::make_shared<HostBuffer>(bytes);
    } catch (const std::bad_alloc&) {
      fail<TooLarge>("out of memory: no room for another {}; use a smaller batch",
                     format_bytes(bytes));
    }
  }

  void write(const Address& to, std::span<const std::byte> bytes) override {
    std::copy(bytes.begin(), bytes.end(), pointer_for_writing(to));
  }

  void copy(const Address& from, const Address& to, int64_t bytes) override {
    std::copy_n(pointer_to(from), bytes, pointer_for_writing(to));
  }

  void read(const Address& from, std::span<std::byte> bytes) override {
    std::copy_n(pointer_to(from), bytes.size(), bytes.begin());
  }

  void finish() override {}

  std::unique_ptr<StagingBuffer> make_staging_buffer(int64_t /*bytes*/) override {
    return std::make_unique<HostStagingBuffer>();
  }

  std::unique_ptr<Executable> load(const Plan& plan,
                                   const std::vector<Address>& addresses) override {
    const std::lock_guard lock(workspace_->mutex);
    return std::make_unique<TaskSequence>(plan, placement_of(plan, addresses), workspace_);
  }

 private:
  int64_t max_buffer_bytes() const override { return info_.max_buffer_bytes; }
  bool pads_convolutions() const override { return true; }
  bool has_stencil_loops() const override { return true; }
  bool reads_every_part() const override { return true; }

  int64_t narrowest_group(Precision /*precision*/) const override {
    return workspace_->routines.width;
  }

  int64_t splits(const ProductShape& shape) const override {
    constexpr int64_t kShortestDepth = 512;
    const int64_t wanted =
        int64_t{4} * info_.compute_units / product_tasks(shape, workspace_->routines);
    return std::max<int64_t>(1, std::min(wanted, shape.depth / kShortestDepth));
  }

  // Short sums are more accurate, and give every thread a task. Equal shares keep the runs long.
  int64_t splits(const ReduceShape& shape) const override {
    constexpr int64_t kLongestSum = 2048;
    const int64_t least = ceil_div(shape.terms, kLongestSum);
    for (int64_t even = least; even < 2 * least; ++even) {
      if (shape.terms % even == 0) return even;
    }
    return least;
  }

  DeviceInfo info_;
  std::shared_ptr<Workspace> workspace_;
};

class CpuBackend final : public Backend {
 public:
  std::string_view name() const override { return "cpu"; }
  DeviceList list() const override { return {.devices = {{device_info()}}}; }
  std::shared_ptr<Device> open(const DeviceInfo& info) const override { return open_device(info); }
};

}  // namespace

const Backend& backend() {
  static const CpuBackend instance;
  return instance;
}

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const Routines* routines : runnable_routines()) names.emplace_back(routines->name);
  return names;
}

DeviceInfo device_info() {
  const std::string name =
      os::environment("ANYGPU_CPU_INSTRUCTIONS").value_or(instruction_sets()[0]);
  const Routines& routines = routines_named(name);
  DeviceInfo info;
  info.id = "cpu";
  info.name = os::processor_name();
  info.platform = "anygpu";
  info.version = routines.name;
  info.driver = "built in";
  info.kind = DeviceKind::cpu;
  info.shares_host_memory = true;
  info.has_float64 = true;
  info.memory_bytes = os::memory_bytes();
  info.max_buffer_bytes = info.memory_bytes;
  info.compute_units = thread_count();
  info.vector_width = routines.width;
  return info;
}

std::shared_ptr<Device> open_device(const DeviceInfo& info) {
  return std::make_shared<CpuDevice>(info);
}

}  // namespace anygpu::cpu
