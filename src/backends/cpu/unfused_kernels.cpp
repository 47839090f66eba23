// Scatters, radix histograms and calls, which write their outputs themselves.
#include <array>
#include <cstring>

#include "backends/cpu/passes.h"
#include "graph/call.h"
#include "support/error.h"
#include "support/integers.h"

namespace anygpu::cpu {
namespace {

template <size_t kBytes>
void place(std::span<std::byte> to, const int32_t* positions, const std::byte* values, int count) {
  for (int i = 0; i < count; ++i) {
    const size_t start = static_cast<uint32_t>(positions[i]) * kBytes;
    if (start < to.size()) std::memcpy(&to[start], values + i * kBytes, kBytes);
  }
}

}  // namespace

Pass scatter_pass(const ScatterWork& work, int output, const Slots& slots, Workspace& workspace) {
  const auto evaluator = element_evaluator(work.placements, work.count, slots, workspace);
  const DType dtype = work.placements.dtype_of_result(1);
  const Store store = workspace.routines.store(dtype);
  const int64_t bytes = size_of(dtype);
  const auto put = bytes == 1 ? place<1> : bytes == 2 ? place<2> : bytes == 4 ? place<4> : place<8>;
  return [=, count = work.count, &slots, &workspace](std::span<void* const>) {
    for_each_block(*evaluator, count, {}, workspace,
                   [&](const Evaluator::Frame& frame, int64_t, int size) {
                     alignas(uint64_t) std::array<std::byte, kBlock * sizeof(uint64_t)> values;
                     store(values.data(), evaluator->result(frame, 1), size);
                     put(slots[output], static_cast<const int32_t*>(evaluator->result(frame, 0)),
                         values.data(), size);
                   });
  };
}

Pass radix_histogram_pass(const RadixHistogramWork& work, int output, const Slots& slots,
                          Workspace& workspace) {
  constexpr int64_t kDigits = op::RadixHistogram::kDigits;
  const int64_t length = work.length;
  const auto evaluator =
      element_evaluator(work.digits, work.rows * length, slots, workspace, length);
  return [=, rows = work.rows, &slots, &workspace](std::span<void* const>) {
    workspace.pool.run(rows, [&](int64_t row, int worker) {
      Evaluator::Frame& frame = workspace.workers[worker].frame;
      uint16_t* ranks =
          reinterpret_cast<uint16_t*>(slots[output].data()) + row * (length + kDigits);
      uint16_t* counts = ranks + length;
      std::fill_n(counts, kDigits, 0);
      evaluator->evaluate(frame, row * length, (row + 1) * length, {}, [&](int64_t, int count) {
        const auto* digits = static_cast<const int32_t*>(evaluator->result(frame, 0));
        for (int i = 0; i < count; ++i) *ranks++ = counts[digits[i]]++;
      });
    });
  };
}

Pass call_pass(const Kernel& kernel, const Slots& slots) {
  const std::shared_ptr<const Callee> callee = std::get<CallWork>(kernel.work).callee;
  if (callee->on_regions) {
    return [callee, numbers = kernel.parameter_slots(), &slots](std::span<void* const>) {
      std::vector<Region> regions;
      for (const auto memory : permuted(slots, numbers)) {
        regions.push_back({memory.data(), 0, std::ssize(memory)});
      }
      callee->on_regions(regions);
    };
  }
  if (!callee->on_host) {
    fail(
        "the kernel \"{}\" is OpenCL C, and the cpu device has no compiler. Use an OpenCL device; "
        "PoCL gives one on any processor",
        callee->name);
  }
  return [callee, numbers = kernel.parameter_slots(), &slots](std::span<void* const>) {
    callee->on_host(permuted(slots, numbers));
  };
}

}  // namespace anygpu::cpu
