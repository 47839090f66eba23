#include <cmath>

#include <gtest/gtest.h>

#include "autodiff/gradients.h"
#include "one_layer.h"

namespace anygpu::caffe {
namespace {

float logistic(float x) {
  return 1 / (1 + std::exp(-x));
}

// One unit, one stream, and two steps.
std::string recurrent(const std::string& type, const std::string& more = "",
                      const std::string& options = "") {
  return input_text("flags", {2, 1}) +
         one_layer({2, 1, 1}, "bottom: 'flags' " + more + " type: '" + type +
                                  "' recurrent_param { num_output: 1 " + options + " }");
}

void set_parameters(const TestNet& test, const std::vector<Floats>& values) {
  ASSERT_EQ(test.net.parameters.size(), values.size());
  for (size_t i = 0; i < values.size(); ++i) test.net.parameters[i]->write(values[i]);
}

TEST(Recurrent, RnnKeepsItsStateUntilAFlagClearsIt) {
  TestNet test(recurrent("RNN"));
  set_parameters(test, {{1}, {0.1}, {0.5}, {2}, {-1}});
  test.set_input("x", {0.2, 0.4});
  float hidden = 0;
  for (const Floats& flags : {Floats{1, 1}, Floats{1, 1}, Floats{1, 0}}) {
    test.set_input("flags", flags);
    Floats expected;
    for (const int step : {0, 1}) {
      hidden = std::tanh((step == 0 ? 0.3F : 0.5F) + 0.5F * flags[step] * hidden);
      expected.push_back(std::tanh(2 * hidden - 1));
    }
    expect_near(test.output("y"), expected);
  }
}

TEST(Recurrent, LstmWithAStaticInputAndExposedStates) {
  TestNet test(input_text("s", {1, 1}) + input_text("h", {1, 1, 1}) + input_text("c", {1, 1, 1}) +
               recurrent("LSTM",
                         "bottom: 's' bottom: 'h' bottom: 'c' top: 'h2' top: 'c2' "
                         "loss_weight: [1, 0, 0]",
                         "expose_hidden: true"));
  set_parameters(test, {{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}, {0, 0, 0, 1}});
  test.set_input("x", {0.2, 0.2});
  test.set_input("flags", {1, 1});
  test.set_input("s", {0.3});
  float hidden = 0.4;
  float cell = 0.5;
  test.set_input("h", {hidden});
  test.set_input("c", {cell});
  Floats expected;
  for (int step = 0; step < 2; ++step) {
    cell = logistic(1) * cell + logistic(0.2) * std::tanh(hidden);
    hidden = expected.emplace_back(logistic(0.3) * std::tanh(cell));
  }
  const auto results = test.compute({test.blob("y"), test.blob("h2"), test.blob("c2"),
                                     gradients(test.net.loss, {test.blob("h")})[0]});
  expect_near(results[0], expected);
  expect_near(results[1], {hidden});
  expect_near(results[2], {cell});
  expect_near(results[3], {0});
}

TEST(Recurrent, LstmUnitGivesTheCellAndThenTheHiddenState) {
  TestNet test(input_text("gates", {1, 2, 4}) + input_text("flags", {1, 2}) +
               one_layer({1, 2, 1}, "bottom: 'gates' bottom: 'flags' top: 'h' type: 'LSTMUnit'"));
  test.set_input("x", {2, 2});
  test.set_input("gates", {0, 0, 0, 99, 0, 0, 0, 99});
  test.set_input("flags", {0, 1});
  expect_near(test.output("y"), {0.5, 1.5});
  expect_near(test.output("h"), {std::tanh(0.5F) / 2, std::tanh(1.5F) / 2});
}

TEST(Recurrent, ExplainsWrongConnections) {
  expect_error([] { TestNet(recurrent("LSTM", "", "expose_hidden: true")); },
               "with expose_hidden it takes 4 bottoms");
  expect_error([] { TestNet(recurrent("RNN", "bottom: 'flags'")); },
               "features for each of the 1 streams");
  expect_error(
      [] {
        shape_after("bottom: 'x' type: 'RNN' recurrent_param { num_output: 1 }", {2, 1, 1});
      },
      "must have the shape [2, 1]");
}

}  // namespace
}  // namespace anygpu::caffe
