#include "runtime/stand_in.h"

#include <stdexcept>

namespace anygpu {
namespace {

class StandIn final : public Device {
 public:
  explicit StandIn(std::shared_ptr<const Device> real) : real_(std::move(real)) {}

  const DeviceInfo& info() const override { return real_->info(); }
  const Target& target() const override { return real_->target(); }

  std::shared_ptr<Buffer> allocate(int64_t /*bytes*/) override {
    return std::make_shared<Buffer>();
  }

  void write(const Address& /*to*/, std::span<const std::byte> /*bytes*/) override {}
  void finish() override {}

  void read(const Address& /*from*/, std::span<std::byte> /*bytes*/) override {
    throw std::logic_error("a stand-in for a device holds no data");
  }

  std::unique_ptr<Executable> load(const Plan& /*plan*/,
                                   const std::vector<Address>& /*addresses*/) override {
    return nullptr;
  }

 private:
  std::shared_ptr<const Device> real_;
};

}  // namespace

std::shared_ptr<Device> stand_in_for(std::shared_ptr<const Device> real) {
  return std::make_shared<StandIn>(std::move(real));
}

}  // namespace anygpu
