#include <utility>

#include "compiler/compile.h"
#include "compiler/schedule/schedule.h"
#include "graph/complex.h"
#include "graph/primitives.h"
#include "graph/scan.h"

namespace anygpu {

// In both parts, a slot that lives in the outer plan's memory uses `within` as an index into the
// placeholder kernel's instructions. There is one instruction for each tensor that the loop reads
// or writes.
struct PlannedLoop {
  struct Part {
    Plan plan;
    size_t own_slots;  // the others belong to loops inside it
  };

  int64_t steps = 0;
  bool guarded = false;  // the step's first slot is then the condition
  Part start;            // sets the carries
  Part step;
};

namespace {

// A copy of the step as a closed graph, with inputs in place of the loop's parameters. An operand
// may have been narrowed to 16 bits, and a complex one comes as pairs.
class ClosedStep {
 public:
  ClosedStep(const Loop& loop, const Values& operands, const Values& results) {
    for (size_t i = 0; i < operands.size(); ++i) {
      const Value& parameter = loop.parameters[i];
      const bool is_pairs = is_complex(parameter.dtype());
      const Shape& shape = is_pairs ? operands[i].shape() : parameter.shape();
      inputs_.push_back(input("parameter", {shape, operands[i].dtype()}));
      const Value widened = cast(inputs_.back(), real_type(parameter.dtype()));
      clones_[parameter] = is_pairs ? from_pairs(widened) : widened;
    }
    for (const Value& node : loop.nodes_for(results)) {
      Values inputs = node.inputs();
      for (Value& operand : inputs) operand = clone_of(operand);
      const OriginScope origin(node.origin());
      clones_[node] = node.with_inputs(std::move(inputs));
    }
  }

  const Value& input_for(size_t parameter) const { return inputs_[parameter]; }

  Value clone_of(const Value& node) const {
    return node.size() == 0 ? zeros_like(node) : clones_.at(node);
  }

 private:
  Values inputs_;
  std::map<Value, Value> clones_;
};

class LoopPlanner {
 public:
  LoopPlanner(const Values& results, const SlotMap& slots, Plan& plan)
      : results_(results), loop_(*results[0].as<op::Scan>()->loop), slots_(slots), plan_(plan) {
    for (const Value& operand : results[0].inputs()) {
      placeholder_.epilogue.instructions.push_back(
          {.kind = Instruction::Kind::load, .dtype = operand.dtype(), .source = slots.at(operand)});
    }
    for (size_t i = 0; i < loop_.next.size(); ++i) carries_.push_back(writes(slot_of_carry(i)));
  }

  Kernel plan(const Target& target, Precision precision) && {
    const OriginScope origin(results_[0].origin());
    PlannedLoop planned{loop_.steps, loop_.guarded, {}, {}};
    bind_start();
    planned.start = compile_ports(target, precision);
    bind_step();
    planned.step = compile_ports(target, precision);
    placeholder_.work = LoopWork{std::make_shared<const PlannedLoop>(std::move(planned))};
    return std::move(placeholder_);
  }

 private:
  int new_slot(int64_t bytes) {
    plan_.slots.push_back({bytes});
    return static_cast<int>(plan_.slots.size()) - 1;
  }

  // A carry is updated in place, so it can live in the slot of its final value.
  int slot_of_carry(size_t carry) {
    for (const Value& result : results_) {
      const op::Scan& op = *result.as<op::Scan>();
      if (!op.stacked && op.carry == carry) return slots_.at(result);
    }
    return new_slot(loop_.parameters[carry].type().bytes());
  }

  int writes(int slot) {
    Body& body = placeholder_.epilogue;
    placeholder_.outputs.push_back(slot);
    body.results.push_back(static_cast<int>(body.instructions.size()));
    body.instructions.push_back(
        {.kind = Instruction::Kind::result, .dtype = DType::uint8, .source = slot});
    return body.results.back();
  }

  void bind(const Port& port, int tensor) {
    ports_.push_back(port);
    views_.push_back({.within = tensor});
  }

  void bind_row(const Port& port, int tensor, const Value& stack) {
    const int64_t row = stack.type().bytes() / loop_.steps;
    ports_.push_back(port);
    views_.push_back({.offset = loop_.reverse ? row * (loop_.steps - 1) : 0,
                      .within = tensor,
                      .stride = loop_.reverse ? -row : row});
  }

  void bind_start() {
    for (int i = 0; i < std::ssize(carries_); ++i) {
      const Value initial = input("initial", loop_.parameters[i].type());
      bind({initial, {}}, i);
      bind({{}, initial}, carries_[i]);
    }
  }

  void bind_step() {
    const ClosedStep step(loop_, results_[0].inputs(), step_results(results_).at(&loop_));
    for (int i = 0; i < std::ssize(loop_.parameters); ++i) {
      const Value& parameter = step.input_for(i);
      if (loop_.is_carry(i)) bind({parameter, step.clone_of(loop_.next[i])}, carries_[i]);
      if (loop_.is_slice(i)) bind_row({parameter, {}}, i, results_[0].input(i));
      if (loop_.is_captured(i)) bind({parameter, {}}, i);
    }
    for (const Value& result : results_) {
      if (const auto& node = result.as<op::Scan>()->stacked) {
        bind_row({{}, step.clone_of(*node)}, writes(slots_.at(result)), result);
      }
    }
  }

  // Each slab of the inner plan is one temporary of the outer.
  PlannedLoop::Part compile_ports(const Target& target, Precision precision) {
    Plan inner = compile(std::exchange(ports_, {}), target, precision);
    const std::vector<int> slabs =
        map_to_vector(inner.slab_bytes, [&](int64_t bytes) { return writes(new_slot(bytes)); });
    size_t own = 0;
    for (; own < inner.slots.size() && inner.slots[own].within < 0; ++own) {
      Slot& slot = inner.slots[own];
      Slot view = own < views_.size() ? views_[own]
                                      : Slot{.offset = slot.offset, .within = slabs[slot.slab]};
      view.bytes = slot.bytes;
      slot = view;
    }
    views_.clear();
    return {std::move(inner), own};
  }

  const Values& results_;
  const Loop& loop_;
  const SlotMap& slots_;
  Plan& plan_;
  Kernel placeholder_;
  std::vector<int> carries_;
  std::vector<Port> ports_;  // of the part that is compiled next
  std::vector<Slot> views_;  // one per port
};

void shift_slots(Kernel& kernel, int distance) {
  for (Instruction* load : kernel.loads()) load->source += distance;
  for (int& slot : kernel.outputs) slot += distance;
}

// Inlines one part of a loop. Those of its own slots that move follow the plan's last repetition.
void append(Plan& plan, const PlannedLoop::Part& part, const Kernel& placeholder) {
  const int first_slot = static_cast<int>(plan.slots.size());
  const int first_repetition = static_cast<int>(plan.repetitions.size());
  for (size_t i = 0; i < part.plan.slots.size(); ++i) {
    Slot& slot = plan.slots.emplace_back(part.plan.slots[i]);
    const bool is_own = i < part.own_slots;
    slot.within =
        is_own ? placeholder.epilogue.instructions[slot.within].source : slot.within + first_slot;
    slot.repetition = first_repetition + (is_own ? -1 : slot.repetition);
  }
  const size_t first_kernel = plan.kernels().size();
  for (const auto& [first, end, steps, guard] : part.plan.repetitions) {
    plan.repetitions.push_back(
        {first_kernel + first, first_kernel + end, steps, guard < 0 ? guard : guard + first_slot});
  }
  for (const Stage& stage : part.plan.stages) {
    for (Kernel& kernel : plan.stages.emplace_back(stage)) shift_slots(kernel, first_slot);
  }
  plan.products.insert(plan.products.end(), part.plan.products.begin(), part.plan.products.end());
}

}  // namespace

Kernel plan_loop(const Values& results, const SlotMap& slots, Plan& plan, const Target& target,
                 Precision precision) {
  return LoopPlanner(results, slots, plan).plan(target, precision);
}

void expand_loops(Plan& plan) {
  for (Stage& stage : std::exchange(plan.stages, {})) {
    const auto* work = std::get_if<LoopWork>(&stage[0].work);
    if (work == nullptr) {
      plan.stages.push_back(std::move(stage));
      continue;
    }
    const PlannedLoop& loop = *work->loop;
    append(plan, loop.start, stage[0]);
    const size_t first = plan.kernels().size();
    const size_t count = loop.step.plan.kernels().size();
    if (count == 0) continue;
    const int guard = loop.guarded ? static_cast<int>(plan.slots.size()) : -1;
    plan.repetitions.push_back({first, first + count, loop.steps, guard});
    append(plan, loop.step, stage[0]);
  }
}

}  // namespace anygpu
