#include "engine/cases.h"
#include "ops/arrays.h"

namespace anygpu::testing {
namespace {

using enum Gradients;

Case product(std::string name, const Shape& a, const Shape& b, Gradients gradients = exact) {
  return {std::move(name), {floats(a), floats(b)}, OUTPUTS(matmul(x[0], x[1])), gradients};
}

// Its gradients are the other two directions. A window is {size, stride, before, after, dilation}.
Case convolved(std::string name, const Shape& images, const std::vector<Window>& windows,
               int64_t outputs, int64_t groups = 1) {
  Shape filters;
  for (const Window& window : windows) filters.push_back(window.size);
  filters.insert(filters.end(), {images.back() / groups, outputs});
  return {std::move(name), {floats(images), floats(filters)}, [=](const Values& x) {
            return Values{convolution(x[0], x[1], windows, groups)};
          }};
}

// As an importer of channels-first models writes it.
Values channels_first(const Values& x) {
  const Value result =
      convolution(move_axis(x[0], 1, -1), transpose(x[1], {2, 3, 1, 0}), {{3, 1, 1, 1}, {3}});
  return {relu(move_axis(result, -1, 1) + align_at(x[2], 1, 4))};
}

}  // namespace

Cases product_cases() {
  const Window same{3, 1, 1, 1};
  // clang-format off
  return {
    product("matmul", {37, 19}, {19, 45}),
    product("matmul_of_vectors", {64, 32}, {32, 48}),
    product("matmul_of_many_tiles", {150, 21}, {21, 139}, none),
    product("outer_and_inner_products", {23, 1}, {1, 17}),
    product("dot_product", {1, 301}, {301, 1}, none),
    product("batched_matmul", {2, 3, 9, 7}, {2, 3, 7, 5}),
    product("matmul_with_broadcast", {2, 1, 8, 12}, {3, 12, 4}),
    product("split_matmul", {5, 3001}, {3001, 7}, none),
    product("split_matmul_of_vectors", {2, 8, 2048}, {2, 2048, 12}, none),
    product("empty_matmul", {5, 0}, {0, 7}),
    {"matmul_of_transposes", {floats({19, 12}), floats({21, 19})},
     OUTPUTS(matmul(matrix_transpose(x[0]), matrix_transpose(x[1]))), none},
    {"matmul_of_views", {floats({9, 26}), floats({5, 8})},
     OUTPUTS(matmul(narrow(x[0], 1, 1, 12), pad(x[1], {1, 0}, {2, 1}, {12, 8}, 3))), none},
    {"matmul_of_maps", {floats({9, 13}), floats({13, 6})}, OUTPUTS(matmul(exp(x[0]), x[1] + 1)), none},
    {"matmul_with_itself", {floats({9, 13})}, OUTPUTS(matmul(x[0], matrix_transpose(x[0])))},
    {"matmul_with_epilogue", {floats({12, 20}), floats({20, 16}), floats({16}), floats({16, 12})},
     OUTPUTS(matrix_transpose(tanh(matmul(x[0], x[1]) + x[2])) * x[3]), none},
    {"sum_of_products", {floats({9, 5}), floats({5, 7}), floats({9, 900}), floats({900, 7})},
     OUTPUTS(relu(matmul(x[0], x[1]) + matmul(x[2], x[3]))), none},

    convolved("convolution_1d", {3, 17, 5}, {{4, 2, 1, 2}}, 7),
    convolved("convolution_2d", {2, 9, 8, 3}, {{3}, {2}}, 5),
    convolved("convolution_3d", {2, 5, 6, 4, 3}, {{2, 1, 1, 0}, {3, 2, 1, 1}, {2, 1, 0, 1, 2}}, 4),
    convolved("convolution_of_vectors", {2, 8, 8, 8}, {same, same}, 16),
    convolved("convolution_of_one_channel", {3, 12, 12, 1}, {{5}, {5}}, 20),
    convolved("strided_convolution", {2, 11, 10, 4}, {{3, 2, 1, 1}, {5, 3, 2, 0}}, 8),
    convolved("stride_beyond_the_window", {2, 9, 11, 3}, {{1, 2}, {2, 4, 1, 0}}, 5),
    convolved("dilated_convolution", {2, 13, 12, 3}, {{3, 2, 2, 1, 2}, {3, 2, 0, 3, 3}}, 4),
    convolved("padding_beyond_the_window", {1, 2, 3, 2}, {{3, 1, 4, 3}, {5, 1, 1, 1}}, 3),
    convolved("pointwise_convolution", {2, 5, 7, 12}, {{1}, {1}}, 8),
    convolved("window_as_large_as_the_image", {5, 4, 3, 4}, {{4}, {3}}, 6),
    convolved("grouped_convolution", {2, 7, 6, 9}, {same, {2, 2}}, 6, 3),
    convolved("grouped_convolution_merged_in_part", {1, 5, 4, 40}, {same, {3, 2, 1, 1}}, 20, 10),
    convolved("depthwise_convolution_7x7_in_blocks", {2, 8, 12, 32}, {{7, 1, 3, 3}, {7, 1, 3, 3}}, 32, 32),
    convolved("grouped_convolution_of_vectors", {2, 6, 6, 8}, {same, same}, 16, 2),
    convolved("depthwise_convolution", {2, 7, 7, 8}, {{3, 2, 1, 1}, same}, 8, 8),
    convolved("depthwise_convolution_of_many_taps", {1, 9, 8, 3}, {{5, 1, 2, 2}, {4, 2, 3, 0, 2}}, 3, 3),
    convolved("depthwise_convolution_1d", {2, 9, 5}, {same}, 5, 5),
    convolved("depthwise_convolution_in_blocks", {4, 12, 12, 16}, {same, same}, 16, 16),
    convolved("strided_depthwise_convolution_in_blocks", {6, 14, 14, 16}, {{3, 2, 1, 1}, {3, 2, 1, 1}}, 16, 16),
    convolved("several_filters_per_channel", {2, 5, 5, 3}, {same, same}, 6, 3),
    convolved("split_filter_gradient", {9, 19, 21, 2}, {same, {2}}, 3),
    convolved("split_convolution", {1, 4, 3, 130}, {{3, 2, 1, 1}, same}, 4),
    convolved("filter_spans_the_width", {2, 7, 5, 1}, {{3}, {5}}, 4),
    convolved("filter_spans_the_height", {2, 4, 6, 3}, {{4}, {3, 2, 1, 1}}, 5),
    convolved("filter_spans_the_image", {3, 2, 3, 4, 2}, {{2}, {3, 2}, {4}}, 5),
    convolved("empty_convolution", {0, 5, 3}, {{3}}, 4),
    {"channels_first", {floats({2, 3, 7, 6}), floats({4, 3, 3, 3}), floats({4})}, channels_first},
    {"input_gradient", {floats({2, 4, 6}), floats({3, 2, 6})},
     OUTPUTS(convolution_input_gradient(x[0], x[1], {2, 8, 4}, {{3, 2, 1, 1}}, 2) + 1)},
    {"filter_gradient", {floats({2, 8, 4}), floats({2, 4, 6})},
     OUTPUTS(convolution_filter_gradient(x[0], x[1], {{3, 2, 1, 1}}, 2) * 2)},
  };
  // clang-format on
}

Cases large_cases() {
  const Window same{5, 1, 2, 2};
  const auto dense = OUTPUTS(tanh(matmul(x[0], matrix_transpose(x[1])) * 0.05 + x[2]));
  return {
      convolved("lenet_conv1", {64, 28, 28, 1}, {{5}, {5}}, 20),
      convolved("lenet_conv2", {64, 12, 12, 20}, {{5}, {5}}, 50),
      {"lenet_dense1", {floats({64, 800}), floats({500, 800}), floats({500})}, dense},
      {"lenet_dense2", {floats({64, 500}), floats({10, 500}), floats({10})}, dense},
      convolved("cifar_conv1", {100, 32, 32, 3}, {same, same}, 32),
      convolved("cifar_conv2", {100, 16, 16, 32}, {same, same}, 32),
      convolved("cifar_conv3", {100, 8, 8, 32}, {same, same}, 64),
      convolved("resnet_stem", {2, 224, 224, 3}, {{7, 2, 3, 3}, {7, 2, 3, 3}}, 64),
      product("square_matmul", {768, 768}, {768, 768}),
      {"long_sums", {floats({100, 32, 32, 32}, 0, 1)}, OUTPUTS(sum(x[0], {0, 1, 2}), total(x[0]))},
  };
}

}  // namespace anygpu::testing
