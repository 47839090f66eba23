#pragma once

#include "compiler/compile.h"
#include "device/device.h"
#include "graph/checks.h"

namespace anygpu {

// Updates a tensor in place, so that it keeps the failures in `reports` over any number of runs.
Port logging_port(const Value& reports);

// Which checks of a program have failed in any of its runs.
class CheckLog {
 public:
  CheckLog(std::shared_ptr<Device> device, const std::vector<Value>& checks);

  // Of the tensor for logging_port().
  const Address& address() const { return address_; }

  void note_run() { is_unread_ = true; }

  // Throws the first failure. It waits only if the program has run since the last call.
  void verify();

 private:
  std::shared_ptr<Device> device_;
  std::vector<std::shared_ptr<const CheckMessage>> messages_;
  std::vector<uint64_t> reports_;
  Address address_;
  bool is_unread_ = false;
};

}  // namespace anygpu
