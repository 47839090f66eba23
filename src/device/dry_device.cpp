#include "device/dry_device.h"

#include "device/staging_buffer.h"

namespace anygpu {
namespace {

class Nothing final : public Executable {
 public:
  void run() override {}
  void rebind(std::span<Buffer* const>) override {}
  int launch_count() const override { return 0; }
  std::vector<LaunchTime> profile() override { return {}; }
};

class DryDevice final : public Device {
 public:
  DryDevice(DeviceInfo info, const Target& target, PlanObserver observer)
      : info_(std::move(info)), target_(target), observer_(std::move(observer)) {}

  const DeviceInfo& info() const override { return info_; }
  const Target& target() const override { return target_; }
  std::shared_ptr<Buffer> allocate(int64_t) override { return std::make_shared<Buffer>(); }
  void write(const Address&, std::span<const std::byte>) override {}
  void copy(const Address&, const Address&, int64_t) override {}
  void read(const Address&, std::span<std::byte>) override {}
  void finish() override {}
  std::unique_ptr<StagingBuffer> make_staging_buffer(int64_t) override { return nullptr; }

  std::unique_ptr<Executable> load(const Plan& plan,
                                   const std::vector<Address>& addresses) override {
    observer_(plan, addresses);
    return std::make_unique<Nothing>();
  }

 private:
  DeviceInfo info_;
  const Target& target_;
  PlanObserver observer_;
};

}  // namespace

std::shared_ptr<Device> open_dry_device(DeviceInfo info, const Target& target,
                                        PlanObserver observer) {
  return std::make_shared<DryDevice>(std::move(info), target, std::move(observer));
}

}  // namespace anygpu
