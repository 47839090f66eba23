#include "codegen/body_writer.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace anygpu::codegen {
namespace {

using Kind = Instruction::Kind;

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
int run_length(const std::vector<Reference>& lanes, size_t first, size_t most) {
  const Reference& head = lanes[first];
  size_t length = 1;
  while (length < most && first + length < lanes.size() &&
         lanes[first + length].index == head.index + static_cast<int64_t>(length) &&
         lanes[first + length].bounds == head.bounds) {
    ++length;
  }
  int width = static_cast<int>(std::bit_floor(length));
  while (!head.index.is_multiple_of(width)) width /= 2;
  return width;
}

// What a generic kernel computes for it.
Reference generic_reference(const Instruction& load, const Index::Bindings& bindings,
                            const Bounds& guards, Code& code) {
  return {code.bind(load.index, bindings), concatenated(guards, code.bind(load.bounds, bindings))};
}

Reference reference_of(const Instruction& load, const Index::Bindings& bindings,
                       const Bounds& guards, Code& code) {
  return code.is_generic() ? generic_reference(load, bindings, guards, code)
                           : references_of(load, {bindings}, {guards})[0];
}

// A driver's compiler has special cases for constant powers, which round differently.
bool is_part_of_power(const Body& body, size_t instruction) {
  return std::ranges::any_of(body.instructions, [&](const Instruction& step) {
    return step.op == ScalarOp::power && std::ranges::count(step.arguments, instruction) > 0;
  });
}

}  // namespace

std::vector<Index::Bindings> spread(const Index::Bindings& bindings, const std::string& along,
                                    int count) {
  std::vector<Index::Bindings> lanes(count, bindings);
  for (int lane = 0; lane < count; ++lane) lanes[lane][along] = bindings.at(along) + lane;
  return lanes;
}

View tensor_view(const Access& access, size_t n) {
  return {Space::global, fmt::format("t{}", n), access.dtype, access.written};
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
      return step.kind != Kind::load || run_length(references_of(step, lanes), 0, width) == width;
    };
    if (std::ranges::all_of(body.instructions, follows)) return width;
  }
  return 1;
}

BodyWriter::BodyWriter(const Kernel& kernel, Code& code)
    : kernel_(kernel), code_(code), dialect_(code.dialect()) {
  const std::vector<Access> accesses = kernel.accesses();
  for (size_t i = 0; i < accesses.size(); ++i) {
    views_.emplace(accesses[i].slot, tensor_view(accesses[i], i));
  }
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
    if (step.kind == Kind::literal) {
      const bool is_fixed = !code_.is_generic() || is_part_of_power(body, values.size());
      values.emplace_back(lanes.size(), is_fixed ? dialect_.literal(step.value, step.dtype)
                                                 : code_.number(step.value, step.dtype));
      continue;
    }
    Lanes value;
    value.reserve(lanes.size());
    for (size_t lane = 0; lane < lanes.size(); ++lane) {
      const Lanes arguments = map_to_vector(step.arguments, [&](int i) { return values[i][lane]; });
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
  const std::string type = dialect_.compute_type(step.dtype);
  switch (step.kind) {
    case Kind::index:
      return code_.value(type, code_.expression(code_.bind(step.index, bindings)));
    case Kind::choose:
      return choose(step, arguments, bindings);
    case Kind::coordinate:
      return code_.value(type, fmt::format("clamp({}, 0, {})", arguments[0],
                                           code_.size("coordinate", std::llround(step.value) - 1)));
    default:
      return apply(step, arguments);
  }
}

std::string BodyWriter::choose(const Instruction& step, const Lanes& arguments,
                               const Index::Bindings& bindings) {
  const Bounds bounds = code_.bind(step.bounds, bindings);
  if (bounds.empty()) return arguments[0];
  if (never_hold(bounds)) return arguments[1];
  const std::string condition = code_.condition(bounds);
  std::string name =
      code_.value(dialect_.compute_type(step.dtype),
                  fmt::format("{} ? {} : {}", condition, arguments[0], arguments[1]));
  // Where the other form of the kernel knows that the bounds hold, it sees a plain product.
  const auto product = products_.find(arguments[0]);
  if (product != products_.end() && product->second.condition.empty()) {
    products_[name] = {product->second.a, product->second.b, condition, arguments[1]};
  }
  return name;
}

std::string BodyWriter::apply(const Instruction& step, const Lanes& arguments) {
  const bool may_fuse = step.dtype == DType::float32 && code_.fuses_multiply_adds();
  if (may_fuse && (step.op == ScalarOp::add || step.op == ScalarOp::subtract)) {
    return code_.value("float", sum(arguments[0], arguments[1], step.op == ScalarOp::subtract));
  }
  const std::string name = code_.value(dialect_.compute_type(step.dtype),
                                       dialect_.scalar_op(step.op, step.dtype, arguments));
  if (may_fuse && step.op == ScalarOp::multiply) products_[name] = {arguments[0], arguments[1]};
  const auto product = products_.find(arguments[0]);
  if (may_fuse && step.op == ScalarOp::negate && product != products_.end() &&
      product->second.condition.empty()) {
    products_[name] = {"-(" + product->second.a + ")", product->second.b};
  }
  return rounded(name, step.dtype);
}

std::string BodyWriter::sum(const std::string& a, const std::string& b, bool subtracts) {
  const auto plain = [&](const std::string& first, const std::string& second) {
    return dialect_.scalar_op(subtracts ? ScalarOp::subtract : ScalarOp::add, DType::float32,
                              {first, second});
  };
  const bool takes_second = products_.contains(b);
  const auto product = products_.find(takes_second ? b : a);
  if (product == products_.end()) return plain(a, b);
  const auto& [x, y, condition, otherwise] = product->second;
  const char* sign = subtracts ? "-" : "";
  std::string fused = takes_second ? fmt::format("fma({}({}), {}, {})", sign, x, y, a)
                                   : fmt::format("fma({}, {}, {}({}))", x, y, sign, b);
  if (condition.empty()) return fused;
  return fmt::format("{} ? {} : {}", condition, fused,
                     takes_second ? sum(a, otherwise, subtracts) : plain(otherwise, b));
}

std::string BodyWriter::rounded(const std::string& value, DType dtype) {
  if (!is_16_bit_float(dtype)) return value;
  std::string name = unpacked(packed({value}, dtype), 0, 1, dtype);
  unrounded_[name] = value;
  return name;
}

// Packing to 16 bits rounds anyway, so it takes the unrounded values.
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
      words.push_back(
          code_.call(fmt::format("pack_{}", name_of(dtype)), {original(lane), original(lane + 1)}));
    }
  }
  return dialect_.vector(dtype, static_cast<int>(values.size()), words);
}

std::string BodyWriter::unpacked(const std::string& vector, int lane, int lanes, DType dtype) {
  if (!is_16_bit_float(dtype)) return dialect_.component(vector, lane, lanes);
  const std::string word = dialect_.component(vector, lane / 2, std::max(lanes / 2, 1));
  const bool is_low = lane % 2 == 0;
  if (dtype == DType::float16) {
    return code_.value("float", code_.call("unpack_float16", {is_low ? word : word + " >> 16"}));
  }
  const std::string bits =
      dialect_.convert(DType::uint32, word) + (is_low ? " << 16" : " & 0xffff0000u");
  return code_.value("float", dialect_.scalar_op(ScalarOp::bitcast, DType::float32, {bits}));
}

int BodyWriter::max_lanes(DType dtype) const {
  return code_.has_vectors() ? dialect_.max_lanes(dtype) : 1;
}

std::string BodyWriter::load_vector(const Instruction& step, const Index& index,
                                    const Bounds& bounds, int width) {
  std::string text = dialect_.load(code_.locate(views_.at(step.source), index), step.dtype, width);
  if (!bounds.empty()) {
    text = fmt::format("{} ? {} : {}", code_.condition(bounds), text,
                       dialect_.vector(step.dtype, width, {"0"}));
  }
  return *loads_.insert(code_.value(dialect_.storage_type(step.dtype, width), text)).first;
}

Lanes BodyWriter::load(const Instruction& step, const std::vector<Index::Bindings>& lanes,
                       const std::vector<Bounds>& guards) {
  const std::vector<Reference> references = references_of(step, lanes, guards);
  Lanes values;
  while (values.size() < lanes.size()) {
    const size_t head = values.size();
    const auto [index, bounds] =
        code_.is_generic()
            ? generic_reference(step, lanes[head], guards.empty() ? Bounds() : guards[head], code_)
            : references[head];
    if (never_hold(bounds)) {
      values.push_back(dialect_.literal(0, step.dtype));
      continue;
    }
    const int width = run_length(references, head, max_lanes(step.dtype));
    const std::string name = load_vector(step, index, bounds, width);
    for (int lane = 0; lane < width; ++lane) {
      values.push_back(unpacked(name, lane, width, step.dtype));
    }
  }
  return values;
}

void BodyWriter::store(size_t output, const Index& first, const Lanes& values) {
  const DType dtype = kernel_.epilogue.dtype_of_result(output);
  const Location to = code_.locate(views_.at(kernel_.outputs[output]), first);
  code_.statement(
      dialect_.store(to, dtype, static_cast<int>(values.size()), packed(values, dtype)));
}

std::string BodyWriter::load_packed(const Instruction& load, const Index::Bindings& bindings,
                                    const Bounds& guards, int lanes) {
  const auto [index, bounds] = reference_of(load, bindings, guards, code_);
  return load_vector(load, index, bounds, lanes);
}

Source BodyWriter::source_of(const Instruction& load, const Index::Bindings& bindings,
                             const Bounds& guards) {
  const auto [index, bounds] = reference_of(load, bindings, guards, code_);
  return {dialect_.address(code_.locate(views_.at(load.source), index)),
          bounds.empty() ? "1" : code_.condition(bounds)};
}

void BodyWriter::write_epilogue(const std::vector<Index>& elements,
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
    for (size_t lane = 0; lane < elements.size(); ++stores_) {
      const int width =
          run_length(references, lane, max_lanes(kernel_.epilogue.dtype_of_result(output)));
      const auto first = results[output].begin() + static_cast<ptrdiff_t>(lane);
      code_.only_if(references[lane].bounds, [&] {
        store(output, elements[lane], {first, first + width});
      });
      lane += width;
    }
  }
}

}  // namespace anygpu::codegen
