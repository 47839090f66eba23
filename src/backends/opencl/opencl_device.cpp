#include "backends/opencl/opencl_device.h"

#include "backends/opencl/buffer.h"
#include "backends/opencl/kernels/kernel_library.h"
#include "backends/opencl/kernels/variants.h"
#include "backends/opencl/launch_sequence.h"
#include "backends/opencl/staging_buffer.h"
#include "backends/opencl/uploader.h"
#include "codegen/opencl_c/dialect.h"
#include "device/debugging.h"
#include "device/staging_buffer.h"
#include "support/error.h"

namespace anygpu::opencl {
namespace {

class OpenClDevice final : public codegen::GpuDevice {
 public:
  OpenClDevice(const FoundDevice& found, const DeviceInfo& info, GpuTarget::Override tilings)
      : info_(info),
        target_(info, std::move(tilings)),
        queue_(std::make_shared<Queue>(found)),
        uploader_(*queue_, found.info.max_buffer_bytes),
        library_(std::make_shared<KernelLibrary>(*queue_, found.info)) {
    report_milestone("opened the device");
  }

  const DeviceInfo& info() const override { return info_; }
  const Target& target() const override { return target_; }

  // Drivers allocate lazily and would fail much later, so the limits are checked here.
  std::shared_ptr<Buffer> allocate(int64_t bytes) override {
    check_allocation(info_, bytes, *bytes_in_use_);
    // Idle helpers may hold a fifth of the memory.
    if (bytes > 0 && *bytes_in_use_ + bytes > info_.memory_bytes / 2) library_->dismiss_helpers();
    return std::make_shared<DeviceBuffer>(*queue_, bytes, bytes_in_use_);
  }

  void write(const Address& to, std::span<const std::byte> bytes) override {
    uploader_.write(memory_of(*to.buffer), to.offset, bytes);
  }

  void copy(const Address& from, const Address& to, int64_t bytes) override {
    if (bytes == 0) return;
    queue_->copy(memory_of(*from.buffer), from.offset, memory_of(*to.buffer), to.offset, bytes);
  }

  void read(const Address& from, std::span<std::byte> bytes) override {
    if (bytes.empty()) return finish();
    queue_->read(memory_of(*from.buffer), from.offset, bytes);
  }

  void finish() override {
    library_->finish();
    queue_->finish();
  }

  std::unique_ptr<StagingBuffer> make_staging_buffer(int64_t bytes) override {
    std::call_once(has_side_queue_, [&] {
      side_queue_ = std::make_shared<Handle<cl_command_queue>>(queue_->create_queue());
    });
    return opencl::make_staging_buffer(queue_, side_queue_, allocate(bytes), bytes);
  }

  std::unique_ptr<Executable> load(const Plan& plan,
                                   const std::vector<Address>& addresses) override {
    return load_for(target_, plan, addresses, codegen::OnRefusal::simplify);
  }

  const codegen::Dialect& dialect() const override { return codegen::opencl_c::dialect(); }

  void precompile(const std::vector<Launch>& launches) override {
    const auto turn = library_->take_turn();
    library_->build(launches);
  }

  std::unique_ptr<Executable> load_for(const GpuTarget& target, const Plan& plan,
                                       const std::vector<Address>& addresses,
                                       codegen::OnRefusal on_refusal) override {
    Placement placement = placement_of(plan, addresses);
    std::vector<ReadyLaunch> launches =
        build_launches(library_, plan, placement.places, target, on_refusal);
    return std::make_unique<LaunchSequence>(queue_, std::move(launches), std::move(placement),
                                            plan.repetitions);
  }

 private:
  DeviceInfo info_;
  GpuTarget target_;
  std::shared_ptr<Queue> queue_;
  std::shared_ptr<Handle<cl_command_queue>> side_queue_;
  std::once_flag has_side_queue_;
  Uploader uploader_;
  std::shared_ptr<KernelLibrary> library_;
  std::shared_ptr<ByteCount> bytes_in_use_ = std::make_shared<ByteCount>(0);
};

}  // namespace

std::shared_ptr<codegen::GpuDevice> open_device(const DeviceInfo& device,
                                                GpuTarget::Override tilings) {
  return with_context("cannot open " + describe(device), [&] {
    return std::make_shared<OpenClDevice>(find_by_id(device.id), device, std::move(tilings));
  });
}

}  // namespace anygpu::opencl
