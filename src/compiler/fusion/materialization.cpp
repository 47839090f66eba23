#include "compiler/fusion/materialization.h"

#include <algorithm>

#include "compiler/fusion/lowering.h"
#include "graph/primitives.h"

namespace anygpu {
namespace {

// A node with at most this much work is recomputed, and not stored.
constexpr int64_t kCheapWork = 6;
constexpr int64_t kCostlyOpWork = 8;

// For a tiny tensor, much more work is still cheaper than another launch.
constexpr int64_t kTinyElements = 16384;
constexpr int64_t kCheapWorkWhenTiny = 16;
constexpr int64_t kCheapWorkOfLocalScalar = 64;  // one that only tiny tensors read

// Where the target finds memory slow, so is as much as an activation function takes.
constexpr int64_t kCheapWorkBesideMemory = 28;

// A node is stored after all if each element is read this often, as a channel's statistics are.
constexpr int64_t kManyRepeats = 256;

// Some drivers' compilers fail on large kernels or on many arguments.
constexpr int64_t kMaxNodes = 600;
constexpr size_t kMaxLeaves = 12;
constexpr size_t kMaxViews = 9;  // in a row, within a tree that is too large

// Widening a float is part of loading it.
bool is_view(const Value& node) {
  return is_plain_view(node) || node.is<op::Flip, op::Pad, op::Windows>() ||
         (is_cast(node) && node.dtype() == DType::float32 &&
          is_16_bit_float(node.input(0).dtype()));
}

// Whether `node` reads elements of its first input more than once.
bool repeats_input(const Value& node) {
  if (const auto* op = node.as<op::Windows>()) {
    return std::ranges::any_of(op->windows,
                               [](const Window& window) { return window.span() > window.stride; });
  }
  return node.is<op::Broadcast, op::Gather>();
}

// The node to materialize, so that a product can read `operand` efficiently.
Value stored_form(Value operand, const op::Product& product) {
  const auto keeps_rows_whole = [](const Value& view) {
    const auto* transpose = view.as<op::Transpose>();
    return view.is<op::Broadcast, op::Slice, op::Barrier>() ||
           (transpose != nullptr && transpose->order[view.rank() - 2] == view.rank() - 1) ||
           (transpose != nullptr && transpose->order.back() == view.rank() - 1);
  };
  while (product.kind == op::Product::Kind::matmul && keeps_rows_whole(operand)) {
    operand = Value(operand.input(0));
  }
  return behind_reshapes(operand);
}

// The same for attention, which reads along the last axis.
Value stored_form(Value operand) {
  const auto keeps_last_axis = [](const Value& view) {
    const auto* transpose = view.as<op::Transpose>();
    return transpose != nullptr ? transpose->order.back() == view.rank() - 1 : is_plain_view(view);
  };
  while (keeps_last_axis(operand)) operand = Value(operand.input(0));
  return operand;
}

// Attention computes its masks as it goes, however often, because they are as large as its scores.
Values inputs_worth_sharing(const Value& node) {
  Values inputs;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    if (!node.is<op::Attention>() || !AttentionInputs::is_mask(i)) add_once(inputs, node.input(i));
  }
  return inputs;
}

// What it takes to compute one element of a node inline.
struct Tree {
  int64_t work = 0;
  int64_t nodes = 1;
  Values leaves = {};  // each once
};

class Materializer {
 public:
  Materializer(const Values& outputs, const Target& target)
      : target_(target),
        nodes_(topological_order(outputs)),
        materialized_(outputs.begin(), outputs.end()) {}

  std::set<Value> choose() && {
    for (const Value& node : nodes_) materialize_required(node);
    find_shared_nodes();
    for (const Value& node : nodes_) {
      if (!node.is<op::Input>()) decide(node);
    }
    return std::move(materialized_);
  }

 private:
  void materialize_required(const Value& node) {
    if (const Value base = base_of_scatter(node)) scatter_bases_.insert(base);
    // The only reason to cast a value to 16 bits is to store it.
    if (is_anchor(node) || (is_cast(node) && is_16_bit_float(node.dtype()))) materialize(node);
    if (const auto* product = node.as<op::Product>()) {
      for (const Value& operand : node.inputs()) materialize(stored_form(operand, *product));
    }
    if (node.is<op::Stencil>()) {
      for (const Value& operand : node.inputs()) materialize(behind_reshapes(operand));
    }
    if (node.is<op::Attention>()) {
      for (const Value& input : inputs_worth_sharing(node)) materialize(stored_form(input));
    }
    if (node.is<op::Scan, op::Call>()) {
      materialized_.insert(node);
      for (const Value& operand : node.inputs()) materialize(operand);
    }
  }

  void materialize(const Value& node) {
    if (!node.is<op::Input>()) materialized_.insert(node);
  }

  // A node is shared if its elements are read more than once, directly or through views.
  void find_shared_nodes() {
    std::set<Value> used;
    for (size_t position = nodes_.size(); position-- > 0;) {
      const Value& node = nodes_[position];
      for (const Value& input : inputs_worth_sharing(node)) {
        if (!used.insert(input).second) shared_.insert(input);
      }
      const bool passes_on =
          is_view(node) && shared_.contains(node) && !materialized_.contains(node);
      if (passes_on || repeats_input(node)) shared_.insert(node.input(0));
      note_large_reader(node);
      if (is_view(node) &&
          (much_repeated_.contains(node) || node.size() >= kManyRepeats * node.input(0).size())) {
        much_repeated_.insert(node.input(0));
      }
    }
  }

  void note_large_reader(const Value& node) {
    if (node.size() <= kTinyElements && !read_by_large_.contains(node)) return;
    const bool is_likely_stored =
        is_anchor(node) || (much_repeated_.contains(node) && !is_view(node) && node.size() > 1);
    for (const Value& input : node.inputs()) {
      if (!is_likely_stored && input.size() <= kTinyElements) read_by_large_.insert(input);
    }
  }

  // A scatter can overwrite its base only after all reads of the old content. So what it writes,
  // and small parts that others take from a large base, are stored beforehand.
  void free_scatter_bases(const Value& node) {
    const auto is_base = [&](const Value& x) { return scatter_bases_.contains(x); };
    if (base_of_scatter(node)) {
      for (const Value& operand : {node.input(0), node.input(1)}) {
        const auto tree = trees_.find(operand);
        if (tree != trees_.end() && std::ranges::any_of(tree->second.leaves, is_base)) {
          materialize(operand);
        }
      }
    } else if (node.is<op::Slice, op::Gather>()) {
      Value source = node.input(0);
      while (source.is<op::Reshape, op::Transpose>()) source = Value(source.input(0));
      const bool is_small_part = source.size() > kTinyElements && node.size() * 4 <= source.size();
      if (is_small_part && is_base(source)) materialize(node);
    }
  }

  void decide(const Value& node) {
    free_scatter_bases(node);
    Tree tree = tree_of(node);
    const bool is_too_large = tree.nodes > kMaxNodes || tree.leaves.size() > kMaxLeaves;
    if (is_too_large && !node.is<op::Attention>()) {
      for (const Value& input : node.inputs()) store_behind_views(input);
      tree = tree_of(node);
    }
    if (!is_view(node) && shared_.contains(node) && !is_cheap(node, tree)) materialize(node);
    trees_[node] = std::move(tree);
  }

  // A view is often larger than its source, so the source is materialized. The view is too, if it
  // ends a long chain of views.
  void store_behind_views(const Value& node) {
    Values views;
    Value source = node;
    for (; is_view(source) && !materialized_.contains(source); source = views.back().input(0)) {
      views.push_back(source);
    }
    if (!source.inputs().empty()) materialized_.insert(source);
    std::ranges::reverse(views);
    for (const Value& view : views) trees_[view] = tree_of(view);
    if (views.size() > kMaxViews) materialized_.insert(node);
  }

  Tree tree_of(const Value& node) const {
    Tree tree;
    for (const Value& input : node.inputs()) {
      if (&input != &*std::ranges::find(node.inputs(), input)) continue;
      if (input.is<op::Input>() || materialized_.contains(input)) {
        add_once(tree.leaves, input);
        tree.nodes += 1;
      } else {
        const Tree& part = trees_.at(input);
        tree.work += part.work;
        tree.nodes += part.nodes;
        for (const Value& leaf : part.leaves) add_once(tree.leaves, leaf);
      }
    }
    if (const auto* map = node.as<op::Map>(); map != nullptr && !is_view(node)) {
      tree.work += row_of(map->op).costly ? kCostlyOpWork : 1;
    }
    if (is_reduction(node) && !is_anchor(node)) {
      const int64_t terms = reduce_shape(node).terms;
      tree.work = (tree.work + kCostlyOpWork) * terms;
      tree.nodes *= terms;
    }
    return tree;
  }

  // Recomputing must not read more memory than loading the result would.
  bool is_cheap(const Value& node, const Tree& tree) const {
    if (node.is<op::Concat>() && target_.reads_every_part()) return false;
    // The node can fuse into the kernel of such a leaf, so storing it needs no extra launch.
    const auto can_host = [&](const Value& leaf) {
      return leaf.size() == node.size() && !leaf.is<op::Input>() && !stands_alone(leaf);
    };
    if (much_repeated_.contains(node) && std::ranges::any_of(tree.leaves, can_host)) return false;
    if (node.size() <= kTinyElements && tree.work <= kCheapWorkWhenTiny) return true;
    if (node.size() == 1 && !read_by_large_.contains(node))
      return tree.work <= kCheapWorkOfLocalScalar;
    const bool is_slow_to_store =
        node.size() > kTinyElements && node.size() >= target_.elements_worth_recomputing();
    const auto is_large = [&](const Value& leaf) { return leaf.size() * 4 > node.size(); };
    return tree.work <= (is_slow_to_store ? kCheapWorkBesideMemory : kCheapWork) &&
           std::ranges::count_if(tree.leaves, is_large) <= 1;
  }

  const Target& target_;
  Values nodes_;
  std::set<Value> materialized_;
  std::set<Value> scatter_bases_;
  std::set<Value> shared_;
  std::set<Value> much_repeated_;
  std::set<Value> read_by_large_;  // tiny nodes that would be recomputed within a large one
  std::map<Value, Tree> trees_;
};

}  // namespace

std::set<Value> choose_materialized(const Values& outputs, const Target& target) {
  return Materializer(outputs, target).choose();
}

}  // namespace anygpu
