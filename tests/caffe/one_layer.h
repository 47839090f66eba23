// Nets of one layer, from "x" to "y".
#pragma once

#include "fixtures.h"

namespace anygpu::caffe {

inline std::string one_layer(const Shape& x, const std::string& layer) {
  return input_text("x", x) + "layer { name: 'l' bottom: 'x' top: 'y' " + layer + " }";
}

inline Floats apply(const std::string& layer, const Shape& shape, const Floats& x,
                    const std::vector<Floats>& parameters = {}) {
  TestNet test(one_layer(shape, layer));
  test.set_input("x", x);
  for (size_t i = 0; i < parameters.size(); ++i) test.net.parameters[i]->write(parameters[i]);
  return test.output("y");
}

// The layer's second bottom is `other`.
inline Floats apply_to_pair(const std::string& layer, const Shape& shape, const Floats& x,
                            const Shape& other_shape, const Floats& other,
                            const std::string& top = "y") {
  TestNet test(input_text("other", other_shape) + one_layer(shape, "bottom: 'other' " + layer));
  test.set_input("x", x);
  test.set_input("other", other);
  return test.output(top);
}

inline Shape shape_after(const std::string& layer, const Shape& shape) {
  return TestNet(one_layer(shape, layer)).blob("y").shape();
}

}  // namespace anygpu::caffe
