#pragma once

#include "compiler/compile.h"
#include "device/device.h"
#include "graph/checks.h"

namespace anygpu {

// Updates a CheckLog in place, so that it keeps the first failure of each check.
Port logging_port(const std::vector<Value>& checks);

// Which checks of a graph have failed in any of its runs.
class CheckLog {
 public:
  CheckLog(Device& device, const std::vector<Value>& checks);

  const std::shared_ptr<Buffer>& buffer() const { return buffer_; }
  const std::vector<std::shared_ptr<const CheckMessage>>& messages() const { return messages_; }

  // A report for each check, from this log's buffer or from one that holds reports_of(checks).
  std::vector<uint64_t> read(const std::shared_ptr<Buffer>& reports) const;

  void note_run() { is_unread_ = true; }

  // Throws the first failure. It waits only if the graph has run since the last call.
  void verify();

  // Forgets the failures so far.
  void clear();

 private:
  Device& device_;
  std::vector<std::shared_ptr<const CheckMessage>> messages_;
  std::vector<uint64_t> reports_;
  std::shared_ptr<Buffer> buffer_;
  bool is_unread_ = false;
};

}  // namespace anygpu
