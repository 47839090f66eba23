// One real device stands in for many, by posing with their limits. ANYGPU_TEST_POSE chooses:
//   native     what the driver says (the default)
//   gpu        a large discrete GPU
//   small_gpu  a tiny one, which even the smallest kernels fill, so that they use vectors
//   cpu        a CPU with wide vectors
//   serial     a CPU that allows one work-item per group
//   plain      a GPU without local memory, which gets the variants without barriers
//   plain_serial  the same, with one work-item per group
//   intel      an integrated GPU, whose attention has the tiles of most cards without warps
//   turing     an NVIDIA card of compute capability 7.5, on a newer one
//   ampere     the same for 8.6
//   simulated_ptx  one of 9.0, on a device that builds with simulated_ptx.cl
//   simulated_warpgroups  the same, with its warpgroup instructions
//   words      a small GPU that stores only whole words, under Vulkan
//   matrices   a GPU that uses the device's own matrix unit for all that it can
//   simulated_wmma, simulated_wmma_gfx12, simulated_xmx8, simulated_xmx16
//              the same with that unit, on a device that builds with simulated_matrices.cl
// With ANYGPU_TEST_GENERIC set, every plan gets generic kernels, as if its shapes were changing.
#pragma once

#include "codegen/gpu_backend.h"
#include "device/staging_buffer.h"

namespace anygpu::testing {

// Passes everything on to another device.
class ForwardingDevice : public Device {
 public:
  explicit ForwardingDevice(std::shared_ptr<Device> inner) : inner_(std::move(inner)) {}

  const DeviceInfo& info() const override { return inner_->info(); }
  const Target& target() const override { return inner_->target(); }
  std::shared_ptr<Buffer> allocate(int64_t bytes) override { return inner_->allocate(bytes); }
  void write(const Address& to, std::span<const std::byte> bytes) override {
    inner_->write(to, bytes);
  }
  void copy(const Address& from, const Address& to, int64_t bytes) override {
    inner_->copy(from, to, bytes);
  }
  void read(const Address& from, std::span<std::byte> bytes) override { inner_->read(from, bytes); }
  void finish() override { inner_->finish(); }
  std::unique_ptr<StagingBuffer> make_staging_buffer(int64_t bytes) override {
    return inner_->make_staging_buffer(bytes);
  }
  std::unique_ptr<Executable> load(const Plan& plan,
                                   const std::vector<Address>& addresses) override {
    return inner_->load(plan, addresses);
  }

 private:
  std::shared_ptr<Device> inner_;
};

// Compiles with the other device's limits, and with none of its preferences but those that a test
// adds.
class PlainTargetDevice : public ForwardingDevice, public Target {
 public:
  using ForwardingDevice::ForwardingDevice;

  const Target& target() const override { return *this; }
  int64_t max_buffer_bytes() const override { return usual().max_buffer_bytes(); }
  int64_t splits(const ProductShape& shape) const override { return usual().splits(shape); }
  int64_t splits(const ReduceShape& shape) const override { return usual().splits(shape); }

 private:
  const Target& usual() const { return ForwardingDevice::target(); }
};

// False on the cpu device.
bool tests_generated_kernels();

DeviceInfo posed_info();

// The test device's back end, for a device with other limits.
std::shared_ptr<codegen::GpuDevice> open_gpu(const DeviceInfo& info,
                                             codegen::GpuTarget::Override override = {});

// Its new buffers are full of NaNs, so that reading what nothing wrote shows.
std::shared_ptr<Device> open_posed_device(codegen::GpuTarget::Override override = {});

// One such device, which the tests share.
std::shared_ptr<Device> posed_device();

}  // namespace anygpu::testing
