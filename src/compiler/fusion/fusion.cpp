#include "compiler/fusion/fusion.h"

#include <algorithm>
#include <optional>

#include "compiler/fusion/materialization.h"
#include "compiler/fusion/products.h"
#include "compiler/fusion/unfused_kernels.h"
#include "graph/call.h"
#include "graph/primitives.h"
#include "support/interruption.h"

namespace anygpu {
namespace {

constexpr size_t kMaxTensors = 24;
constexpr size_t kMaxInstructions = 800;
// A product's epilogue is repeated for each result that a work-item holds.
constexpr size_t kMaxProductInstructions = 80;
constexpr size_t kMaxTransformInstructions = 48;

class Fuser {
 public:
  Fuser(const Values& outputs, const Target& target) {
    const std::set<Value> materialized = choose_materialized(outputs, target);
    for (const Value& node : topological_order(outputs)) {
      if (!node.is<op::Input>() && !materialized.contains(node)) continue;
      slots_[node] = static_cast<int>(by_slot_.size());
      by_slot_.push_back(node);
    }
    find_live_nodes(outputs);
  }

  std::vector<Group> fuse() && {
    for (auto& [node, group] : live_nodes_) {
      allow_interruption();
      if (node.is<op::Scan>()) {
        add_to_loop(node);
        continue;
      }
      if (node.is<op::Call>()) {
        add_to_call(node);
        continue;
      }
      for (const auto& [source, elementwise] : group.reads) {
        if (!source.is<op::Input>()) group.after.insert(owners_.at(source));
      }
      const std::optional<int> host = is_anchor(node) ? find_sibling(group) : find_producer(group);
      if (host) merge(*host, group);
      const int owner = owners_[node] = host ? *host : add_group(groups_, group);
      // Later work must not fuse into a reader of the old content, or the scatter needs a copy.
      if (const Value base = base_of_scatter(node)) make_wait(groups_, owner, readers_[base]);
      for (const auto& [source, elementwise] : group.reads) {
        if (groups_[owner].reads.contains(source)) readers_[source].insert(owner);
      }
    }
    return std::move(groups_);
  }

 private:
  // Dead code elimination. A materialized node is dead if it is part of a concat or a pad whose
  // readers take only the other parts.
  void find_live_nodes(const Values& outputs) {
    const auto keep = [&](const Value& node) {
      if (!node.is<op::Input>()) live_nodes_.try_emplace(node);
    };
    std::ranges::for_each(outputs, keep);
    for (auto entry = live_nodes_.end(); entry != live_nodes_.begin();) {
      allow_interruption();
      auto& [node, group] = *--entry;
      if (node.is<op::Scan, op::Call>()) {
        std::ranges::for_each(node.inputs(), keep);
        continue;
      }
      group = group_of_one(node);
      for (const auto& [source, elementwise] : group.reads) keep(source);
    }
  }

  void add_to_loop(const Value& result) {
    const auto [loop, is_new] = loops_.emplace(result.as<op::Scan>()->loop.get(), groups_.size());
    if (is_new) add_group(groups_, {});
    groups_[owners_[result] = loop->second].members.push_back(result);
    read_whole_inputs(result);
  }

  // A call writes all its results, also those that nothing reads.
  void add_to_call(const Value& result) {
    const op::Call& op = *result.as<op::Call>();
    const auto [call, is_new] =
        calls_.emplace(std::pair(op.callee.get(), result.inputs()), groups_.size());
    if (is_new) add_group(groups_, {call_results(op.callee, result.inputs()), {}, {}});
    for (Value& member : groups_[owners_[result] = call->second].members) {
      if (member.op() == result.op()) member = result;
    }
    read_whole_inputs(result);
  }

  void read_whole_inputs(const Value& result) {
    const int owner = owners_.at(result);
    std::set<int> writers;
    for (const Value& source : result.inputs()) {
      groups_[owner].reads[source] = false;
      if (!source.is<op::Input>()) writers.insert(owners_.at(source));
    }
    make_wait(groups_, owner, writers);
  }

  Group group_of_one(const Value& node) const {
    const Kernel kernel = build_kernel({node}, slots_);
    const Index own_element = Index::variable(variable::kElement, node.size());
    Group group{{node}, {}, {}};
    const std::vector<Kernel> preparations = build_preparations({node}, slots_);
    std::vector<const Body*> bodies = kernel.bodies();
    for (const Kernel& preparation : preparations) bodies.push_back(&preparation.epilogue);
    const Body* elementwise = preparations.empty() ? &kernel.epilogue : bodies.back();
    for (const Body* body : bodies) {
      if (!node.is<op::TileTransform>()) group.instructions += body->instructions.size();
      for (const Instruction& step : body->instructions) {
        if (step.kind != Instruction::Kind::load) continue;
        const Value& source = by_slot_[step.source];
        group.reads.emplace(source, true).first->second &=
            body == elementwise && source.size() == node.size() && step.index == own_element;
      }
    }
    return group;
  }

  // Producer-consumer fusion: the latest kernel whose results the newcomer reads only element by
  // element.
  std::optional<int> find_producer(const Group& newcomer) const {
    for (auto host = newcomer.after.rbegin(); host != newcomer.after.rend(); ++host) {
      if (can_join(*host, newcomer)) return *host;
    }
    return find_neighbour(newcomer);
  }

  // Horizontal fusion: a map of the same shape that reads another part of the same result, as the
  // gates of an LSTM cell do.
  std::optional<int> find_neighbour(const Group& newcomer) const {
    if (newcomer.after.size() != 1) return std::nullopt;
    const Value& node = newcomer.members[0];
    for (const int host : sharing_larger_data(newcomer)) {
      const Group& group = groups_[host];
      if (host > *newcomer.after.begin() && group.members[0].is<op::Map>() && node.is<op::Map>() &&
          group.members[0].shape() == node.shape() && group.after == newcomer.after &&
          can_join(host, newcomer)) {
        return host;
      }
    }
    return std::nullopt;
  }

  void add_readers(const Value& source, std::set<int>& found) const {
    const auto readers = readers_.find(source);
    if (readers != readers_.end()) found.insert(readers->second.begin(), readers->second.end());
  }

  std::set<int> sharing_larger_data(const Group& newcomer) const {
    std::set<int> found;
    for (const auto& [source, elementwise] : newcomer.reads) {
      if (source.size() > newcomer.members[0].size()) add_readers(source, found);
    }
    return found;
  }

  // Sibling fusion: a reduction of the same shape that reads some of the same data.
  std::optional<int> find_sibling(const Group& newcomer) const {
    const Value& node = newcomer.members[0];
    if (node.is<op::Attention>()) return find_same_pass(newcomer);
    if (!is_reduction(node)) return std::nullopt;
    const std::set<int> hosts = sharing_larger_data(newcomer);
    for (const int host : std::vector(hosts.rbegin(), hosts.rend())) {
      const Value& anchor = groups_[host].members[0];
      if (is_anchor(anchor) && is_reduction(anchor) && reduce_shape(anchor) == reduce_shape(node) &&
          can_join(host, newcomer)) {
        return host;
      }
    }
    return std::nullopt;
  }

  std::optional<int> find_same_pass(const Group& newcomer) const {
    const Value& node = newcomer.members[0];
    const op::Attention& wanted = *node.as<op::Attention>();
    std::set<int> hosts;
    if (!newcomer.reads.empty()) add_readers(newcomer.reads.rbegin()->first, hosts);
    for (const int host : hosts) {
      const Value& first = groups_[host].members[0];
      const auto* known = first.as<op::Attention>();
      if (known != nullptr && first.inputs() == node.inputs() && known->scoring == wanted.scoring &&
          pass_of(known->result) == pass_of(wanted.result)) {
        return host;
      }
    }
    return std::nullopt;
  }

  bool can_join(int host, const Group& newcomer) const {
    const Group& group = groups_[host];
    if (stands_alone(group.members[0])) return false;
    size_t tensors = group.members.size() + group.reads.size() + 1;
    for (const auto& [source, elementwise] : newcomer.reads) {
      const bool inside = !source.is<op::Input>() && owners_.at(source) == host;
      if (inside && !elementwise) return false;
      if (!inside && !group.reads.contains(source)) ++tensors;
    }
    size_t limit = kMaxInstructions;
    if (group.members[0].is<op::Product>()) limit = kMaxProductInstructions;
    if (group.members[0].is<op::TileTransform>()) limit = kMaxTransformInstructions;
    return tensors <= kMaxTensors && group.instructions + newcomer.instructions <= limit &&
           std::ranges::none_of(newcomer.after,
                                [&](int other) { return waits_for(groups_, other, host); });
  }

  void merge(int host, const Group& newcomer) {
    Group& group = groups_[host];
    group.members.push_back(newcomer.members[0]);
    group.instructions += newcomer.instructions;
    for (const auto& [source, elementwise] : newcomer.reads) {
      if (!source.is<op::Input>() && owners_.at(source) == host) continue;
      group.reads.emplace(source, true).first->second &= elementwise;
    }
    make_wait(groups_, host, newcomer.after);
  }

  std::map<Value, Group> live_nodes_;  // each with the group that it would form alone
  SlotMap slots_;                      // one for each input and materialized node
  Values by_slot_;
  std::map<Value, int> owners_;
  std::map<Value, std::set<int>> readers_;  // without scans and calls, which never fuse
  std::map<const Loop*, int> loops_;
  std::map<std::pair<const Callee*, Values>, int> calls_;
  std::vector<Group> groups_;
};

ReduceWork lower_reductions(const Values& anchors, const SlotMap& slots) {
  BodyBuilder builder(slots);
  ReduceWork work{reduce_shape(anchors[0]), {}, {}};
  std::vector<int> terms;
  for (const Value& anchor : anchors) {
    work.reductions.push_back(reduction_of(anchor));
    terms.push_back(builder.term(anchor));
  }
  work.terms = builder.finish(terms);
  work.output_shape = anchors[0].shape();
  std::erase(work.output_shape, 1);
  return work;
}

StencilWork lower_stencil(const Value& node, const SlotMap& slots) {
  BodyBuilder builder(slots);
  const auto load = [&](const Value& input) { return builder.own_element(input); };
  return {*node.as<op::Stencil>(),
          map_to_vector(concatenated(node.inputs(), {node}), &Value::shape),
          builder.finish(map_to_vector(node.inputs(), load))};
}

// Views, identities and casts say little about a kernel.
std::string_view kernel_name(Value node) {
  while ((node.is<op::Reshape>() || is_cast(node)) && !node.input(0).is<op::Input>()) {
    node = Value(node.input(0));
  }
  return name_of(node.op());
}

}  // namespace

std::vector<Group> fuse(const Values& outputs, const Target& target) {
  return Fuser(outputs, target).fuse();
}

Kernel build_kernel(const Values& members, const SlotMap& slots) {
  if (stands_alone(members[0])) return build_unfused_kernel(members, slots);
  Kernel kernel;
  kernel.name = kernel_name(members[0]);
  kernel.elements = members[0].size();
  const bool reduces = is_anchor(members[0]) && is_reduction(members[0]);
  kernel.shape = reduces ? term_shape(members[0]) : members[0].shape();
  while (kernel.shape.size() > 1 && kernel.shape.back() == 1) kernel.shape.pop_back();

  BodyBuilder epilogue(slots);
  Values anchors;
  std::vector<int> results;
  for (const Value& member : members) {
    const int value = is_anchor(member)
                          ? epilogue.define_as_result(member, static_cast<int>(anchors.size()))
                          : epilogue.define(member);
    if (is_anchor(member)) anchors.push_back(member);
    if (slots.contains(member)) {
      results.push_back(value);
      kernel.outputs.push_back(slots.at(member));
    }
    if (!member.origin().empty()) add_once(kernel.origins, member.origin());
  }
  kernel.epilogue = epilogue.finish(results);

  if (members[0].is<op::Product>()) {
    kernel.work = lower_product(members[0], slots);
  } else if (members[0].is<op::TileTransform>()) {
    kernel.work = lower_transform(members[0], slots);
  } else if (members[0].is<op::Stencil>()) {
    kernel.work = lower_stencil(members[0], slots);
  } else if (!anchors.empty()) {
    kernel.work = lower_reductions(anchors, slots);
  }
  return kernel;
}

}  // namespace anygpu
