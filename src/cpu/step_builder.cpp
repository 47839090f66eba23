// Translates a body into an evaluator's steps.
#include <algorithm>
#include <bit>

#include "cpu/evaluator.h"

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

bool suits(const Body& body, const Evaluator::Space& space) {
  const Index::Bindings bindings = space.bindings(position_in(space));
  return std::all_of(body.instructions.begin(), body.instructions.end(),
                     [&](const Instruction& step) {
                       const Bounds bounds = substitute(step.bounds, bindings);
                       const auto is_steady = [](const Bound& bound) {
                         const Strided index = strided(bound.index.recombined());
                         return index.is_linear && index.stride == 0;
                       };
                       return step.kind != Instruction::Kind::coordinate &&
                              strided(step.index.substitute(bindings).recombined()).is_linear &&
                              std::all_of(bounds.begin(), bounds.end(), is_steady);
                     });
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

  int constant(int64_t bits) {
    return once(std::to_string(bits), [&] {
      void* values = evaluator_.constants_.emplace_back(kBlock * sizeof(int32_t)).data();
      routines_.fill(values, nullptr, kBlock, static_cast<int32_t>(bits));
      return add({.kind = Kind::constant, .memory = values});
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
    if (index.terms().empty()) return constant(index.constant());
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
  bool is_steady(int step) const {
    const Kind kind = evaluator_.steps_[step].kind;
    return kind == Kind::constant || kind == Kind::run_numbers || kind == Kind::per_run;
  }

  int per_position(int step) {
    if (!is_steady(step) || evaluator_.steps_[step].kind == Kind::constant) return step;
    return once("spread " + std::to_string(step), [&] { return spread(step, 0); });
  }

  int apply(ScalarOp op, DType from, DType to, std::vector<int> inputs) {
    const Routine routine = routines_.scalar_op(op, from, to);
    if (std::all_of(inputs.begin(), inputs.end(), [&](int input) { return is_steady(input); })) {
      return per_run(routine, std::move(inputs), 0);
    }
    for (int& input : inputs) input = per_position(input);
    return add({Kind::per_value, std::move(inputs), routine});
  }

  int map(const Instruction& instruction, const std::vector<int>& inputs) {
    const ScalarOp op = instruction.op;
    const DType from = body_.instructions[instruction.arguments.back()].dtype;
    const DType to = instruction.dtype;
    if (op == ScalarOp::cast && is_16_bit_float(from) && to == DType::float32) return inputs[0];
    const int value = apply(op, from, to, inputs);
    const Signature signature = row_of(op).signature;
    const bool makes_new_numbers =
        (signature == Signature::numbers || signature == Signature::floats) &&
        op != ScalarOp::minimum && op != ScalarOp::maximum;
    return makes_new_numbers ? fitted(value, to) : value;
  }

  // Bytes are computed as words, and 16-bit floats as float32.
  int fitted(int value, DType dtype) {
    if (is_16_bit_float(dtype)) return apply(ScalarOp::cast, DType::float32, dtype, {value});
    return dtype == DType::uint8 ? apply(ScalarOp::cast, DType::int32, dtype, {value}) : value;
  }

  int load(const Instruction& instruction) {
    const Index index = instruction.index.substitute(bindings_).recombined();
    const Bounds bounds = substitute(instruction.bounds, bindings_);
    const bool is_word = size_of(instruction.dtype) == sizeof(int32_t);
    // A result must be a copy, since storing an earlier one may overwrite the memory.
    const bool is_result =
        std::count(body_.results.begin(), body_.results.end(), values_.size()) > 0;
    if (index == position_ && bounds.empty() && is_word && !is_result) {
      return add({.kind = Kind::in_place, .memory = slots_[instruction.source].data()});
    }
    const Strided runs = strided(index);
    std::vector<int> inputs = {value_of(runs.start)};
    if (!bounds.empty()) inputs.push_back(validity(bounds));
    return add({.kind = Kind::load,
                .inputs = inputs,
                .constant = static_cast<int32_t>(runs.stride),
                .memory = slots_[instruction.source].data(),
                .load = routines_.load(instruction.dtype)});
  }

  int translate(const Instruction& instruction) {
    const std::vector<int> inputs = permuted(values_, instruction.arguments);
    switch (instruction.kind) {
      case Instruction::Kind::literal:
        return constant(bits_of(instruction.value, instruction.dtype));
      case Instruction::Kind::index: {
        const Strided runs = strided(instruction.index.substitute(bindings_).recombined());
        return runs.stride == 0 ? value_of(runs.start) : spread(value_of(runs.start), runs.stride);
      }
      case Instruction::Kind::load:
        return load(instruction);
      case Instruction::Kind::choose:
        return apply(ScalarOp::select, DType::uint32, DType::uint32,
                     {validity(substitute(instruction.bounds, bindings_)), inputs[0], inputs[1]});
      case Instruction::Kind::map:
        return map(instruction, inputs);
      case Instruction::Kind::coordinate:
        return known_["atom " + variable::of_instruction(values_.size())] =
                   per_run(routines_.clamp, inputs, static_cast<int64_t>(instruction.value));
      default:
        return fitted(add({.kind = Kind::work_result, .constant = instruction.source}),
                      instruction.dtype);
    }
  }

  Evaluator& evaluator_;
  const Routines& routines_;
  const Body& body_;
  const Slots& slots_;
  Index position_;
  Index::Bindings bindings_;
  std::vector<int> values_;  // the step of each instruction
  std::map<std::string, int> known_;
};

int32_t bits_of(double value, DType dtype) {
  if (is_float(dtype)) return std::bit_cast<int32_t>(static_cast<float>(value));
  return static_cast<int32_t>(static_cast<int64_t>(value));
}

Evaluator::Evaluator(const Body& body, const Space& space, const Slots& slots,
                     const Routines& routines)
    : routines_(routines), run_length_(space.run_length) {
  StepBuilder(*this, body, space, slots).build();
  assign_registers();
  for (size_t i = 0; i < steps_.size(); ++i) {
    if (steps_[i].kind != Step::Kind::constant && !is_ahead(steps_[i])) block_steps_.push_back(i);
  }
}

Evaluator::Space Evaluator::with_longest_runs(const Body& body, int64_t extent,
                                              const std::function<Space(int)>& space_for) {
  for (int length = static_cast<int>(std::min<int64_t>(extent, kBlock)); length > 1; --length) {
    if (extent % length == 0 && suits(body, space_for(length))) return space_for(length);
  }
  return space_for(1);
}

}  // namespace anygpu::cpu
