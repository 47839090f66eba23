#include "caffe/layers/geometry.h"

#include <fmt/ranges.h>

#include "support/error.h"

namespace anygpu::caffe {
namespace {

// Empty if the field is not given, or if these options have no such field.
Shape numbers_in(const google::protobuf::Message& options, const std::string& name) {
  const google::protobuf::FieldDescriptor* field = options.GetDescriptor()->FindFieldByName(name);
  const google::protobuf::Reflection& reflection = *options.GetReflection();
  if (field == nullptr) return {};
  if (!field->is_repeated()) {
    return reflection.HasField(options, field) ? Shape{reflection.GetUInt32(options, field)}
                                               : Shape{};
  }
  Shape numbers(reflection.FieldSize(options, field));
  for (int i = 0; i < std::ssize(numbers); ++i)
    numbers[i] = reflection.GetRepeatedUInt32(options, field, i);
  return numbers;
}

}  // namespace

Shape window_option(const google::protobuf::Message& options, const std::string& name, int axes,
                    std::optional<int64_t> fallback, int64_t min_value) {
  const std::string stem = name.substr(0, name.find('_'));
  const Shape height = numbers_in(options, stem + "_h");
  const Shape width = numbers_in(options, stem + "_w");
  Shape values = numbers_in(options, name);
  if (!height.empty() || !width.empty()) {
    if (!values.empty()) fail("give {0}, or {1}_h and {1}_w, not both", name, stem);
    if (axes != 2) fail("{0}_h and {0}_w are only for inputs with two spatial axes", stem);
    if (min_value > 0 && (height.empty() || width.empty())) fail("give both {0}_h and {0}_w", stem);
    values = {height.empty() ? 0 : height[0], width.empty() ? 0 : width[0]};
  } else if (values.empty()) {
    if (!fallback) fail("it needs a {}", name);
    values.assign(axes, *fallback);
  } else if (values.size() == 1) {
    values = Shape(axes, values[0]);
  } else if (std::ssize(values) != axes) {
    fail("give {} once, or once for each of the {} spatial axes", name, axes);
  }
  for (const int64_t value : values) {
    if (value < min_value) fail("{} must be at least {}", name, min_value);
    if (value > kMaxElements) fail("{} cannot be as large as {}", name, value);
  }
  return values;
}

void fail_to_fit(const std::vector<Window>& windows, const Shape& sizes, std::string_view input) {
  Shape spans;
  for (const Window& window : windows) spans.push_back(window.span());
  fail("a {} kernel does not fit its {} input \"{}\"", fmt::join(spans, "x"), fmt::join(sizes, "x"),
       input);
}

}  // namespace anygpu::caffe
