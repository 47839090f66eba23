#include "doctor/suite.h"

#include <bit>
#include <chrono>

#include "backends/built_in.h"
#include "support/error.h"
#include "support/text.h"
#include "support/vectors.h"
#include "support/warning.h"

namespace anygpu::doctor {
namespace {

constexpr int kTimeLimitFactor = 9;
constexpr int kMostHangs = 2;

std::vector<Trial> trials_for(const DeviceInfo& device) {
  return concatenated(conformance_trials(device), speed_trials(device));
}

// Takes "ID INDEX". Gives the bits of the value, because a driver may have changed the locale.
std::string run_trial(const std::string& argument) {
  const std::vector<std::string> words = split(argument, ' ');
  const double value =
      trials_for(built_in_backends().at(words.at(0))).at(std::stoul(words.at(1))).run();
  return std::to_string(std::bit_cast<int64_t>(value));
}

}  // namespace

constinit const DriverTaskHandler kTrialTask = {"trial", run_trial};

os::Outcome run_on(const DeviceInfo& device, const DriverTaskHandler& task,
                   const std::string& argument) {
  const auto here = [&] { return task.run(argument); };
  if (!built_in_backends().backend_of(device.id).driver_fingerprint(device.id)) {
    return os::run_here(here);
  }
  return run_driver_task(here, {task.name, argument}, kTimeLimitFactor);
}

std::vector<Measurement> run_suite(const DeviceInfo& device) {
  using Clock = std::chrono::steady_clock;
  const std::vector<Trial> trials = trials_for(device);
  std::vector<Measurement> results;
  int hangs = 0;
  for (const Trial& trial : trials) {
    const size_t index = results.size();
    Measurement& result = results.emplace_back(Measurement{trial.name, trial.unit});
    if (hangs == kMostHangs) {
      result.failure = "it was left out, because the driver keeps hanging";
      continue;
    }
    inform(fmt::format("{}, trial {} of {}: {}", device.id, index + 1, trials.size(), trial.name));
    const Clock::time_point start = Clock::now();
    const os::Outcome outcome = run_on(device, kTrialTask, fmt::format("{} {}", device.id, index));
    result.seconds = std::chrono::duration<double>(Clock::now() - start).count();
    if (outcome.ending == os::Ending::returned) {
      result.value = std::bit_cast<double>(std::stoll(outcome.text));
    } else {
      result.failure = describe_failure(outcome);
    }
    if (outcome.ending == os::Ending::timed_out) ++hangs;
  }
  return results;
}

}  // namespace anygpu::doctor
