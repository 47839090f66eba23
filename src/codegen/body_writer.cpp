#include "codegen/body_writer.h"

#include <algorithm>
#include <bit>
#include <set>

#include "support/text.h"

namespace anygpu::opencl {
namespace {

using Kind = Instruction::Kind;

constexpr size_t kMaxVectorWidth = 16;

struct Reference {
  Index index;
  Bounds bounds;
};

std::vector<Reference> references_of(const Instruction& load,
                                     const std::vector<Index::Bindings>& lanes,
                                     const std::vector<Bounds>& guards = {}) {
  std::vector<Reference> references;
  references.reserve(lanes.size());
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    Bounds bounds = guards.empty() ? Bounds() : guards[lane];
    for (const auto& [index, extent] : load.bounds) {
      add_bound(bounds, index.substitute(lanes[lane]), extent);
    }
    references.push_back({load.index.substitute(lanes[lane]).recombined(), std::move(bounds)});
  }
  return references;
}

bool never_hold(const Bounds& bounds) {
  return std::ranges::any_of(bounds, [](const Bound& bound) {
    return bound.index.max() < 0 || bound.index.min() >= bound.extent;
  });
}

// How many lanes, from `first` on, form one aligned vector.
int run_length(const std::vector<Reference>& lanes, size_t first) {
  const Reference& head = lanes[first];
  size_t length = 1;
  while (length < kMaxVectorWidth && first + length < lanes.size() &&
         lanes[first + length].index == head.index + static_cast<int64_t>(length) &&
         text_of(lanes[first + length].bounds) == text_of(head.bounds)) {
    ++length;
  }
  int width = static_cast<int>(std::bit_floor(length));
  while (!head.index.is_multiple_of(width)) width /= 2;
  return width;
}

std::vector<Index::Bindings> spread(const Index::Bindings& bindings, const std::string& along,
                                    int count) {
  std::vector<Index::Bindings> lanes(count, bindings);
  for (int lane = 0; lane < count; ++lane) lanes[lane][along] = bindings.at(along) + lane;
  return lanes;
}

}  // namespace

std::string tensor_name(size_t access) {
  return fmt::format("t{}", access);
}

std::string scalar_op_text(ScalarOp op, DType dtype, const std::vector<std::string>& arguments) {
  std::vector<std::string> x = arguments;
  x.resize(3);
  if (op == ScalarOp::cast && dtype == DType::boolean) return x[0] + " != 0";
  // A float outside the range of a small integer converts through int, and wraps.
  if (op == ScalarOp::cast && is_integer(dtype) && size_of(dtype) < 4) return "(int)" + x[0];
  if (dtype != DType::float64) {
    if (op == ScalarOp::divide) return fmt::format("exact_divide({}, {})", x[0], x[1]);
    if (op == ScalarOp::sqrt) return fmt::format("exact_sqrt({})", x[0]);
  }
  const ScalarOpRow& row = row_of(op);
  const bool differs = !is_float(dtype) && !row.integer_text.empty();
  const bool is_wide = size_of(dtype) == 8;
  const DType wrapping = is_float(dtype) ? dtype : is_wide ? DType::uint64 : DType::uint32;
  return fmt::format(fmt::runtime(differs ? row.integer_text : row.float_text), x[0], x[1], x[2],
                     compute_type(wrapping), is_wide ? 64 : 32);
}

std::vector<Index> consecutive(const Index& first, int count) {
  std::vector<Index> indices(count);
  for (int lane = 0; lane < count; ++lane) indices[lane] = first + lane;
  return indices;
}

int vector_width(const Body& body, const std::string& along, int64_t extent, int limit) {
  for (int width = limit; width > 1; width /= 2) {
    if (extent % width != 0) continue;
    const auto lanes =
        spread({{along, Index::variable(along, extent / width) * width}}, along, width);
    const auto follows = [&](const Instruction& step) {
      return step.kind != Kind::load || run_length(references_of(step, lanes), 0) == width;
    };
    if (std::all_of(body.instructions.begin(), body.instructions.end(), follows)) return width;
  }
  return 1;
}

BodyWriter::BodyWriter(const Kernel& kernel, Code& code) : kernel_(kernel), code_(code) {
  const std::vector<Access> accesses = kernel.accesses();
  for (size_t i = 0; i < accesses.size(); ++i) pointers_[accesses[i].slot] = tensor_name(i);
}

std::vector<Lanes> BodyWriter::evaluate(const Body& body, const Index::Bindings& bindings,
                                        const std::string& along, int lanes,
                                        const std::vector<Lanes>& work_results) {
  return evaluate(body, spread(bindings, along, lanes), work_results);
}

std::vector<Lanes> BodyWriter::evaluate(const Body& body, std::vector<Index::Bindings> lanes,
                                        const std::vector<Lanes>& work_results,
                                        const std::vector<Bounds>& guards) {
  std::vector<Lanes> values;
  for (const Instruction& step : body.instructions) {
    if (step.kind == Kind::load) {
      values.push_back(load(step, lanes, guards));
      continue;
    }
    if (step.kind == Kind::result) {
      for (std::string& value : values.emplace_back(work_results[step.source])) {
        value = rounded(value, step.dtype);
      }
      continue;
    }
    Lanes value;
    for (size_t lane = 0; lane < lanes.size(); ++lane) {
      std::vector<std::string> arguments;
      arguments.reserve(step.arguments.size());
      for (const int argument : step.arguments) arguments.push_back(values[argument][lane]);
      value.push_back(compute(step, arguments, lanes[lane]));
      if (step.kind == Kind::coordinate) {
        lanes[lane][variable::of_instruction(values.size())] =
            Index::variable(value.back(), static_cast<int64_t>(step.value));
      }
    }
    values.push_back(std::move(value));
  }
  return permuted(values, body.results);
}

std::string BodyWriter::compute(const Instruction& step, const std::vector<std::string>& arguments,
                                const Index::Bindings& bindings) {
  const std::string type = compute_type(step.dtype);
  switch (step.kind) {
    case Kind::index:
      return code_.value(type, code_.expression(step.index.substitute(bindings)));
    case Kind::choose: {
      const Bounds bounds = substitute(step.bounds, bindings);
      if (bounds.empty()) return arguments[0];
      if (never_hold(bounds)) return arguments[1];
      return code_.value(
          type, fmt::format("{} ? {} : {}", code_.condition(bounds), arguments[0], arguments[1]));
    }
    case Kind::map:
      return rounded(code_.value(type, scalar_op_text(step.op, step.dtype, arguments)), step.dtype);
    case Kind::coordinate:
      return code_.value(type, fmt::format("clamp({}, 0, {})", arguments[0],
                                           literal_text(step.value - 1, DType::int32)));
    default:
      return literal_text(step.value, step.dtype);
  }
}

std::string BodyWriter::rounded(const std::string& value, DType dtype) {
  if (!is_16_bit_float(dtype)) return value;
  std::string name = unpacked(packed({value}, dtype), 0, 1, dtype);
  unrounded_[name] = value;
  return name;
}

// Packing rounds, so it takes the values from before they were rounded.
std::string BodyWriter::packed(const Lanes& values, DType dtype) {
  Lanes words = values;
  if (is_16_bit_float(dtype)) {
    const auto original = [&](size_t lane) {
      const std::string& value = values[std::min(lane, values.size() - 1)];
      const auto known = unrounded_.find(value);
      return known != unrounded_.end() ? known->second : value;
    };
    words.clear();
    for (size_t lane = 0; lane < values.size(); lane += 2) {
      words.push_back(fmt::format("{}({}, {})",
                                  code_.function(fmt::format("pack_{}", name_of(dtype))),
                                  original(lane), original(lane + 1)));
    }
  }
  return fmt::format("({})({})", storage_type(dtype, static_cast<int>(values.size())),
                     join(words, ", "));
}

std::string BodyWriter::unpacked(const std::string& vector, int lane, int lanes, DType dtype) {
  if (!is_16_bit_float(dtype)) return component(vector, lane, lanes);
  const std::string word = component(vector, lane / 2, std::max(lanes / 2, 1));
  const bool is_low = lane % 2 == 0;
  return code_.value(
      "float", dtype == DType::bfloat16
                   ? fmt::format("as_float((uint){} {})", word, is_low ? "<< 16" : "& 0xffff0000u")
                   : fmt::format("{}({}{})", code_.function("unpack_float16"), word,
                                 is_low ? "" : " >> 16"));
}

Lanes BodyWriter::load(const Instruction& step, const std::vector<Index::Bindings>& lanes,
                       const std::vector<Bounds>& guards) {
  const std::vector<Reference> references = references_of(step, lanes, guards);
  Lanes values;
  while (values.size() < lanes.size()) {
    const auto& [index, bounds] = references[values.size()];
    if (never_hold(bounds)) {
      values.push_back(literal_text(0, step.dtype));
      continue;
    }
    const int width = run_length(references, values.size());
    const std::string type = storage_type(step.dtype, width);
    std::string text = location(step.source, step.dtype, index, width, false);
    if (!bounds.empty()) {
      text = fmt::format("{} ? {} : ({})(0)", code_.condition(bounds), text, type);
    }
    const std::string name = code_.value(type, text);
    loads_.insert(name);
    for (int lane = 0; lane < width; ++lane) {
      values.push_back(unpacked(name, lane, width, step.dtype));
    }
  }
  return values;
}

void BodyWriter::store(size_t output, const Index& element, const std::string& value) {
  const DType dtype = kernel_.epilogue.dtype_of_result(output);
  code_.line("{} = {};", location(kernel_.outputs[output], dtype, element, 1, true),
             packed({value}, dtype));
}

Source BodyWriter::source_of(const Instruction& load, const Index::Bindings& bindings) {
  const auto [index, bounds] = references_of(load, {bindings})[0];
  return {code_.address(pointers_.at(load.source), index),
          bounds.empty() ? "1" : code_.condition(bounds)};
}

void BodyWriter::finish_elements(const std::vector<Index>& elements,
                                 const std::vector<Lanes>& work_results,
                                 const std::vector<Bounds>& guards) {
  std::vector<Index::Bindings> lanes;
  std::vector<Reference> references;
  for (const Index& element : elements) {
    references.push_back({element, guards.empty() ? Bounds() : guards[lanes.size()]});
    lanes.push_back({{variable::kElement, element}});
  }
  const std::vector<Lanes> results = evaluate(kernel_.epilogue, lanes, work_results, guards);
  for (size_t output = 0; output < results.size(); ++output) {
    const DType dtype = kernel_.epilogue.dtype_of_result(output);
    for (size_t lane = 0; lane < elements.size(); ++stores_) {
      const int width = run_length(references, lane);
      const auto first = results[output].begin() + static_cast<ptrdiff_t>(lane);
      code_.only_if(references[lane].bounds, [&] {
        code_.line("{} = {};",
                   location(kernel_.outputs[output], dtype, elements[lane], width, true),
                   packed({first, first + width}, dtype));
      });
      lane += width;
    }
  }
}

// vloadn cannot know that an address is aligned, and some drivers then load element by element.
std::string BodyWriter::location(int slot, DType dtype, const Index& index, int width,
                                 bool written) {
  const std::string address = code_.address(pointers_.at(slot), index);
  if (width == 1) return fmt::format("*({})", address);
  return fmt::format("*(global {}{}*)({})", written ? "" : "const ", storage_type(dtype, width),
                     address);
}

}  // namespace anygpu::opencl
