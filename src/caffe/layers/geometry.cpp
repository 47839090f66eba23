#include "caffe/layers/geometry.h"

#include "support/error.h"
#include "support/text.h"

namespace anygpu::caffe {
namespace {

// "5x5".
std::string dimensions(const Shape& sizes) {
  std::vector<std::string> parts;
  for (const int64_t size : sizes) parts.push_back(std::to_string(size));
  return join(parts, "x");
}

}  // namespace

Shape WindowOption::per_axis(int axes, std::optional<int64_t> fallback, int64_t min_value) const {
  Shape result = values;
  if (height || width) {
    const std::string_view stem = name.substr(0, name.find('_'));
    if (!values.empty()) fail("give {0}, or {1}_h and {1}_w, not both", name, stem);
    if (axes != 2) fail("{0}_h and {0}_w are only for inputs with two spatial axes", stem);
    if (min_value > 0 && !(height && width)) fail("give both {0}_h and {0}_w", stem);
    result = {height.value_or(0), width.value_or(0)};
  } else if (values.empty()) {
    if (!fallback) fail("it needs a {}", name);
    result.assign(axes, *fallback);
  } else if (values.size() == 1) {
    result.assign(axes, values[0]);
  } else if (std::ssize(values) != axes) {
    fail("give {} once, or once for each of the {} spatial axes", name, axes);
  }
  for (const int64_t value : result) {
    if (value < min_value) fail("{} must be at least {}", name, min_value);
    if (value > kMaxElements) fail("{} cannot be as large as {}", name, value);
  }
  return result;
}

void fail_to_fit(const std::vector<Window>& windows, const Shape& sizes, std::string_view input) {
  Shape spans;
  for (const Window& window : windows) spans.push_back(window.span());
  fail("a {} kernel does not fit its {} input \"{}\"", dimensions(spans), dimensions(sizes), input);
}

}  // namespace anygpu::caffe
