#include "compiler/compile.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/fusion/fusion.h"
#include "compiler/fusion/unfused_kernels.h"
#include "compiler/ir/split.h"
#include "compiler/passes/passes.h"
#include "compiler/schedule/schedule.h"
#include "graph/primitives.h"
#include "support/error.h"
#include "support/interruption.h"
#include "support/text.h"

namespace anygpu {
namespace {

// With more partial results than this, their reduction is split again.
constexpr int64_t kLongestJoin = 2048;

Value copy_of(const Value& x) {
  const OriginScope origin(x.origin());
  return {op::Reshape{}, {x}, x.type()};
}

// What a graph may have at any time. A pass that would find nothing still walks the whole graph.
struct Ingredients {
  bool attention = false;
  bool products = false;
  bool windows = false;  // of pooling or of a convolution
  bool scans = false;
  bool complex_numbers = false;
};

Ingredients ingredients_of(const Values& outputs) {
  Ingredients has;
  for (const Value& node : topological_order(outputs)) {
    const auto* product = node.as<op::Product>();
    has.attention |= node.is<op::Attention>();
    has.products |= node.is<op::Attention, op::Product>();
    has.windows |= node.is<op::Windows, op::OverlapAdd>() ||
                   (product != nullptr && product->kind != op::Product::Kind::matmul);
    has.scans |= node.is<op::Scan>();
    has.complex_numbers |= is_complex(node.dtype());
  }
  return has;
}

// Runs the graph passes. Afterwards each output is a distinct node, and an output that equals its
// own input is dropped.
std::vector<Port> optimised(std::vector<Port> ports, const Target& target, Precision precision) {
  Values outputs = outputs_of(ports);
  const Ingredients has = ingredients_of(outputs);
  if (has.complex_numbers) {
    std::map<Value, Value> pairs;
    outputs = lower_complex(outputs, pairs);
    for (Port& port : ports) {
      if (port.input && pairs.contains(port.input)) port.input = pairs.at(port.input);
    }
  }
  if (has.attention) outputs = expand_attention(outputs, target);
  outputs = simplify(outputs);
  if (has.products) outputs = expand_vector_products(outputs, target);
  if (has.windows) outputs = fold_spanned_axes(outputs);
  if (has.scans) outputs = prepare_scans(fuse_loops(outputs));
  outputs = simplify(choose_layouts(outputs));
  const auto adopt = [&](const Values& revised) {
    if (revised != outputs) outputs = simplify(revised);
  };
  Values revised = outputs;
  if (has.windows && target.has_stencil_loops() && precision == Precision::fp32) {
    revised = use_stencils(revised);
  }
  if (has.windows) revised = expand_depthwise(revised);
  if (has.products && storage_of(precision) == DType::float32) revised = narrow_products(revised);
  if (has.windows) revised = merge_groups(revised, target, precision);
  if (has.windows) revised = widen_channels(revised, target, precision);
  adopt(has.products ? align_matrices(revised, target, precision) : revised);
  if (precision != Precision::fp32) adopt(lower_precision(outputs, target, precision));
  if (has.windows) {
    revised = use_col2im(use_winograd(outputs, target), target);
    adopt(target.pads_convolutions() ? pad_convolutions(revised) : revised);
  }

  std::set<Value> taken;
  auto next = outputs.begin();
  for (Port& port : ports) {
    if (!port.output) continue;
    const Value& output = *next++;
    if (output == port.input || output.size() == 0) {
      port.output = {};
    } else {
      // A fill stays a literal for its other readers.
      const bool own = !output.is<op::Input, op::Fill, op::Scan>() && taken.insert(output).second;
      port.output = own ? output : copy_of(output);
    }
  }
  return ports;
}

// Assigns a slot to each materialized value, and builds the kernels.
class Planner {
 public:
  Planner(const std::vector<Port>& ports, const Target& target, Precision precision)
      : ports_(ports), target_(target), precision_(precision) {
    const Values outputs = outputs_of(ports);
    groups_ = fuse(outputs, target);
    for (int group = 0; group < std::ssize(groups_); ++group) {
      for (const Value& member : groups_[group].members) owners_[member] = group;
      for (const auto& read : groups_[group].reads) readers_[read.first].insert(group);
    }
    chain_scatters({outputs.begin(), outputs.end()});
  }

  Plan plan(int64_t budget) && {
    plan_.slots.resize(ports_.size());
    for (int slot = 0; slot < std::ssize(ports_); ++slot) bind_port(slot);
    for (const Group& group : groups_) {
      for (const auto& read : group.reads) give_slot(read.first);
      for (const Value& member : group.members) {
        // Calls and scans write every result, even one that nothing reads.
        if (member.is<op::Call, op::Scan>()) give_slot(member);
      }
    }
    int64_t slab_limit = target_.max_buffer_bytes();
    std::vector<std::vector<Kernel>> chains;
    for (const Group& group : groups_) {
      allow_interruption();
      // A view starts anywhere in its slot, and kernels take offsets as 32-bit numbers.
      if (group.members[0].is<op::Scan>()) slab_limit = std::min<int64_t>(slab_limit, UINT32_MAX);
      if (group.members[0].is<op::Product>()) plan_.products.push_back(group.members[0]);
      chains.push_back(kernels_of(group));
    }
    plan_.stages = schedule_chains(std::move(chains));
    recompute_cheap_temporaries(plan_, ports_.size());
    place_within(budget, slab_limit);
    expand_loops(plan_);
    return std::move(plan_);
  }

 private:
  // They run one after the other.
  std::vector<Kernel> kernels_of(const Group& group) {
    if (group.members[0].is<op::Scan>()) {
      return {plan_loop(group.members, slots_, plan_, target_, precision_)};
    }
    std::vector<Kernel> kernels = build_preparations(group.members, slots_);
    Kernel last = build_kernel(group.members, slots_);
    for (int64_t splits = splits_for(last, target_); splits > 1;) {
      SplitKernel both = split(last, splits, plan_.slots);
      kernels.push_back(std::move(both.partial));
      last = std::move(both.join);
      splits = splits > kLongestJoin ? splits_for(last, target_) : 1;
    }
    kernels.push_back(std::move(last));
    return kernels;
  }

  std::vector<Stage> schedule_chains(std::vector<std::vector<Kernel>> chains) const {
    std::vector<int> lasts;
    lasts.reserve(chains.size());
    for (const auto& chain : chains) {
      lasts.push_back((lasts.empty() ? -1 : lasts.back()) + static_cast<int>(chain.size()));
    }
    std::vector<Kernel> kernels;
    std::vector<std::set<int>> after;
    for (size_t group = 0; group < chains.size(); ++group) {
      std::set<int> earlier;
      for (const int before : groups_[group].after) earlier.insert(lasts[before]);
      for (Kernel& kernel : chains[group]) {
        after.push_back(std::exchange(earlier, {static_cast<int>(kernels.size())}));
        kernels.push_back(std::move(kernel));
      }
    }
    return schedule(std::move(kernels), std::move(after));
  }

  // Slabs have gaps, so a plan that just fits by its liveness may need another try.
  void place_within(int64_t budget, int64_t slab_limit) {
    constexpr int kTries = 3;
    for (size_t port = 0; port < ports_.size(); ++port) budget -= plan_.slots[port].bytes;
    int64_t limit = budget;
    for (int tries = 0;; ++tries) {
      place_temporaries(plan_, ports_.size(), slab_limit);
      const int64_t bytes =
          std::accumulate(plan_.slab_bytes.begin(), plan_.slab_bytes.end(), int64_t{0});
      if (bytes <= budget || budget <= 0 || tries == kTries) return;
      if (tries > 0) limit -= bytes - budget + budget / 32;
      plan_.slab_bytes.clear();
      for (Slot& slot : plan_.slots) slot = {slot.bytes};
      recompute_to_fit(plan_, ports_.size(), limit);
    }
  }

  // In-place aliasing: whether the kernel of `fresh` can write it over `old`. If so, that kernel is
  // ordered after the other readers of `old`.
  bool try_overwrite(const Value& old, const Value& fresh) {
    const int writer = owners_.at(fresh);
    const std::set<int>& readers = readers_[old];
    const auto needs_old_content_later = [&](int reader) {
      return reader == writer ? !groups_[writer].reads.at(old) : waits_for(groups_, reader, writer);
    };
    if (std::ranges::any_of(readers, needs_old_content_later)) return false;
    make_wait(groups_, writer, readers);
    return true;
  }

  // A scatter aliases a temporary base in place, so that it costs only what it writes.
  void chain_scatters(const std::set<Value>& outputs) {
    for (const Group& group : groups_) {
      const Value& node = group.members[0];
      const Value base = base_of_scatter(node);
      const bool is_temporary = base && !base.is<op::Input, op::Scan>() && owners_.contains(base);
      if (is_temporary && !outputs.contains(base) && try_overwrite(base, node)) {
        bases_[node] = base;
        overwritten_.insert(base);
      }
    }
  }

  // The node, followed by the bases that its chain of in-place scatters overwrites.
  Values chain_of(const Value& node) const {
    Values chain = {node};
    while (bases_.contains(chain.back())) chain.push_back(bases_.at(chain.back()));
    return chain;
  }

  void assign_slot(const Value& node, int slot) {
    for (const Value& link : chain_of(node)) slots_[link] = slot;
  }

  void bind_port(int slot) {
    const auto& [input, output] = ports_[slot];
    if (input || output) plan_.slots[slot].bytes = (input ? input : output).type().bytes();
    if (input) slots_[input] = slot;
    if (!output) return;
    if (!input || try_overwrite(input, chain_of(output).back())) return assign_slot(output, slot);

    const Value copy = copy_of(output);
    std::set<int> earlier = readers_[input];
    earlier.insert(owners_.at(output));
    add_group(groups_, {{copy}, {{output, true}}, earlier});
    slots_[copy] = slot;
  }

  void give_slot(const Value& node) {
    if (slots_.contains(node) || overwritten_.contains(node)) return;
    if (const auto* input = node.as<op::Input>()) {
      fail("the input \"{}\" is needed, but was not given", input->name);
    }
    const int64_t bytes = node.type().bytes();
    if (bytes > target_.max_buffer_bytes()) {
      fail<TooLarge>(
          "{}{}a {} tensor needs {}, and one buffer of this device holds at most {}; use a smaller "
          "batch",
          node.origin(), node.origin().empty() ? "" : ": ", to_string(node.type()),
          format_bytes(bytes), format_bytes(target_.max_buffer_bytes()));
    }
    assign_slot(node, static_cast<int>(plan_.slots.size()));
    plan_.slots.push_back({bytes});
  }

  const std::vector<Port>& ports_;
  const Target& target_;
  Precision precision_;
  std::vector<Group> groups_;
  std::map<Value, int> owners_;
  std::map<Value, std::set<int>> readers_;
  std::map<Value, Value> bases_;  // of the scatters that work in place
  std::set<Value> overwritten_;   // those bases
  SlotMap slots_;
  Plan plan_;
};

}  // namespace

Values outputs_of(const std::vector<Port>& ports) {
  Values outputs;
  for (const Port& port : ports) {
    if (port.output) outputs.push_back(port.output);
  }
  return outputs;
}

Plan compile(const std::vector<Port>& ports, const Target& target, Precision precision,
             int64_t budget) {
  const std::vector<Port> ready = optimised(ports, target, precision);
  return Planner(ready, target, precision).plan(budget);
}

}  // namespace anygpu
