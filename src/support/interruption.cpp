#include "support/interruption.h"

#include <chrono>

namespace anygpu {
namespace {

void (*front_end_check)() = nullptr;
thread_local const std::function<void()>* scoped_check = nullptr;
thread_local int interruptions = 0;

}  // namespace

void set_interruption_check(void (*check)()) {
  front_end_check = check;
}

ScopedInterruptionCheck::ScopedInterruptionCheck(std::function<void()> check)
    : check_(std::move(check)) {
  scoped_check = &check_;
}

ScopedInterruptionCheck::~ScopedInterruptionCheck() {
  scoped_check = nullptr;
}

bool is_interruptible() {
  return front_end_check != nullptr || scoped_check != nullptr;
}

void allow_interruption() {
  if (!is_interruptible()) return;
  thread_local std::chrono::steady_clock::time_point next;
  const auto now = std::chrono::steady_clock::now();
  if (now < next) return;
  next = now + std::chrono::milliseconds(50);
  try {
    if (front_end_check != nullptr) front_end_check();
    if (scoped_check != nullptr) (*scoped_check)();
  } catch (...) {
    ++interruptions;
    throw;
  }
}

int interruption_count() {
  return interruptions;
}

}  // namespace anygpu
