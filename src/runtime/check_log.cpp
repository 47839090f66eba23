#include "runtime/check_log.h"

#include <algorithm>

#include "anygpu/error.h"
#include "graph/operators.h"

namespace anygpu {

Port logging_port(const std::vector<Value>& checks) {
  const Value reports = reports_of(checks);
  const Value earlier = input("failed checks", reports.type());
  return {earlier, where(equal(earlier, 0), reports, earlier)};
}

CheckLog::CheckLog(Device& device, const std::vector<Value>& checks)
    : device_(device), reports_(checks.size()) {
  for (const Value& check : checks) messages_.push_back(check.as<op::Check>()->message);
  buffer_ = device.allocate(std::ssize(std::as_bytes(std::span(reports_))));
  clear();
}

void CheckLog::clear() {
  std::ranges::fill(reports_, 0);
  device_.write({buffer_}, std::as_bytes(std::span(reports_)));
}

std::vector<uint64_t> CheckLog::read(const std::shared_ptr<Buffer>& reports) const {
  std::vector<uint64_t> numbers(messages_.size());
  device_.read({reports}, std::as_writable_bytes(std::span(numbers)));
  return numbers;
}

void CheckLog::verify() {
  if (is_unread_) reports_ = read(buffer_);
  is_unread_ = false;
  for (size_t i = 0; i < reports_.size(); ++i) {
    if (reports_[i] != 0) throw Error(messages_[i]->text(reports_[i]));
  }
}

}  // namespace anygpu
