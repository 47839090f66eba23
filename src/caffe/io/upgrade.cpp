#include "caffe/io/upgrade.h"

#include <cctype>
#include <map>

#include <google/protobuf/text_format.h>

#include "support/error.h"
#include "support/text.h"

namespace anygpu::caffe {
namespace {

namespace pb = google::protobuf;
using V0 = proto::V0LayerParameter;
using V1 = proto::V1LayerParameter;
using Names = std::map<std::string, std::string>;

std::string renamed(const std::string& name, const Names& names) {
  const auto found = names.find(name);
  return found != names.end() ? found->second : name;
}

std::vector<const pb::FieldDescriptor*> given_fields(const pb::Message& message) {
  std::vector<const pb::FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  return fields;
}

// Copies by way of text, which converts between field types, such as one stride and a list of
// strides.
void copy_field(const pb::Message& from, const pb::FieldDescriptor* field, pb::Message& to,
                const std::string& name) {
  const pb::FieldDescriptor* target = to.GetDescriptor()->FindFieldByName(name);
  if (field->message_type() != nullptr) {
    to.GetReflection()
        ->MutableMessage(&to, target)
        ->CopyFrom(from.GetReflection()->GetMessage(from, field));
    return;
  }
  std::string text;
  pb::TextFormat::PrintFieldValueToString(from, field, -1, &text);
  if (!pb::TextFormat::ParseFieldValueFromString(text, target, &to)) {
    fail("{} cannot be {}", name, text);
  }
}

// "inner_product" is "InnerProduct".
std::string type_name(const std::string& words) {
  std::string name;
  for (std::string word : split(words, '_')) {
    word[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(word[0])));
    name += word;
  }
  return renamed(name, {{"Absval", "AbsVal"},
                        {"Argmax", "ArgMax"},
                        {"Bnll", "BNLL"},
                        {"Hdf5Data", "HDF5Data"},
                        {"Hdf5Output", "HDF5Output"},
                        {"Lrn", "LRN"},
                        {"Mvn", "MVN"},
                        {"Relu", "ReLU"},
                        {"SoftmaxLoss", "SoftmaxWithLoss"},
                        {"Tanh", "TanH"}});
}

proto::ParamSpec& spec_of(proto::LayerParameter& layer, int blob) {
  while (layer.param_size() <= blob) layer.add_param();
  return *layer.mutable_param(blob);
}

template <typename Old>
void copy_name_and_blobs(const Old& old, proto::LayerParameter& layer) {
  layer.set_name(old.name());
  *layer.mutable_blobs() = old.blobs();
  for (int i = 0; i < old.blobs_lr_size(); ++i) spec_of(layer, i).set_lr_mult(old.blobs_lr(i));
  for (int i = 0; i < old.weight_decay_size(); ++i) {
    spec_of(layer, i).set_decay_mult(old.weight_decay(i));
  }
}

// V0 has the options of all types side by side. As in Caffe, those of other types are ignored.
void upgrade_v0(const V0& old, proto::LayerParameter& layer) {
  static const Names kFields = {{"biasterm", "bias_term"}, {"kernelsize", "kernel_size"},
                                {"meanfile", "mean_file"}, {"batchsize", "batch_size"},
                                {"cropsize", "crop_size"}, {"shuffle_images", "shuffle"}};
  const std::string type = renamed(old.type(), {{"conv", "convolution"},
                                                {"images", "image_data"},
                                                {"innerproduct", "inner_product"},
                                                {"pool", "pooling"}});
  copy_name_and_blobs(old, layer);
  layer.set_type(type_name(type));
  const pb::FieldDescriptor* options =
      proto::LayerParameter::descriptor()->FindFieldByName(type + "_param");
  for (const pb::FieldDescriptor* field : given_fields(old)) {
    if (field->is_repeated()) continue;
    const std::string name = renamed(std::string(field->name()), kFields);
    if (proto::TransformationParameter::descriptor()->FindFieldByName(name) != nullptr) {
      copy_field(old, field, *layer.mutable_transform_param(), name);
    } else if (options != nullptr && options->message_type()->FindFieldByName(name) != nullptr) {
      copy_field(old, field,
                 *proto::LayerParameter::GetReflection()->MutableMessage(&layer, options), name);
    }
  }
}

// Data layers once held their transformation among their other options.
void move_transformation(pb::Message& options, proto::LayerParameter& layer) {
  for (const pb::FieldDescriptor* field : given_fields(options)) {
    const std::string name(field->name());
    if (name == "scale" || name == "mean_file" || name == "crop_size" || name == "mirror") {
      copy_field(options, field, *layer.mutable_transform_param(), name);
      options.GetReflection()->ClearField(&options, field);
    }
  }
}

void upgrade_v1(const V1& old, proto::LayerParameter& layer) {
  copy_name_and_blobs(old, layer);
  layer.set_type(type_name(lowercase(V1::LayerType_Name(old.type()))));
  *layer.mutable_include() = old.include();
  *layer.mutable_exclude() = old.exclude();
  *layer.mutable_loss_weight() = old.loss_weight();
  for (int i = 0; i < old.param_size(); ++i) spec_of(layer, i).set_name(old.param(i));
  for (int i = 0; i < old.blob_share_mode_size(); ++i) {
    spec_of(layer, i).set_share_mode(old.blob_share_mode(i) == V1::STRICT
                                         ? proto::ParamSpec::STRICT
                                         : proto::ParamSpec::PERMISSIVE);
  }
  for (const pb::FieldDescriptor* field : given_fields(old)) {
    const std::string name(field->name());
    if (name.ends_with("_param")) copy_field(old, field, layer, name);
  }
  if (layer.has_data_param()) move_transformation(*layer.mutable_data_param(), layer);
  if (layer.has_image_data_param()) move_transformation(*layer.mutable_image_data_param(), layer);
}

void absorb_padding(const V1& padding, proto::LayerParameter& reader) {
  const bool convolves = reader.type() == "Convolution";
  if ((!convolves && reader.type() != "Pooling") || reader.bottom_size() != 1 ||
      padding.bottom_size() != 1) {
    fail("the padding layer \"{}\" must lie between one blob and a conv or pool layer",
         padding.layer().name());
  }
  reader.set_bottom(0, padding.bottom(0));
  if (convolves) {
    reader.mutable_convolution_param()->clear_pad();
    reader.mutable_convolution_param()->add_pad(padding.layer().pad());
  } else {
    reader.mutable_pooling_param()->set_pad(padding.layer().pad());
  }
}

}  // namespace

std::vector<UpgradedLayer> upgraded_layers(const proto::NetParameter& net) {
  if (!net.layers().empty() && !net.layer().empty()) {
    fail("it has both `layer` and the older `layers`; write them all in one form");
  }
  std::vector<UpgradedLayer> layers;
  std::map<std::string, const V1*> paddings;  // by their tops
  for (int index = 0; index < net.layers_size(); ++index) {
    const V1& old = net.layers(index);
    if (old.layer().type() == "padding") {
      for (const std::string& top : old.top()) paddings[top] = &old;
      continue;
    }
    proto::LayerParameter& layer = layers.emplace_back(UpgradedLayer{{}, index}).options;
    *layer.mutable_bottom() = old.bottom();
    *layer.mutable_top() = old.top();
    if (old.has_layer()) {
      upgrade_v0(old.layer(), layer);
    } else {
      upgrade_v1(old, layer);
    }
    for (const std::string& bottom : old.bottom()) {
      if (paddings.contains(bottom)) absorb_padding(*paddings.at(bottom), layer);
    }
    for (const std::string& top : old.top()) paddings.erase(top);
  }
  return layers;
}

}  // namespace anygpu::caffe
