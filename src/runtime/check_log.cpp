#include "runtime/check_log.h"

#include "anygpu/error.h"
#include "graph/operators.h"

namespace anygpu {

Port logging_port(const Value& reports) {
  const Value earlier = input("failed checks", reports.type());
  return {earlier, where(equal(earlier, 0), reports, earlier)};
}

CheckLog::CheckLog(std::shared_ptr<Device> device, const std::vector<Value>& checks)
    : device_(std::move(device)), reports_(checks.size()) {
  for (const Value& check : checks) messages_.push_back(check.as<op::Check>()->message);
  const auto zeros = std::as_bytes(std::span(reports_));
  address_.buffer = device_->allocate(std::ssize(zeros));
  device_->write(address_, zeros);
}

void CheckLog::verify() {
  if (is_unread_) device_->read(address_, std::as_writable_bytes(std::span(reports_)));
  is_unread_ = false;
  for (size_t i = 0; i < reports_.size(); ++i) {
    if (reports_[i] != 0) throw Error(messages_[i]->text(reports_[i]));
  }
}

}  // namespace anygpu
