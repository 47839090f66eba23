#include "caffe/layers/registry.h"

#include <algorithm>
#include <array>
#include <climits>

#include "support/error.h"
#include "support/spelling.h"
#include "support/text.h"

namespace anygpu::caffe {
namespace {

constexpr int kMany = INT_MAX;
constexpr LayerType::Count kNone = {0, 0};
constexpr LayerType::Count kAtMostOne = {0, 1};
constexpr LayerType::Count kOne = {1, 1};
constexpr LayerType::Count kTwo = {2, 2};
constexpr LayerType::Count kOneOrTwo = {1, 2};
constexpr LayerType::Count kOneOrMore = {1, kMany};

constexpr auto kLayerTypes = std::to_array<LayerType>({
    {"AbsVal", abs_val_layer, kOne, kOne},
    {"Accuracy", accuracy_layer, kTwo, kOneOrTwo},
    {"ArgMax", arg_max_layer, kOne, kOne},
    {"BatchNorm", batch_norm_layer, kOne, kOne},
    {"BatchReindex", batch_reindex_layer, kTwo, kOne},
    {"Bias", bias_layer, kOneOrTwo, kOne},
    {"BNLL", bnll_layer, kOne, kOne},
    {"Clip", clip_layer, kOne, kOne},
    {"Concat", concat_layer, kOneOrMore, kOne},
    {"ContrastiveLoss", contrastive_loss_layer, {3, 3}, kAtMostOne, true},
    {"Convolution", convolution_layer, kOneOrMore, kOneOrMore},
    {"ConvolutionDepthwise", convolution_depthwise_layer, kOne, kOne},
    {"Crop", crop_layer, kTwo, kOne},
    {"Data", data_layer, kNone, kOneOrTwo},
    {"Deconvolution", deconvolution_layer, kOneOrMore, kOneOrMore},
    {"DepthwiseConvolution", convolution_layer, kOneOrMore, kOneOrMore},
    {"Dropout", dropout_layer, kOne, kOne},
    {"DummyData", dummy_data_layer, kNone, kOneOrMore},
    {"Eltwise", eltwise_layer, {2, kMany}, kOne},
    {"ELU", elu_layer, kOne, kOne},
    {"Embed", embed_layer, kOne, kOne},
    {"EuclideanLoss", euclidean_loss_layer, kTwo, kAtMostOne, true},
    {"Exp", exp_layer, kOne, kOne},
    {"Flatten", flatten_layer, kOne, kOne},
    {"HDF5Data", hdf5_data_layer, kNone, kOneOrMore},
    {"HingeLoss", hinge_loss_layer, kTwo, kAtMostOne, true},
    {"Im2col", im2col_layer, kOne, kOne},
    {"ImageData", image_data_layer, kNone, kTwo},
    {"InfogainLoss", infogain_loss_layer, {2, 3}, {0, 2}, true},
    {"InnerProduct", inner_product_layer, kOne, kOne},
    {"Input", input_layer, kNone, kOneOrMore},
    {"Interp", interp_layer, kOneOrTwo, kOne},
    {"Log", log_layer, kOne, kOne},
    {"LRN", lrn_layer, kOne, kOne},
    {"LSTM", lstm_layer, {2, 5}, {1, 3}},
    {"LSTMUnit", lstm_unit_layer, {3, 3}, kTwo},
    {"MultinomialLogisticLoss", multinomial_logistic_loss_layer, kTwo, kAtMostOne, true},
    {"MVN", mvn_layer, kOne, kOne},
    {"Normalize", normalize_layer, kOne, kOne},
    {"Parameter", parameter_layer, kNone, kOne},
    {"Permute", permute_layer, kOne, kOne},
    {"Pooling", pooling_layer, kOne, kOneOrTwo},
    {"Power", power_layer, kOne, kOne},
    {"PReLU", prelu_layer, kOne, kOne},
    {"Reduction", reduction_layer, kOne, kOne},
    {"ReLU", relu_layer, kOne, kOne},
    {"ReLU6", relu6_layer, kOne, kOne},
    {"Reshape", reshape_layer, kOne, kOne},
    {"RNN", rnn_layer, {2, 4}, kOneOrTwo},
    {"Scale", scale_layer, kOneOrTwo, kOne},
    {"ShuffleChannel", shuffle_channel_layer, kOne, kOne},
    {"Sigmoid", sigmoid_layer, kOne, kOne},
    {"SigmoidCrossEntropyLoss", sigmoid_cross_entropy_loss_layer, kTwo, kAtMostOne, true},
    {"Silence", silence_layer, kOneOrMore, kNone},
    {"Slice", slice_layer, kOne, kOneOrMore},
    {"Softmax", softmax_layer, kOne, kOne},
    {"SoftmaxWithLoss", softmax_with_loss_layer, kTwo, {0, 2}, true},
    {"Split", split_layer, kOne, kOneOrMore},
    {"SPP", spp_layer, kOne, kOne},
    {"Swish", swish_layer, kOne, kOne},
    {"TanH", tanh_layer, kOne, kOne},
    {"Threshold", threshold_layer, kOne, kOne},
    {"Tile", tile_layer, kOne, kOne},
    {"Upsample", upsample_layer, kOneOrTwo, kOne},
});

struct Refusal {
  std::string_view name;
  std::string_view reason;
};

constexpr auto kRefusals = std::to_array<Refusal>({
    {"Filter", "its output's shape depends on the data; use pycaffe, with `anygpu run`"},
    {"HDF5Output",
     "a step here writes no files; remove the layer, or use pycaffe, with `anygpu run`"},
    {"MemoryData", "only a program can fill it; use a Data layer, or pycaffe, with `anygpu run`"},
    {"Python", "it runs Python code; use pycaffe, with `anygpu run`"},
    {"WindowData", "it samples windows at run time; cut them out beforehand, and use a Data layer"},
});

void check_count(std::string_view type, std::string_view what, LayerType::Count allowed,
                 int given) {
  if (given >= allowed.min && given <= allowed.max) return;
  std::string range = std::to_string(allowed.min);
  if (allowed.max == kMany) {
    range += " or more";
  } else if (allowed.max != allowed.min) {
    range += fmt::format(" to {}", allowed.max);
  }
  fail("{} takes {} {}{}, not {}", type, range, what, allowed.max == 1 ? "" : "s", given);
}

}  // namespace

void LayerType::check_connections(const proto::LayerParameter& layer) const {
  check_count(name, "bottom", bottoms, layer.bottom_size());
  check_count(name, "top", tops, layer.top_size());
  if (!layer.propagate_down().empty() && layer.propagate_down_size() != layer.bottom_size()) {
    fail("give propagate_down once per bottom, or not at all");
  }
}

std::vector<float> LayerType::loss_weights(const proto::LayerParameter& layer) const {
  std::vector<float> weights(std::max(layer.top_size(), 1));
  if (layer.loss_weight().empty()) {
    weights[0] = is_loss ? 1 : 0;
  } else if (layer.loss_weight_size() == std::ssize(weights)) {
    std::ranges::copy(layer.loss_weight(), weights.begin());
  } else {
    fail("give loss_weight once per top, or not at all");
  }
  return weights;
}

std::span<const LayerType> layer_types() {
  return kLayerTypes;
}

const LayerType& find_layer_type(std::string_view name) {
  for (const Refusal& refusal : kRefusals) {
    if (refusal.name == name) fail("the type \"{}\" is not supported: {}", name, refusal.reason);
  }
  std::vector<std::string> names;
  for (const LayerType& type : kLayerTypes) {
    if (type.name == name) return type;
    names.emplace_back(type.name);
  }
  const std::optional<std::string> nearest = nearest_spelling(name, names);
  fail(
      "the type \"{}\" is not supported. {}", name,
      nearest ? fmt::format("The nearest is \"{}\"", *nearest) : "These are: " + join(names, ", "));
}

}  // namespace anygpu::caffe
