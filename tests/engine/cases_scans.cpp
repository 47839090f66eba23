#include "autodiff/gradients.h"
#include "engine/cases.h"
#include "graph/scan.h"
#include "ops/nn.h"
#include "ops/random.h"

namespace anygpu::testing {
namespace {

using enum Gradients;

Values all_of(const Scanned& scanned) {
  Values all = scanned.carries;
  all.insert(all.end(), scanned.outputs.begin(), scanned.outputs.end());
  return all;
}

// x is a state, a sequence, weights and a bias.
Scanned recurrence(const Values& x, bool reverse) {
  const auto step = [&](const Values& state, const Values& slice) -> Scanned {
    const Value next = tanh(slice[0] + matmul(state[0], matrix_transpose(x[2])) + x[3]);
    return {{next}, {next}};
  };
  return scan(step, {x[0]}, {x[1]}, {.reverse = reverse});
}

// Carries that trade places, stay as they are or are never read, and outputs that are parameters.
Values odd_carries(const Values& x) {
  const auto step = [&](const Values& c, const Values& slice) -> Scanned {
    return {{c[1], c[0] + slice[0] * c[2], c[2], x[1]},
            {c[0], slice[0], x[1], full({2}, 3), matrix_transpose(c[1])}};
  };
  return all_of(scan(step, {x[0], x[1], x[0] * 2, x[0]}, {x[2]}, {.reverse = true}));
}

// No sequence, a counter, bytes, and an empty tensor.
Values counting(const Values& x) {
  const auto step = [&](const Values& c, const Values&) -> Scanned {
    const Value noise = random_uniform({x[1], c[1]}, {5});
    return {{sin(c[0]) + noise + total(c[2]), c[1] + 1, c[2]},
            {less(noise, 0.5), cast(c[1], DType::uint8), c[2]}};
  };
  return all_of(scan(step, {x[0], full({}, 0, DType::uint32), full({0}, 0)}, {}, {.steps = 4}));
}

// The inner loop runs along a slice, and captures from the outer step and from outside both.
Values nested(const Values& x) {
  const auto outer = [&](const Values& state, const Values& rows) -> Scanned {
    const auto inner = [&](const Values& sum, const Values& row) -> Scanned {
      const Value next = tanh(matmul(sum[0], x[2]) + row[0] * state[0] + rows[1]);
      return {{next}, {next * 2}};
    };
    const Scanned line = scan(inner, {state[0]}, {rows[0]}, {.reverse = true});
    return {line.carries, {line.outputs[0], total(line.outputs[0])}};
  };
  return all_of(scan(outer, {x[0]}, {x[1], x[3]}));
}

// Their gradient rules remember nodes of the step.
Values custom_gradients(const Values& x) {
  const auto step = [&](const Values& state, const Values& slice) -> Scanned {
    const Value image = convolution(state[0] + slice[0], x[2], {{3, 1, 1, 1}});
    const Value pooled = max_pool(image, {1}, {{3, 1, 1, 1}}).maxima;
    return {{standardize(pooled, {1}, 0.1).value}, {softmax(pooled, -1)}};
  };
  return all_of(scan(step, {x[0]}, {x[1]}));
}

// The table differentiates this once more.
Values gradient_of_recurrence(const Values& x) {
  const Scanned result = recurrence(x, false);
  return gradients(total(result.outputs[0] * x[1]) + total(sin(result.carries[0])), x);
}

Values gradient_of_nested(const Values& x) {
  return gradients(total(sin(nested(x)[1])), x);
}

Values few_steps(const Values& x) {
  Values all;
  for (const int64_t steps : {0, 1}) {
    const Values one = all_of(recurrence({x[0], narrow(x[1], 0, 0, steps), x[2], x[3]}, true));
    all.insert(all.end(), one.begin(), one.end());
  }
  return all;
}

// The first two are fused. The third waits for one of them, and the last runs the other way.
Values several_loops(const Values& x) {
  const Scanned first = recurrence(x, false);
  const Scanned second = recurrence({x[0] * 2, flip(x[1], {0}), x[2], -x[3]}, false);
  const Scanned third = recurrence({second.carries[0], x[1], x[2], x[3]}, false);
  return concatenated(concatenated(all_of(first), all_of(second)),
                      concatenated(all_of(third), all_of(recurrence(x, true))));
}

std::vector<InputSpec> recurrent(int64_t steps, int64_t batch, int64_t units, double weight = 0.5) {
  return {floats({batch, units}), floats({steps, batch, units}),
          floats({units, units}, -weight, weight), floats({units})};
}

std::vector<InputSpec> lines() {
  return {floats({2, 3}), floats({3, 2, 2, 3}), floats({3, 3}), floats({3, 3})};
}

Values forward(const Values& x) {
  return all_of(recurrence(x, false));
}

}  // namespace

Cases scan_cases() {
  return {{"scan", recurrent(5, 3, 7), forward}, {"scan_in_a_scan", lines(), nested}};
}

Cases thorough_scan_cases() {
  // clang-format off
  return {
    {"scan_of_whole_rows_in_reverse", recurrent(3, 4, 16), OUTPUTS(recurrence(x, true).outputs[0])},
    {"scan_of_many_steps", recurrent(300, 8, 32, 0.1), forward},
    {"scan_for_its_last_carry", recurrent(4, 1, 2), OUTPUTS(recurrence(x, false).carries[0])},
    {"scan_of_few_steps", recurrent(2, 1, 2), few_steps},
    {"scan_in_bfloat16", recurrent(3, 4, 16, 0.1), forward, on_device, Precision::bf16},
    {"scan_with_odd_carries", {floats({2, 3}), floats({2, 3}), floats({4, 2, 3})}, odd_carries},
    {"scans_side_by_side", recurrent(4, 2, 3), several_loops},
    {"scan_that_counts", {floats({5}), words({})}, counting},
    {"scan_with_custom_gradients", {floats({1, 6, 2}), floats({3, 1, 6, 2}), floats({3, 2, 2})},
     custom_gradients},
    {"scan_differentiated_twice", recurrent(3, 2, 3), gradient_of_recurrence},
    {"scan_in_a_scan_differentiated_twice", lines(), gradient_of_nested},
  };
  // clang-format on
}

}  // namespace anygpu::testing
