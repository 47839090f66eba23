#include "anygpu/kernels.h"

#include <algorithm>

#include "anygpu/shapes.h"
#include "arrays/core/operation.h"
#include "backends/opencl/kernels/user_source.h"
#include "codegen/opencl_c/dialect.h"
#include "graph/call.h"
#include "support/integers.h"
#include "support/text.h"

namespace ag {
namespace {

using anygpu::Callee;
using Role = Callee::Role;

constexpr int64_t kItemsAtOnce = 256;
constexpr int64_t kJoinedPerItem = 32;

void refuse_complex(DType dtype) {
  if (is_complex(dtype))
    fail<TypeError>("OpenCL C has no {}. Give the kernel the real and imaginary parts", dtype);
}

std::string storage_type(DType dtype) {
  refuse_complex(dtype);
  return anygpu::codegen::opencl_c::storage_type(dtype);
}

DType computed_as(DType dtype) {
  return is_16_bit_float(dtype) ? DType::float32 : dtype;
}

void check_count(size_t given, size_t wanted) {
  if (given != wanted) fail<TypeError>("the kernel takes {} arguments, not {}", wanted, given);
}

// Wraps the user's text in #line directives, so that the driver's errors call it `name`.
std::string quoted(std::string_view name, const std::string& text) {
  return fmt::format("\n#line 1 \"{}\"\n{}\n#line 1 \"generated\"\n", name, text);
}

// A kernel around the user's expressions, with one work-item for each of `count` results.
class Wrapper {
 public:
  Wrapper(std::string name, int64_t count) : callee_{std::move(name), {}} {
    callee_.items = {anygpu::round_up(std::max<int64_t>(count, 1), kItemsAtOnce)};
    add_number("anygpu_count", count);
  }

  void add_number(const std::string& name, int64_t number) {
    add_input(name, scalar(number, DType::int32), {});
  }

  // Returns the statement that reads element i of the input.
  std::string add_input(const std::string& name, const Value& x, const Shape& shape) {
    const std::string type = storage_type(x.dtype());
    const bool is_number = shape.empty() || x.size() == 1;
    arguments_.push_back(is_number ? reshape(x, {}) : broadcast_to(x, shape));
    callee_.parameters.push_back({is_number ? Role::scalar : Role::read, arguments_.back().type()});
    const std::string passed = shape.empty() ? name : name + "_in";
    parameters_.push_back(is_number ? fmt::format("{} {}", type, passed)
                                    : fmt::format("global const {}* {}", type, passed));
    return shape.empty() ? ""
                         : fmt::format("{} {} = {}{};", type, name, passed, is_number ? "" : "[i]");
  }

  void add_output(const std::string& name, const anygpu::TensorType& type) {
    callee_.parameters.push_back({Role::write, type});
    parameters_.push_back(fmt::format("global {}* {}_out", storage_type(type.dtype), name));
  }

  Values call(DType common, const std::string& preamble, const std::string& body) {
    callee_.source = fmt::format(
        "typedef {} T;{}kernel void {}({}) {{\n"
        "if (get_global_id(0) >= anygpu_count) return;\n{}\n}}",
        storage_type(common), quoted("preamble", preamble), callee_.name,
        anygpu::join(parameters_, ", "), body);
    return anygpu::call(callee_, arguments_);
  }

 private:
  Callee callee_;
  Names parameters_;
  Values arguments_;
};

// Plain numbers take the common type.
Values operands_of(Operation& operation, const Arrays& arguments) {
  return anygpu::map_to_vector(arguments, [&](const Array& x) {
    return operation.value(x, computed_as(number_of(x) ? result_type(arguments) : x.dtype()));
  });
}

Shape shape_of(const Arrays& arguments) {
  return broadcast_shapes(anygpu::map_to_vector(arguments, &Array::shape));
}

// One level of the reduction tree: each row of the inputs becomes a shorter row of partial results.
Value join_parts(const ReductionKernel& kernel, const Values& inputs, const Shape& rows,
                 DType dtype) {
  const int64_t parts = std::max<int64_t>(anygpu::ceil_div(rows[1], kJoinedPerItem), 1);
  Wrapper wrapper("reduction", rows[0] * parts);
  wrapper.add_number("anygpu_length", rows[1]);
  wrapper.add_number("anygpu_parts", parts);
  std::string loads;
  for (size_t i = 0; i < inputs.size(); ++i)
    loads += wrapper.add_input(kernel.inputs[i], inputs[i], rows);
  wrapper.add_output("anygpu", {{rows[0], parts}, dtype});
  const std::string body = fmt::format(
      "const int anygpu_row = get_global_id(0) / anygpu_parts * anygpu_length;\n"
      "T anygpu_total = ({});\n"
      "for (uint i = anygpu_row + get_global_id(0) % anygpu_parts; i < anygpu_row + anygpu_length; "
      "i += anygpu_parts) {{\n"
      "  T anygpu_term;\n"
      "  {{ {} anygpu_term = ({}); }}\n"
      "  {{ const T a = anygpu_total, b = anygpu_term; anygpu_total = ({}); }}\n"
      "}}\n"
      "anygpu_out[get_global_id(0)] = anygpu_total;",
      quoted("neutral", kernel.neutral), loads, quoted("map", kernel.map),
      quoted("reduce", kernel.reduce));
  return wrapper.call(dtype, kernel.preamble, body)[0];
}

}  // namespace

Kernel::Kernel(std::string source, std::string name)
    : source_(std::move(source)), name_(std::move(name)) {
  anygpu::opencl::parameters_of(source_, name_);
}

void Kernel::operator()(const Arrays& arguments, const Shape& items, const Shape& group) const {
  const auto parameters = anygpu::opencl::parameters_of(source_, name_);
  check_count(arguments.size(), parameters.size());
  bool divides =
      !items.empty() && items.size() <= 3 && (group.empty() || group.size() == items.size());
  for (size_t i = 0; divides && i < group.size(); ++i)
    divides = group[i] > 0 && items[i] % group[i] == 0;
  if (!divides) {
    fail("kernel \"{}\": work-items {} need one to three dimensions, and to be whole groups of {}",
         name_, items, group);
  }
  Operation operation(arguments);
  Callee callee{.name = name_, .parameters = {}, .source = source_, .items = items, .group = group};
  Values values;
  Arrays targets;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const auto& [name, type, is_pointer, is_constant, dtype] = parameters[i];
    const Array& x = arguments[i];
    const bool is_array = !Internals::of(x).is_weak;
    const bool has_type = !dtype || storage_type(*dtype) == storage_type(x.dtype());
    if (is_pointer ? !is_array || !has_type : x.size() != 1) {
      fail<TypeError>("kernel \"{}\": \"{} {}\" cannot take {}", name_, type, name,
                      is_array ? to_string(Internals::of(x).type) : "a number");
    }
    values.push_back(is_pointer ? operation.value(x) : reshape(operation.value(x, dtype), {}));
    const bool is_written = is_pointer && !is_constant && x.size() > 0;
    callee.parameters.push_back({is_written   ? Role::update
                                 : is_pointer ? Role::read
                                              : Role::scalar,
                                 values[i].type()});
    if (is_written) targets.push_back(x);
  }
  if (anygpu::element_count(items) == 0) return;
  const Arrays results = operation.finished(call(std::move(callee), values));
  for (size_t i = 0; i < targets.size(); ++i) targets[i].assign({}, results[i]);
}

Arrays ElementwiseKernel::operator()(const Arrays& arguments,
                                     const std::vector<DType>& dtypes) const {
  check_count(arguments.size(), inputs.size());
  if (!dtypes.empty() && dtypes.size() != outputs.size())
    fail("the kernel needs a dtype for each of {} outputs", outputs.size());
  Operation call(arguments);
  const Shape shape = shape_of(arguments);
  const Shape line = {anygpu::element_count(shape)};
  const DType common = result_type(arguments);
  const auto dtype_of_output = [&](size_t i) { return dtypes.empty() ? common : dtypes[i]; };

  Wrapper wrapper("elementwise", line[0]);
  std::string body = "const int i = get_global_id(0);";
  const Values values = operands_of(call, arguments);
  for (size_t i = 0; i < values.size(); ++i) {
    const Value& x = values[i];
    body += wrapper.add_input(inputs[i], x.size() == 1 ? x : reshape(broadcast_to(x, shape), line),
                              line);
  }
  std::string stores;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const DType dtype = computed_as(dtype_of_output(i));
    wrapper.add_output(outputs[i], {shape, dtype});
    if (std::ranges::count(inputs, outputs[i]) == 0) {
      body += fmt::format("{} {} = 0;", dtype == DType::boolean ? "bool" : storage_type(dtype),
                          outputs[i]);
    }
    stores += fmt::format("{0}_out[i] = {0};", outputs[i]);
  }
  Values results = wrapper.call(
      computed_as(common), preamble,
      fmt::format("{} {{{};}} {}", body, quoted("operation", operation + ";"), stores));
  for (size_t i = 0; i < results.size(); ++i) results[i] = cast(results[i], dtype_of_output(i));
  return call.finished(results);
}

Array ReductionKernel::operator()(const Arrays& arguments, const Axes& axis,
                                  std::optional<DType> dtype) const {
  check_count(arguments.size(), inputs.size());
  Operation operation(arguments);
  const Shape shape = shape_of(arguments);
  const anygpu::Axes axes = axes_of(axis, static_cast<int>(shape.size()));
  anygpu::Axes order = anygpu::all_axes(static_cast<int>(shape.size()));
  std::erase_if(order, [&](int each) { return std::ranges::count(axes, each) > 0; });
  const Shape kept = anygpu::permuted(shape, order);
  const Shape rows = {anygpu::element_count(kept),
                      anygpu::element_count(anygpu::permuted(shape, axes))};
  order.insert(order.end(), axes.begin(), axes.end());

  Values values = operands_of(operation, arguments);
  for (Value& x : values)
    x = x.size() == 1 ? x : reshape(transpose(broadcast_to(x, shape), order), rows);
  const DType wanted = dtype.value_or(result_type(arguments));
  const DType work = wanted == DType::boolean ? DType::int32 : computed_as(wanted);
  Value partial = join_parts(*this, values, rows, work);
  const ReductionKernel rest{"x", reduce, neutral, {"x"}, preamble};
  while (partial.extent(1) > 1) partial = join_parts(rest, {partial}, partial.shape(), work);
  return operation.finished({reshape(cast(partial, wanted), kept)})[0];
}

}  // namespace ag
