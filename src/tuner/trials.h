// Checks and times variants of single products.
#pragma once

#include <chrono>

#include "codegen/gpu_backend.h"

namespace anygpu::tuner {

using Clock = std::chrono::steady_clock;

struct Experiment {
  // A product that is not split. Each operand is an input of its own, or a view of one.
  Value product;
  // The first is the default: it gives the right answer, and may be simplified as in any program.
  std::vector<codegen::Tiling> tilings;
};

struct Trial {
  codegen::Tiling tiling;
  double seconds = 0;        // of the product, and of adding its parts
  std::string problem = {};  // why it is unusable; empty if it gave the default's result
};

// Random small integers. Their products and sums are exact in every precision and in every order,
// so correct variants of a product agree to the bit.
std::vector<std::byte> exact_operand(const TensorType& type, unsigned seed);

// The first trial, unless a usable one is clearly faster.
const Trial& best_of(const std::vector<Trial>& trials);

// Compiles the kernels of all experiments together, which is faster than one at a time.
void precompile(codegen::GpuDevice& device, const std::vector<Experiment>& experiments);

// Gives one trial for each tiling, in their order, but begins none after `deadline`. Fails if the
// default tiling does.
std::vector<Trial> run_trials(codegen::GpuDevice& device, const Experiment& experiment,
                              Clock::time_point deadline = Clock::time_point::max());

}  // namespace anygpu::tuner
