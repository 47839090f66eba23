// Trains a small net to tell three spirals apart.
#include <cmath>
#include <iostream>
#include <numbers>

#include <anygpu/anygpu.h>

namespace {

using ag::Array;
using ag::Arrays;

// The points and their labels.
Arrays spirals(ag::random::Generator& random, int64_t count) {
  const Array labels = random.integers(0, 3, {count});
  const Array radius = random.uniform(0.1, 1, {count});
  const Array angle =
      4 * radius + labels * (2 * std::numbers::pi / 3) + random.normal(0, 0.2, {count});
  return {ag::stack({radius * cos(angle), radius * sin(angle)}, 1), labels};
}

// The parameters are the weights and the bias of each layer.
Array scores(const Arrays& parameters, Array x) {
  for (size_t i = 0; i < parameters.size(); i += 2) {
    x = matmul(i > 0 ? ag::nn::relu(x) : x, parameters[i]) + parameters[i + 1];
  }
  return x;
}

// Takes a batch and the parameters, and returns the updated parameters.
Arrays descend(const Arrays& arguments) {
  Arrays parameters(arguments.begin() + 2, arguments.end());
  const auto loss = [&](const Arrays& each) {
    return mean(ag::nn::cross_entropy(scores(each, arguments[0]), arguments[1]));
  };
  const Arrays gradients = ag::grad(loss)(parameters);
  for (size_t i = 0; i < parameters.size(); ++i) parameters[i] = parameters[i] - 0.3 * gradients[i];
  return parameters;
}

void train() {
  std::cout << "Using " << ag::default_device().name() << '\n';
  ag::random::Generator random(0);
  Arrays parameters;
  for (const auto& [inputs, outputs] : {std::pair{2, 64}, {64, 64}, {64, 3}}) {
    parameters.push_back(random.normal(0, std::sqrt(2.0 / inputs), {inputs, outputs}));
    parameters.push_back(ag::zeros({outputs}));
  }
  const Arrays test = spirals(random, 1000);
  const ag::Function step = ag::jit(descend);
  for (int number = 1; number <= 600; ++number) {
    Arrays arguments = spirals(random, 128);
    arguments.insert(arguments.end(), parameters.begin(), parameters.end());
    parameters = step(arguments);
    if (number % 200 != 0) continue;
    const Array accuracy = mean(argmax(scores(parameters, test[0]), 1) == test[1]);
    std::cout << "step " << number << ": accuracy " << accuracy.item<float>() << '\n';
  }
}

}  // namespace

int main() {
  try {
    train();
  } catch (const ag::Error& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
