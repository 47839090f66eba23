// The layer types. To add one, write its function and give it a row in registry.cpp.
#pragma once

#include <span>
#include <string_view>

#include "caffe/layers/layer.h"

namespace anygpu::caffe {

struct LayerType {
  struct Count {
    int min;
    int max;
  };

  std::string_view name;
  Tops (*build)(Layer&);
  Count bottoms;
  Count tops;
  bool is_loss = false;  // its first top has a loss weight of 1 by default

  void check_connections(const proto::LayerParameter& layer) const;

  // One per top. A loss layer has a first top even if it gives it no name.
  std::vector<float> loss_weights(const proto::LayerParameter& layer) const;
};

std::span<const LayerType> layer_types();
const LayerType& find_layer_type(std::string_view name);

// data.cpp
Tops data_layer(Layer& layer);
Tops image_data_layer(Layer& layer);

// hdf5_data.cpp
Tops hdf5_data_layer(Layer& layer);

// inputs.cpp
Tops input_layer(Layer& layer);
Tops dummy_data_layer(Layer& layer);

// convolution.cpp
Tops convolution_layer(Layer& layer);
Tops convolution_depthwise_layer(Layer& layer);
Tops deconvolution_layer(Layer& layer);
Tops im2col_layer(Layer& layer);

// pooling.cpp
Tops pooling_layer(Layer& layer);
Tops spp_layer(Layer& layer);

// resizing.cpp
Tops upsample_layer(Layer& layer);
Tops interp_layer(Layer& layer);

// recurrent.cpp
Tops lstm_layer(Layer& layer);
Tops lstm_unit_layer(Layer& layer);
Tops rnn_layer(Layer& layer);

// linear.cpp
Tops inner_product_layer(Layer& layer);
Tops embed_layer(Layer& layer);
Tops scale_layer(Layer& layer);
Tops bias_layer(Layer& layer);
Tops parameter_layer(Layer& layer);

// activations.cpp
Tops relu_layer(Layer& layer);
Tops relu6_layer(Layer& layer);
Tops prelu_layer(Layer& layer);
Tops elu_layer(Layer& layer);
Tops bnll_layer(Layer& layer);
Tops swish_layer(Layer& layer);
Tops tanh_layer(Layer& layer);
Tops sigmoid_layer(Layer& layer);
Tops softmax_layer(Layer& layer);
Tops dropout_layer(Layer& layer);
Tops abs_val_layer(Layer& layer);
Tops power_layer(Layer& layer);
Tops exp_layer(Layer& layer);
Tops log_layer(Layer& layer);
Tops threshold_layer(Layer& layer);
Tops clip_layer(Layer& layer);

// normalization.cpp
Tops lrn_layer(Layer& layer);
Tops mvn_layer(Layer& layer);
Tops normalize_layer(Layer& layer);
Tops batch_norm_layer(Layer& layer);

// shapes.cpp
Tops flatten_layer(Layer& layer);
Tops reshape_layer(Layer& layer);
Tops permute_layer(Layer& layer);
Tops shuffle_channel_layer(Layer& layer);
Tops slice_layer(Layer& layer);
Tops crop_layer(Layer& layer);
Tops tile_layer(Layer& layer);
Tops batch_reindex_layer(Layer& layer);
Tops split_layer(Layer& layer);
Tops silence_layer(Layer& layer);

// reductions.cpp
Tops reduction_layer(Layer& layer);
Tops arg_max_layer(Layer& layer);
Tops eltwise_layer(Layer& layer);
Tops concat_layer(Layer& layer);

// losses.cpp
Tops euclidean_loss_layer(Layer& layer);
Tops sigmoid_cross_entropy_loss_layer(Layer& layer);
Tops contrastive_loss_layer(Layer& layer);
Tops softmax_with_loss_layer(Layer& layer);
Tops infogain_loss_layer(Layer& layer);
Tops multinomial_logistic_loss_layer(Layer& layer);
Tops hinge_loss_layer(Layer& layer);
Tops accuracy_layer(Layer& layer);

}  // namespace anygpu::caffe
