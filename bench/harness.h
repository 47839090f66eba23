// What the benchmark programs share.
#pragma once

#include <exception>

#include <fmt/core.h>

#include "ops/random.h"
#include "runtime/bound_graph.h"

namespace anygpu::bench {

// Uniform in [-1, 1): a device can run faster on zeros than on real data.
inline Tensor random_tensor(const std::shared_ptr<Device>& device, const Shape& shape, int seed,
                            DType dtype = DType::float32) {
  Tensor tensor = Arena(device).allocate("operand", {shape, dtype});
  const RandomKey key{full({}, seed, DType::uint32), full({}, 0, DType::uint32)};
  BoundGraph(device, {{tensor, cast(random_uniform(key, shape) * 2 - 1, dtype)}}, {}).run();
  return tensor;
}

template <typename Main>
int report_errors(Main main) {
  try {
    return main();
  } catch (const std::exception& error) {
    std::fputs(fmt::format("error: {}\n", error.what()).c_str(), stderr);
    return 1;
  }
}

}  // namespace anygpu::bench
