#include "engine/cases.h"
#include "ops/nn.h"

namespace anygpu::testing {
namespace {

auto pooled_in_every_way(const Axes& axes, const std::vector<Window>& windows) {
  return [=](const Values& x) {
    const MaxPool pool = max_pool(x[0], axes, windows);
    return Values{sum_pool(x[0], axes, windows), pool.maxima, pool.winners};
  };
}

Case depthwise_case(const std::string& name, const Shape& images,
                    const std::vector<Window>& windows) {
  const int64_t channels = images.back();
  return {
      name,
      {floats(images), floats(concatenated(map_to_vector(windows, &Window::size), {1, channels})),
       floats({channels})},
      [=](const Values& x) {
        return Values{tanh(convolution(x[0], x[1], windows, channels) * 0.1 + x[2])};
      }};
}

}  // namespace

Cases stencil_cases() {
  const Window same{3, 1, 1, 1};
  const Window overlapping{3, 2, 1, 1};
  const InputSpec extremes{.shape = {8, 2},
                           .exactly = {-kInfinity, 1, -kInfinity, kNan, -kInfinity, 2, 3, 2, 3, 2,
                                       kInfinity, 0, 1, 0, 1, 5}};
  // clang-format off
  return {
    {"pooling_of_ties_nans_and_infinities", {extremes}, pooled_in_every_way({0}, {overlapping}),
     Gradients::on_device},
    {"pooling_with_dilation", {floats({2, 9, 11, 21})},
     pooled_in_every_way({1, 2}, {{3, 2, 2, 1, 2}, {3, 2, -1, 3, 3}})},
    {"pooling_of_nothing_but_padding", {floats({4, 5, 6})}, pooled_in_every_way({1}, {{2, 1, 3, 2}})},
    {"pooling_3d_of_many_channels", {floats({2, 4, 5, 6, 3, 37})},
     pooled_in_every_way({1, 2, 3}, {{2}, overlapping, same})},
    depthwise_case("depthwise_3d", {2, 3, 4, 3, 70}, {{2}, overlapping, {2, 1, 1, 0}}),
    depthwise_case("depthwise_with_dilation", {3, 13, 12, 58}, {{3, 2, 4, 1, 4}, {4, 3, 2, 2, 2}}),
    depthwise_case("depthwise_in_many_parts", {7, 30, 31, 40}, {same, same}),
    depthwise_case("depthwise_of_very_many_channels", {2, 5, 4, 1040}, {{5, 1, 2, 2}, overlapping}),
    {"concat_of_channels", {floats({3, 5, 24}), floats({3, 5, 8}), floats({40})},
     OUTPUTS(concat({x[1], x[0], x[1]}, 2) * x[2])},
  };
  // clang-format on
}

}  // namespace anygpu::testing
