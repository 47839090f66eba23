#include "caffe/solver/learning_rate.h"

#include <cmath>

#include "support/error.h"

namespace anygpu::caffe {
namespace {

int stepsize_of(const proto::SolverParameter& options) {
  if (options.stepsize() < 1) {
    fail("lr_policy \"{}\" needs a stepsize of at least 1", options.lr_policy());
  }
  return options.stepsize();
}

double decay(const proto::SolverParameter& options, Progress& progress) {
  const std::string& policy = options.lr_policy();
  const double gamma = options.gamma();
  const double power = options.power();
  const double iteration = progress.iteration;
  int& steps = progress.rate_steps;
  if (policy == "fixed") return 1;
  if (policy == "exp") return std::pow(gamma, iteration);
  if (policy == "inv") return std::pow(1 + gamma * iteration, -power);
  if (policy == "poly") return std::pow(1 - iteration / options.max_iter(), power);
  if (policy == "sigmoid") return 1 / (1 + std::exp(-gamma * (iteration - options.stepsize())));
  if (policy == "step") {
    steps = progress.iteration / stepsize_of(options);
    return std::pow(gamma, steps);
  }
  if (policy == "multistep") {
    if (steps < options.stepvalue_size() && iteration >= options.stepvalue(steps)) ++steps;
    return std::pow(gamma, steps);
  }
  fail("lr_policy must be fixed, step, multistep, exp, inv, poly or sigmoid, not \"{}\"", policy);
}

}  // namespace

double learning_rate(const proto::SolverParameter& options, Progress& progress) {
  return options.base_lr() * decay(options, progress);
}

}  // namespace anygpu::caffe
