#include "tuner/tune.h"

#include "caffe/run/timing.h"
#include "cli/commands/commands.h"
#include "cli/commands/signals.h"
#include "cli/output/console.h"
#include "device/choice.h"
#include "runtime/devices.h"
#include "support/error.h"
#include "support/text.h"
#include "tuner/tuning_cache.h"

namespace anygpu::cli {
namespace {

// Says what became of each product, and adds up the gain.
class TuningLog {
 public:
  explicit TuningLog(size_t products) : products_(products) {}

  void add(const tuner::Product& product, const std::vector<tuner::Trial>& trials,
           const std::string& failure) {
    const std::string head = fmt::format("[{}/{}] {} ({})", ++done_, products_, product.origin,
                                         tuner::describe(product.shape));
    if (trials.empty()) {
      ++failed_;
      return say(fmt::format("{}: not measured: {}", head, first_line_of(failure)));
    }
    const tuner::Trial& best = tuner::best_of(trials);
    before_ += trials[0].seconds * product.count;
    after_ += best.seconds * product.count;
    const std::string outcome = &best == trials.data()
                                    ? "the default stays"
                                    : fmt::format("now {:.1f} us with {}", best.seconds * 1e6,
                                                  tuner::describe(best.tiling));
    say(fmt::format("{}: {:.1f} us with {}; {}", head, trials[0].seconds * 1e6,
                    tuner::describe(trials[0].tiling), outcome));
    for (const tuner::Trial& trial : trials) {
      if (trial.problem.empty()) continue;
      say(fmt::format("  skipped {}: {}", tuner::describe(trial.tiling),
                      first_line_of(trial.problem)));
    }
  }

  void conclude() const {
    if (before_ > 0) {
      say(
          fmt::format("Timed alone, these products took {:.3f} ms a step, and now take {:.3f} ms "
                      "({:.1f}% less).",
                      before_ * 1e3, after_ * 1e3, 100 * (1 - after_ / before_)));
    }
    if (failed_ > 0) {
      fail("{} of {} products could not be measured; another run tries only those", failed_,
           products_);
    }
  }

 private:
  size_t products_;
  size_t done_ = 0;
  size_t failed_ = 0;
  double before_ = 0;
  double after_ = 0;
};

std::vector<tuner::Product> products_of(const TimeArguments& arguments, const DeviceInfo& device) {
  caffe::TimingOptions options;
  options.phase = phase_of(arguments.phase);
  options.iterations = 1;
  return tuner::find_products(device, [&](const std::shared_ptr<Device>& dry_device) {
    caffe::time_model(arguments.model, dry_device, options);
  });
}

}  // namespace

void run_tune(const TimeArguments& arguments) {
  const auto [device, announcement] = choose_device(arguments.device);
  say(announcement);
  if (device.id == kBuiltInDevice) return say("The cpu device has nothing to tune.");

  const std::vector<tuner::Product> all = products_of(arguments, device);
  const std::shared_ptr<Device> opened = open_device(device);  // also tests and calibrates it
  const std::vector<tuner::Product> products = tuner::untuned(device, all);
  say(fmt::format("The step has {} shapes of product, of which {} are tuned already.", all.size(),
                  all.size() - products.size()));
  if (products.empty()) return;

  set_grace(Grace::none, "the products above are saved, and another run goes on with the rest");
  TuningLog log(products.size());
  tuner::tune(dynamic_cast<codegen::GpuDevice&>(*opened), products,
              [&](const auto&... result) { log.add(result...); });
  log.conclude();
}

}  // namespace anygpu::cli
