// Translates a body into an evaluator's steps.
#include <algorithm>
#include <bit>

#include <fmt/core.h>

#include "backends/cpu/evaluator.h"

namespace anygpu::cpu {
namespace {

constexpr const char* kRun = "run";
constexpr const char* kWithin = "within";

Index position_in(const Evaluator::Space& space) {
  return Index::variable(kRun, space.positions / space.run_length) * space.run_length +
         Index::variable(kWithin, space.run_length);
}

// An index at the start of a run, and how it moves within it.
struct Strided {
  Index start;
  int64_t stride;
  bool is_linear;
};

Strided strided(const Index& index) {
  const Index start = index.substitute({{kWithin, 0}}).recombined();
  const Index moving = index - start;
  if (moving == 0) return {start, 0, true};
  const bool is_linear = moving.terms().size() == 1 && moving.terms()[0].atom->text == kWithin &&
                         moving.constant() == 0;
  return {start, is_linear ? moving.terms()[0].factor : 0, is_linear};
}

bool is_steady(const Index& index) {
  const Strided runs = strided(index.recombined());
  return runs.is_linear && runs.stride == 0;
}

// A bound on the axis of the runs, as a concatenation of channels has, counts whole runs if it can.
Bounds bounds_of_runs(const Bounds& bounds, const Index::Bindings& bindings, int run_length) {
  Bounds result = substitute(bounds, bindings);
  for (auto& [index, extent] : result) {
    if (extent % run_length != 0 || is_steady(index)) continue;
    index = index.recombined() / run_length;
    extent /= run_length;
  }
  return result;
}

// Within a run, addresses must move evenly, and bounds and gathered coordinates not at all.
bool suits(const Body& body, const Evaluator::Space& space) {
  using Kind = Instruction::Kind;
  const Index::Bindings bindings = space.bindings(position_in(space));
  std::vector<bool> steady;
  for (const Instruction& step : body.instructions) {
    const Index index = step.index.substitute(bindings).recombined();
    if (!strided(index).is_linear) return false;
    for (const Bound& bound : bounds_of_runs(step.bounds, bindings, space.run_length)) {
      if (!is_steady(bound.index)) return false;
    }
    steady.push_back(step.kind != Kind::result && is_steady(index) &&
                     std::ranges::all_of(step.arguments, [&](int i) { return steady[i]; }));
    if (step.kind == Kind::coordinate && !steady.back()) return false;
  }
  return true;
}

// Loading once per run pays only for what leads to an address.
std::vector<bool> leads_to_coordinate(const Body& body) {
  std::vector<bool> leads(body.instructions.size());
  for (size_t i = leads.size(); i-- > 0;) {
    const Instruction& step = body.instructions[i];
    if (!leads[i] && step.kind != Instruction::Kind::coordinate) continue;
    for (const int argument : step.arguments) leads[argument] = true;
  }
  return leads;
}

}  // namespace

class StepBuilder {
 public:
  using Step = Evaluator::Step;
  using Kind = Step::Kind;

  StepBuilder(Evaluator& evaluator, const Body& body, const Evaluator::Space& space,
              const Slots& slots)
      : evaluator_(evaluator),
        routines_(evaluator.routines_),
        body_(body),
        slots_(slots),
        leads_to_coordinate_(leads_to_coordinate(body)),
        position_(position_in(space)),
        bindings_(space.bindings(position_)) {}

  void build() {
    for (const Instruction& instruction : body_.instructions)
      values_.push_back(translate(instruction));
    for (const int result : body_.results)
      evaluator_.results_.push_back(per_position(values_[result]));
  }

 private:
  int add(Step step) {
    evaluator_.steps_.push_back(std::move(step));
    return static_cast<int>(evaluator_.steps_.size()) - 1;
  }

  template <typename Make>
  int once(const std::string& key, Make make) {
    if (!known_.contains(key)) {
      const int step = make();
      known_[key] = step;
    }
    return known_.at(key);
  }

  int per_run(Routine routine, std::vector<int> inputs, int64_t constant) {
    return add({Kind::per_run, std::move(inputs), routine, static_cast<int32_t>(constant)});
  }

  int holding(DType dtype, int step) {
    evaluator_.steps_[step].value_bytes = register_size_of(dtype);
    return step;
  }

  int constant(double value, DType dtype = DType::int32) {
    const Constant number(value, dtype);
    return once(fmt::format("{} in {}", number.bits, number.bytes), [&] {
      void* values = evaluator_.constants_.emplace_back(2 * kBlock * number.bytes).data();
      number.fill(values, kBlock);
      return add({.kind = Kind::constant, .memory = values, .value_bytes = number.bytes});
    });
  }

  int value_of(const Atom& atom) {
    return once("atom " + atom.text, [&] {
      if (atom.kind == Atom::Kind::variable) return add({Kind::run_numbers});
      const int dividend = value_of(atom.dividend);
      const int quotient =
          once(atom.dividend.text() + " over " + std::to_string(atom.divisor),
               [&] { return per_run(routines_.divide, {dividend}, atom.divisor); });
      if (atom.kind == Atom::Kind::quotient) return quotient;
      return per_run(routines_.add_multiple, {dividend, quotient}, -atom.divisor);
    });
  }

  // Windows read at one index plus many constants, so the constant comes last.
  int value_of(const Index& index) {
    if (index.terms().empty()) return constant(static_cast<double>(index.constant()));
    return once(index.text(), [&] {
      if (index.constant() != 0) {
        return per_run(routines_.add_constant, {value_of(index - index.constant())},
                       index.constant());
      }
      if (index.terms().size() == 1 && index.terms()[0].factor == 1)
        return value_of(*index.terms()[0].atom);
      int sum = constant(0);
      for (const auto& [factor, atom] : index.terms()) {
        sum = per_run(routines_.add_multiple, {sum, value_of(*atom)}, factor);
      }
      return sum;
    });
  }

  Bounds bounds_of(const Instruction& instruction) const {
    return bounds_of_runs(instruction.bounds, bindings_, evaluator_.run_length_);
  }

  int validity(Bounds bounds) {
    if (bounds.empty()) return constant(1);
    return once(text_of(bounds), [&] {
      const Bound last = bounds.back();
      bounds.pop_back();
      return per_run(routines_.and_within,
                     {validity(bounds), value_of(strided(last.index.recombined()).start)},
                     last.extent);
    });
  }

  int spread(int starts, int64_t stride) {
    if (evaluator_.run_length_ == 1) return starts;
    return add(
        {.kind = Kind::spread, .inputs = {starts}, .constant = static_cast<int32_t>(stride)});
  }

  // Values that are the same throughout a run are computed once per run, for as long as possible.
  bool is_per_run(int step) const {
    const Kind kind = evaluator_.steps_[step].kind;
    return kind >= Kind::run_numbers && kind <= Kind::run_load;
  }

  int per_position(int step) {
    if (!is_per_run(step)) return step;
    return once("spread " + std::to_string(step), [&] { return spread(step, 0); });
  }

  int apply(ScalarOp op, DType from, DType to, std::vector<int> inputs) {
    const Routine routine = routines_.scalar_op(op, from, to);
    const auto is_ready = [&](int input) {
      return is_per_run(input) || evaluator_.steps_[input].kind == Kind::constant;
    };
    if (std::ranges::all_of(inputs, is_ready)) {
      return holding(to, per_run(routine, std::move(inputs), static_cast<int>(op)));
    }
    for (int& input : inputs) input = per_position(input);
    const bool is_periodic = std::ranges::all_of(inputs, [&](int input) {
      return evaluator_.steps_[input].is_periodic ||
             evaluator_.steps_[input].kind == Kind::constant;
    });
    return add({.kind = Kind::per_value,
                .inputs = std::move(inputs),
                .routine = routine,
                .constant = static_cast<int32_t>(op),
                .is_periodic = is_periodic});
  }

  int map(const Instruction& instruction, const std::vector<int>& inputs) {
    const ScalarOp op = instruction.op;
    const DType from = body_.instructions[instruction.arguments.back()].dtype;
    const DType to = instruction.dtype;
    if (op == ScalarOp::cast && is_16_bit_float(from) && to == DType::float32) return inputs[0];
    if (op == ScalarOp::bitcast) return inputs[0];
    const int value = apply(op, from, to, inputs);
    const Signature signature = row_of(op).signature;
    const bool makes_new_numbers =
        (signature == Signature::numbers || signature == Signature::floats ||
         signature == Signature::integers) &&
        op != ScalarOp::minimum && op != ScalarOp::maximum;
    return makes_new_numbers ? fitted(value, to) : value;
  }

  // Small integers are computed as int32, and 16-bit floats as float32.
  int fitted(int value, DType dtype) {
    if (is_16_bit_float(dtype)) return apply(ScalarOp::cast, DType::float32, dtype, {value});
    return is_integer(dtype) && size_of(dtype) < 4
               ? apply(ScalarOp::cast, DType::int32, dtype, {value})
               : value;
  }

  // A result must be a copy, since storing an earlier one may overwrite the memory.
  bool is_stored(size_t instruction) const {
    return std::ranges::any_of(body_.results, [&](size_t result) {
      while (body_.instructions[result].op == ScalarOp::bitcast) {
        result = body_.instructions[result].arguments[0];
      }
      return result == instruction;
    });
  }

  int load(const Instruction& instruction) {
    const Index index = instruction.index.substitute(bindings_).recombined();
    const Bounds bounds = bounds_of(instruction);
    const int64_t bytes = size_of(instruction.dtype);
    const std::span<std::byte>* slot = &slots_[instruction.source];
    const bool needs_no_copy = bounds.empty() && bytes >= 4 && !is_stored(values_.size());
    if (index == position_ && needs_no_copy) {
      return add({.kind = Kind::in_place, .slot = slot, .value_bytes = bytes});
    }
    const Strided runs = strided(index);
    std::vector<int> inputs = {value_of(runs.start)};
    if (!bounds.empty()) inputs.push_back(validity(bounds));
    const bool once_per_run = leads_to_coordinate_[values_.size()] && runs.stride == 0;
    const bool is_periodic = !once_per_run && bounds.empty() && runs.start.terms().empty();
    return add({.kind = once_per_run ? Kind::run_load : Kind::load,
                .inputs = inputs,
                .constant = static_cast<int32_t>(runs.stride),
                .slot = slot,
                .load = routines_.load(instruction.dtype),
                .value_bytes = register_size_of(instruction.dtype),
                .is_periodic = is_periodic,
                .may_point = needs_no_copy && runs.stride == 1});
  }

  int translate(const Instruction& instruction) {
    const std::vector<int> inputs = permuted(values_, instruction.arguments);
    switch (instruction.kind) {
      case Instruction::Kind::literal:
        return constant(instruction.value, instruction.dtype);
      case Instruction::Kind::index: {
        const Strided runs = strided(instruction.index.substitute(bindings_).recombined());
        return runs.stride == 0 ? value_of(runs.start) : spread(value_of(runs.start), runs.stride);
      }
      case Instruction::Kind::load:
        return load(instruction);
      case Instruction::Kind::choose:
        return apply(ScalarOp::select, instruction.dtype, instruction.dtype,
                     {validity(bounds_of(instruction)), inputs[0], inputs[1]});
      case Instruction::Kind::map:
        return map(instruction, inputs);
      case Instruction::Kind::coordinate:
        return known_["atom " + variable::of_instruction(values_.size())] =
                   per_run(routines_.clamp, inputs, static_cast<int64_t>(instruction.value));
      default:
        return fitted(add({.kind = Kind::work_result,
                           .constant = instruction.source,
                           .value_bytes = register_size_of(instruction.dtype)}),
                      instruction.dtype);
    }
  }

  Evaluator& evaluator_;
  const Routines& routines_;
  const Body& body_;
  const Slots& slots_;
  std::vector<bool> leads_to_coordinate_;  // by instruction
  Index position_;
  Index::Bindings bindings_;
  std::vector<int> values_;  // the step of each instruction
  std::map<std::string, int> known_;
};

Constant::Constant(double value, DType dtype)
    : bytes(register_size_of(dtype)),
      bits(!is_float(dtype)          ? integer_bits(value, dtype)
           : dtype == DType::float64 ? std::bit_cast<uint64_t>(value)
                                     : std::bit_cast<uint32_t>(static_cast<float>(value))) {}

void Constant::fill(void* values, int64_t count) const {
  if (bytes == sizeof(uint64_t)) {
    std::fill_n(static_cast<uint64_t*>(values), count, bits);
  } else {
    std::fill_n(static_cast<uint32_t*>(values), count, static_cast<uint32_t>(bits));
  }
}

Evaluator::Evaluator(const Body& body, const Space& space, const Slots& slots,
                     const Routines& routines)
    : routines_(routines), run_length_(space.run_length) {
  StepBuilder(*this, body, space, slots).build();
  assign_registers();
}

Evaluator::Space Evaluator::with_longest_runs(const Body& body, int64_t extent,
                                              const std::function<Space(int)>& space_for) {
  for (int length = static_cast<int>(std::min<int64_t>(extent, kBlock)); length > 1; --length) {
    if (extent % length == 0 && suits(body, space_for(length))) return space_for(length);
  }
  return space_for(1);
}

}  // namespace anygpu::cpu
