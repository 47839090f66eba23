// LSTM and RNN. Their blobs are [steps, streams, ...], and a continuation flag of 0 starts a new
// sequence. Only the product with the hidden state is done step by step.
#include "caffe/layers/registry.h"
#include "graph/scan.h"
#include "ops/arrays.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

using Values = std::vector<Value>;

void expect_shape(const Layer& layer, int bottom, const Shape& shape, std::string_view what) {
  if (layer.bottom(bottom).shape() == shape) return;
  fail("the {} {} must have the shape {}", what, layer.describe_bottom(bottom), to_string(shape));
}

// What both layers have: the checks, the weights, and the states that outlast a batch.
class Recurrence {
 public:
  Recurrence(Layer& layer, int states, int gates)
      : layer_(layer),
        options_(layer.options().recurrent_param()),
        units_(options_.num_output()),
        width_(units_ * gates),
        exposed_(options_.expose_hidden() ? states : 0),
        first_exposed_(static_cast<int>(layer.bottoms().size()) - exposed_) {
    if (units_ == 0) fail("recurrent_param needs a num_output of at least 1");
    if (layer.bottom().size() == 0) fail("its input {} is empty", layer.describe_bottom());
    check_connections();
    const Shape state = {1, streams(), units_};
    for (int i = 0; i < exposed_; ++i) expect_shape(layer, first_exposed_ + i, state, "state");
    for (int i = exposed_; i < states; ++i) kept_.push_back(layer.state(state));
  }

  // Takes the next blobs: weights, and a bias if `is_biased`. Gives one row per sample.
  Value projected(const Value& x, int64_t samples, bool is_biased) {
    const Value rows = reshape(x, {samples, x.size() / samples});
    const Value y = matmul(rows, weights(rows.extent(1)));
    return is_biased ? y + layer_.parameter({width_}, options_.bias_filler()) : y;
  }

  // `cell` makes the new states from the gates' input, the old states and the flags. The first
  // state is the hidden one, whose values in all steps are the first top.
  template <typename Cell>
  Tops run(const Cell& cell) {
    Value inputs = reshape(projected(layer_.bottom(), steps() * streams(), true),
                           {steps(), streams(), width_});
    if (first_exposed_ == 3) inputs = inputs + projected(layer_.bottom(2), streams(), false);
    const Value hidden_weights = weights(units_);
    const Value flags = stop_gradient(reshape(layer_.bottom(1), {steps(), streams(), 1}));

    const auto step = [&](const Values& states, const Values& slices) -> Scanned {
      const Value& flag = slices[1];
      const Values next = cell(slices[0] + matmul(states[0], hidden_weights) * flag, states, flag);
      return {next, {next[0]}};
    };
    const Scanned result = scan(step, initial_states(), {inputs, flags});

    Tops tops = result.outputs;
    for (size_t i = 0; i < kept_.size(); ++i) layer_.update_state(kept_[i], result.carries[i]);
    for (int i = 0; i < exposed_; ++i) {
      tops.push_back(stop_gradient(reshape(result.carries[i], {1, streams(), units_})));
    }
    return tops;
  }

 private:
  int64_t steps() const { return layer_.bottom().extent(0); }
  int64_t streams() const { return layer_.bottom().extent(1); }

  void check_connections() const {
    if (first_exposed_ < 2 || first_exposed_ > 3 || layer_.options().top_size() != 1 + exposed_) {
      fail("{} expose_hidden it takes {} bottoms, or {} with a static input, and {} top(s)",
           exposed_ > 0 ? "with" : "without", 2 + exposed_, 3 + exposed_, 1 + exposed_);
    }
    if (layer_.bottom().rank() < 3 || layer_.bottom().size() == 0) {
      fail("its input {} must have steps, streams and features", layer_.describe_bottom());
    }
    expect_shape(layer_, 1, {steps(), streams()}, "continuation flags");
    if (first_exposed_ == 3 &&
        (layer_.bottom(2).rank() < 2 || layer_.bottom(2).extent(0) != streams())) {
      fail("the static input {} must have features for each of the {} streams",
           layer_.describe_bottom(2), streams());
    }
  }

  Value weights(int64_t features) {
    const Shape shape = {width_, features};
    return layer_.parameter(shape, options_.weight_filler(), Layout::transposed(shape, {1, 0}));
  }

  // As in Caffe, no gradient goes from one batch to the one before, even through exposed states.
  Values initial_states() const {
    Values states(layer_.bottoms().begin() + first_exposed_, layer_.bottoms().end());
    for (const Tensor& state : kept_) states.push_back(state.value());
    for (Value& state : states) state = stop_gradient(reshape(state, {streams(), units_}));
    return states;
  }

  Layer& layer_;
  const proto::RecurrentParameter& options_;
  int64_t units_;
  int64_t width_;
  int exposed_;
  int first_exposed_;  // among the bottoms
  std::vector<Tensor> kept_;
};

struct LstmState {
  Value hidden;
  Value cell;
};

// The gates are input, forget, output and candidate.
LstmState lstm_step(const Value& gates, const Value& old_cell, const Value& flag) {
  const int64_t units = old_cell.extent(-1);
  const auto gate = [&](int64_t number) { return narrow(gates, -1, number * units, units); };
  const Value cell = sigmoid(gate(1)) * flag * old_cell + sigmoid(gate(0)) * tanh(gate(3));
  return {sigmoid(gate(2)) * tanh(cell), cell};
}

}  // namespace

Tops lstm_layer(Layer& layer) {
  return Recurrence(layer, 2, 4).run([](const Value& gates, const Values& old, const Value& flag) {
    const LstmState state = lstm_step(gates, old[1], flag);
    return Values{state.hidden, state.cell};
  });
}

Tops lstm_unit_layer(Layer& layer) {
  const Value& cell = layer.bottom();
  if (cell.rank() != 3 || cell.extent(0) != 1) {
    fail("the cell state {} must have one step, streams and units", layer.describe_bottom());
  }
  expect_shape(layer, 1, {1, cell.extent(1), 4 * cell.extent(2)}, "gates");
  expect_shape(layer, 2, {1, cell.extent(1)}, "continuation flags");
  const LstmState state =
      lstm_step(layer.bottom(1), cell, stop_gradient(align_at(layer.bottom(2), 0, 3)));
  return {state.cell, state.hidden};
}

Tops rnn_layer(Layer& layer) {
  Recurrence recurrence(layer, 1, 1);
  Tops tops = recurrence.run(
      [](const Value& sum, const Values& /*old*/, const Value&) { return Values{tanh(sum)}; });
  const Shape shape = tops[0].shape();
  tops[0] = reshape(tanh(recurrence.projected(tops[0], shape[0] * shape[1], true)), shape);
  return tops;
}

}  // namespace anygpu::caffe
