#include "cli/commands/signals.h"

#include <array>
#include <chrono>
#include <mutex>
#include <optional>
#include <utility>

#include <fmt/core.h>

#include "cli/output/console.h"
#include "os/cleanup.h"

namespace anygpu::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kListeningInterval(20);
constexpr std::chrono::milliseconds kBriefGrace(1200);
constexpr std::chrono::milliseconds kLongestPrinting(300);

struct KnownSignal {
  os::Signal signal;
  const char* name;
  SignalEffect effect = SignalEffect::stop;
};

struct State {
  std::mutex mutex;  // for all that follows
  std::array<KnownSignal, 3> signals = {{{os::Signal::interrupt, "Ctrl-C"},
                                         {os::Signal::hangup, "SIGHUP"},
                                         {os::Signal::terminate, "SIGTERM"}}};
  Grace grace = Grace::none;
  std::string outcome = "nothing was saved of the unfinished work";
  bool wants_snapshot = false;
  std::optional<KnownSignal> stop;
  Clock::time_point grace_start;
};

State& state() {
  static State the_state;
  return the_state;
}

void collect_signals(State& now) {
  for (const KnownSignal& known : now.signals) {
    if (!os::take_signal(known.signal)) continue;
    now.wants_snapshot |= known.effect == SignalEffect::snapshot;
    if (known.effect != SignalEffect::stop || now.stop) continue;
    now.stop = known;
    now.grace_start = Clock::now();
  }
}

[[noreturn]] void end_program(const KnownSignal& cause, const std::string& outcome) {
  os::run_cleanups();
  // Standard error may be a pipe that nobody reads.
  const std::future<void> printing = std::async(std::launch::async, [&] {
    print_error(fmt::format("interrupted by {}; {}", cause.name, outcome));
  });
  printing.wait_for(kLongestPrinting);
  os::end_by(cause.signal);
}

void end_program_if_due() {
  State& now = state();
  const std::lock_guard lock(now.mutex);
  collect_signals(now);
  if (!now.stop || now.grace == Grace::unlimited) return;
  if (now.grace == Grace::brief && Clock::now() < now.grace_start + kBriefGrace) return;
  end_program(*now.stop, now.outcome);
}

}  // namespace

SignalListener::SignalListener() {
  for (const KnownSignal& known : state().signals) {
    if (!os::is_ignored(known.signal)) os::catch_signal(known.signal);
  }
  thread_ = std::async(std::launch::async, [closed = closed_.get_future()] {
    while (closed.wait_for(kListeningInterval) != std::future_status::ready) end_program_if_due();
  });
}

SignalListener::~SignalListener() {
  // Ctrl-C also reaches child processes, and their death may have caused this exception.
  if (std::uncaught_exceptions() > 0) end_program_if_due();
  closed_.set_value();
}

void set_effect(os::Signal signal, SignalEffect effect) {
  const std::lock_guard lock(state().mutex);
  for (KnownSignal& known : state().signals) {
    if (known.signal == signal) known.effect = effect;
  }
  os::catch_signal(signal);
}

void set_grace(Grace grace, std::string outcome) {
  const std::lock_guard lock(state().mutex);
  state().grace = grace;
  state().grace_start = Clock::now();
  if (!outcome.empty()) state().outcome = std::move(outcome);
}

caffe::TrainingRequest take_signal_requests() {
  State& now = state();
  const std::lock_guard lock(now.mutex);
  collect_signals(now);
  return {.snapshot = std::exchange(now.wants_snapshot, false), .stop = now.stop.has_value()};
}

}  // namespace anygpu::cli
