#include "caffe/layers/catalog.h"

#include <array>
#include <climits>

#include "support/error.h"
#include "support/text.h"

namespace anygpu::caffe {
namespace {

constexpr int kMany = INT_MAX;
constexpr LayerType::Count kNone = {0, 0};
constexpr LayerType::Count kOne = {1, 1};
constexpr LayerType::Count kTwo = {2, 2};
constexpr LayerType::Count kOneOrTwo = {1, 2};
constexpr LayerType::Count kOneOrMore = {1, kMany};

constexpr auto kLayerTypes = std::to_array<LayerType>({
    {"Accuracy", accuracy_layer, kTwo, kOneOrTwo},
    {"BatchNorm", batch_norm_layer, kOne, kOne},
    {"Concat", concat_layer, kOneOrMore, kOne},
    {"Convolution", convolution_layer, kOneOrMore, kOneOrMore},
    {"Data", data_layer, kNone, kOneOrTwo},
    {"Dropout", dropout_layer, kOne, kOne},
    {"DummyData", dummy_data_layer, kNone, kOneOrMore},
    {"Eltwise", eltwise_layer, {2, kMany}, kOne},
    {"InnerProduct", inner_product_layer, kOne, kOne},
    {"Input", input_layer, kNone, kOneOrMore},
    {"LRN", lrn_layer, kOne, kOne},
    {"Pooling", pooling_layer, kOne, kOneOrTwo},
    {"ReLU", relu_layer, kOne, kOne},
    {"ReLU6", relu6_layer, kOne, kOne},
    {"Scale", scale_layer, kOneOrTwo, kOne},
    {"Sigmoid", sigmoid_layer, kOne, kOne},
    {"Softmax", softmax_layer, kOne, kOne},
    {"SoftmaxWithLoss", softmax_with_loss_layer, kTwo, {0, 2}, true},
    {"TanH", tanh_layer, kOne, kOne},
});

void check_count(std::string_view type, std::string_view what, LayerType::Count allowed,
                 int given) {
  if (given >= allowed.least && given <= allowed.most) return;
  std::string range = std::to_string(allowed.least);
  if (allowed.most == kMany) {
    range += " or more";
  } else if (allowed.most != allowed.least) {
    range += fmt::format(" to {}", allowed.most);
  }
  fail("{} takes {} {}{}, not {}", type, range, what, allowed.most == 1 ? "" : "s", given);
}

}  // namespace

void LayerType::check_connections(const proto::LayerParameter& layer) const {
  check_count(name, "bottom", bottoms, layer.bottom_size());
  check_count(name, "top", tops, layer.top_size());
}

const LayerType& find_layer_type(std::string_view name) {
  std::vector<std::string> names;
  for (const LayerType& type : kLayerTypes) {
    if (type.name == name) return type;
    names.emplace_back(type.name);
  }
  fail("the type \"{}\" is not supported. These are: {}", name, join(names, ", "));
}

}  // namespace anygpu::caffe
