#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "compiler/passes/passes.h"
#include "graph/primitives.h"
#include "support/hash.h"

namespace anygpu {
namespace {

// Few enough that a kernel can read them all.
constexpr size_t kMaxConcatParts = 8;

bool is_filled_with(const Value& x, double value) {
  const auto* fill = x.as<op::Fill>();
  return fill != nullptr && fill->value == value;
}

bool moves_only_unit_axes(const Axes& order, const Shape& shape) {
  Axes moved = order;
  std::erase_if(moved, [&](int axis) { return shape[axis] == 1; });
  return std::is_sorted(moved.begin(), moved.end());
}

// Hashes only the attributes that tell apart the many nodes that may have the same inputs.
uint64_t hash_of(const Op& op) {
  uint64_t hash = op.index();
  if (const auto* fill = std::get_if<op::Fill>(&op)) hash += std::hash<double>()(fill->value);
  std::visit(
      [&](const auto& kind) {
        if constexpr (requires { kind.starts; }) {
          for (const int64_t start : kind.starts) hash = hash_combine(hash, start);
        }
      },
      op);
  return hash;
}

// The value of a node whose first input is empty.
double value_over_nothing(const Value& node) {
  if (const auto* op = node.as<op::Reduce>()) return identity_of(op->reduction, node.dtype());
  if (const auto* op = node.as<op::Pad>()) return op->value.value;
  if (const auto* op = node.as<op::Windows>()) return op->padding.value;
  return 0;
}

// The host computes in doubles, which cannot hold every product of two integers.
bool host_is_exact(const Value& map) {
  const ScalarOp op = map.as<op::Map>()->op;
  if (row_of(op).host == nullptr || is_64_bit_integer(map.input(0).dtype())) return false;
  if (is_64_bit_integer(map.dtype()))
    return op == ScalarOp::cast && !is_signed(map.input(0).dtype());
  return is_float(map.dtype()) || (op != ScalarOp::multiply && op != ScalarOp::power);
}

bool is_nan_fill(const Value& x) {
  const auto* fill = x.as<op::Fill>();
  return fill != nullptr && std::isnan(fill->value);
}

bool keeps_nan(ScalarOp op) {
  using enum ScalarOp;
  return op == add || op == subtract || op == multiply || op == divide || op == maximum ||
         op == minimum;
}

class Simplifier {
 public:
  Value make(const Op& op, Values inputs, const TensorType& type) {
    const Value node(op, std::move(inputs), type);
    const Value simpler = fold(node);
    return simpler ? simpler : unique(node);
  }

 private:
  Value fill(double value, const TensorType& type) {
    return unique(full(type.shape, value, type.dtype));
  }

  // Common subexpression elimination, by hash-consing.
  Value unique(const Value& node) {
    uint64_t hash = hash_combine(hash_of(node.op()), node.size());
    for (const Value& input : node.inputs()) hash = hash_combine(hash, input.id());
    const auto [first, last] = known_.equal_range(hash);
    const auto match = std::find_if(
        first, last, [&](const auto& entry) { return are_equivalent(entry.second, node); });
    return (match != last ? match : known_.emplace(hash, node))->second;
  }

  // Constant folding and algebraic identities. Returns an empty Value if none applies.
  Value fold(const Value& node) {
    if (node.size() == 0) return fill(0, node.type());
    if (node.inputs().empty() || node.is<op::Scan, op::Call, op::Attention>()) return {};
    if (node.is<op::Concat>()) return fold_concat(node);
    const Value& source = node.input(0);
    if (node.is<op::CustomGradient, op::Check>()) return source;
    if (source.size() == 0) return fill(value_over_nothing(node), node.type());
    if (node.is<op::Map>()) return fold_map(node);
    if (const Value base = base_of_scatter(node); base && base.is<op::Reshape>()) {
      // A scatter ignores the shape, and can work in place only if no reshape separates it from its
      // base.
      const Value& stored = base.input(0);
      const Value updated = make(node.op(), {source, node.input(1), stored}, stored.type());
      return make(op::Reshape{}, {updated}, node.type());
    }
    if (node.is<op::Reshape, op::Transpose, op::Broadcast, op::Slice>()) return fold_view(node);
    return {};
  }

  Value fold_view(const Value& node) {
    const Value& source = node.input(0);
    if (const auto* filled = source.as<op::Fill>()) return fill(filled->value, node.type());
    if (const auto* outer = node.as<op::Transpose>()) {
      if (moves_only_unit_axes(outer->order, source.shape())) {
        return make(op::Reshape{}, {source}, node.type());
      }
      const auto* inner = source.as<op::Transpose>();
      if (inner == nullptr) return {};
      return make(op::Transpose{permuted(inner->order, outer->order)}, source.inputs(),
                  node.type());
    }
    if (source.shape() == node.shape()) return source;
    if (!node.is<op::Slice>() && node.op() == source.op()) {
      return make(node.op(), source.inputs(), node.type());
    }
    return {};
  }

  Value fold_map(const Value& node) {
    const ScalarOp op = node.as<op::Map>()->op;
    const Values& x = node.inputs();
    const auto is_fill = [](const Value& value) { return value.is<op::Fill>(); };
    if (host_is_exact(node) && std::ranges::all_of(x, is_fill)) {
      ScalarArguments arguments{};
      for (size_t i = 0; i < x.size(); ++i) arguments[i] = x[i].as<op::Fill>()->value;
      return fill(row_of(op).host(arguments), node.type());
    }
    // A driver's compiler would fold it too, and PoCL's then makes 0 of exp(NaN).
    if (keeps_nan(op) && std::ranges::any_of(x, is_nan_fill)) return fill(NAN, node.type());
    switch (op) {
      case ScalarOp::cast: {
        const bool was_widened = x[0].op() == node.op() && x[0].dtype() == DType::float32 &&
                                 is_16_bit_float(node.dtype()) &&
                                 x[0].input(0).dtype() == node.dtype();
        return was_widened ? x[0].input(0) : Value();
      }
      case ScalarOp::add:
      case ScalarOp::multiply: {
        const double neutral = op == ScalarOp::add ? 0 : 1;
        if (is_filled_with(x[0], neutral)) return x[1];
        return is_filled_with(x[1], neutral) ? x[0] : Value();
      }
      case ScalarOp::subtract:
        return is_filled_with(x[1], 0) ? x[0] : Value();
      case ScalarOp::divide:
      case ScalarOp::power:
        return is_filled_with(x[1], 1) ? x[0] : Value();
      case ScalarOp::select:
        return is_fill(x[0]) ? x[is_filled_with(x[0], 0) ? 2 : 1] : Value();
      default:
        return {};
    }
  }

  Value fold_concat(const Value& node) {
    Values parts = node.inputs();
    std::erase_if(parts, [](const Value& part) { return part.size() == 0; });
    const int axis = node.as<op::Concat>()->axis;
    while (parts.size() > kMaxConcatParts) {
      Values joined;
      for (auto first = parts.begin(); first != parts.end();) {
        const auto last = first + std::min<ptrdiff_t>(kMaxConcatParts, parts.end() - first);
        joined.push_back(concat({first, last}, axis));
        first = last;
      }
      parts = std::move(joined);
    }
    return parts.size() == 1 ? parts[0] : unique(concat(parts, axis));
  }

  std::unordered_multimap<uint64_t, Value> known_;
};

}  // namespace

Values simplify(const Values& outputs) {
  Simplifier simplifier;
  return rewrite(outputs, [&](const Value& node, Values inputs) {
    return simplifier.make(node.op(), std::move(inputs), node.type());
  });
}

}  // namespace anygpu
