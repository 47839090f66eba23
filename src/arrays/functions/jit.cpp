#include <algorithm>

#include "anygpu/transforms.h"
#include "arrays/core/captures.h"
#include "arrays/core/operation.h"
#include "arrays/core/trace.h"

namespace ag {
namespace {

anygpu::Precision precision_named(std::string_view name) {
  for (const anygpu::Precision precision : anygpu::kPrecisions) {
    if (name_of(precision) == name) return precision;
  }
  fail("the precisions are fp32, tf32, fp16 and bf16, not \"{}\"", name);
}

// The types in which the arguments travel. Plain floats keep their digits beside float64, and so do
// large ones, which may meet wide integers.
std::vector<DType> dtypes_of(const Arrays& arguments) {
  const bool has_float64 = std::ranges::count(arguments, DType::float64, &Array::dtype) > 0;
  const auto needs_digits = [&](const Array& x) {
    const auto number = number_of(x);
    return has_float64 || (number && std::abs(to_double(*number)) >= kLargestFloat32Integer / 2 &&
                           Operation(arguments).runner().info().has_float64);
  };
  std::vector<DType> dtypes;
  for (const Array& x : arguments) {
    const bool widens = Internals::of(x).is_weak && is_float(x.dtype()) && needs_digits(x);
    dtypes.push_back(widens ? DType::float64 : x.dtype());
  }
  return dtypes;
}

Shape signature_of(const Arrays& arguments) {
  const std::vector<DType> dtypes = dtypes_of(arguments);
  Shape signature;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Array& x = arguments[i];
    signature.insert(signature.end(),
                     {static_cast<int64_t>(dtypes[i]), Internals::of(x).is_weak ? -1 : x.ndim()});
    signature.insert(signature.end(), x.shape().begin(), x.shape().end());
  }
  return signature;
}

// A function, for one signature.
class Compiled {
 public:
  Compiled(const Function& function, const Arrays& arguments, anygpu::Precision precision)
      : device_(device_among(arguments)), dtypes_(dtypes_of(arguments)) {
    const Trace trace(Trace::Kind::compiled);
    const Captures::Scope scope(captures_);
    Values inputs;
    Arrays tracers;
    for (size_t i = 0; i < arguments.size(); ++i) {
      inputs.push_back(
          anygpu::input(fmt::format("argument {}", i), {arguments[i].shape(), dtypes_[i]}));
      Internals::State state = Internals::of(Operation({}, device_).result(inputs[i]));
      state.type = Internals::of(arguments[i]).type;
      state.is_weak = Internals::of(arguments[i]).is_weak;
      tracers.push_back(Internals::array(std::move(state)));
    }
    const Arrays results = function(tracers);

    Operation operation(results, arguments.empty() ? device_ : tracers[0].device());
    device_ = Internals::device(operation.runner());
    Values outputs = operation.values(results);
    for (size_t i = 0; i < arguments.size(); ++i) {
      const Value& now = Internals::of(tracers[i]).cell->value();
      if (now == inputs[i]) continue;
      changed_.push_back(i);
      outputs.push_back(now);
    }
    const Values others = captured_inputs(outputs, inputs);
    inputs.insert(inputs.end(), others.begin(), others.end());
    other_inputs_ = operation.runner().evaluate(others);
    for (const Value& input : others) other_cells_.push_back(captures_.cell_of(input));
    recipe_.emplace(operation.runner().compile(inputs, outputs, precision));
  }

  bool is_stale() const { return captures_.is_stale(); }

  // Whether it assigns to an argument that may share elements with another.
  bool has_overlap(const Arrays& arguments) const {
    if (changed_.empty()) return false;
    std::multimap<const Cell*, size_t> by_cell;
    for (size_t i = 0; i < arguments.size(); ++i) {
      by_cell.emplace(Internals::of(arguments[i]).cell.get(), i);
    }
    return std::ranges::any_of(changed_, [&](size_t i) {
      const auto [first, last] = by_cell.equal_range(Internals::of(arguments[i]).cell.get());
      return std::any_of(first, last, [&](const auto& other) {
        return other.second != i &&
               view_of(arguments[i]).may_overlap(view_of(arguments[other.second]));
      });
    });
  }

  Arrays operator()(const Arrays& arguments) {
    refuse_captured_targets(arguments);
    Operation operation(arguments, device_);
    Values inputs;
    for (size_t i = 0; i < arguments.size(); ++i)
      inputs.push_back(operation.value(arguments[i], dtypes_[i]));
    for (size_t i = 0; i < other_inputs_.size(); ++i) {
      const Cell* cell = other_cells_[i];
      inputs.push_back(cell != nullptr && cell->version() > 0 ? cell->value() : other_inputs_[i]);
    }
    inputs = operation.runner().evaluate(inputs);
    for (size_t i = 0; i < arguments.size(); ++i) {
      const Internals::State& state = Internals::of(arguments[i]);
      if (!state.view && !state.is_weak) state.cell->adopt(inputs[i]);
    }
    Values outputs = operation.runner().run(*recipe_, inputs);
    const size_t count = outputs.size() - changed_.size();
    for (size_t i = 0; i < changed_.size(); ++i)
      operation.assign(arguments[changed_[i]], outputs[count + i]);
    outputs.resize(count);
    return operation.results(outputs);
  }

 private:
  void refuse_captured_targets(const Arrays& arguments) const {
    for (const size_t i : changed_) {
      if (!captures_.contains(*Internals::of(arguments[i]).cell)) continue;
      fail<TypeError>(
          "jit: the function assigns to an argument, and also uses that array by another name from "
          "outside. Use only the argument, or pass a copy");
    }
  }

  Where device_;
  std::vector<DType> dtypes_;
  std::vector<size_t> changed_;  // the arguments that it assigns to
  Captures captures_;
  Values other_inputs_;                   // those after the arguments, as the trace found them
  std::vector<const Cell*> other_cells_;  // of each, or null for one that cannot change
  std::optional<Recipe> recipe_;
};

// Arguments as views of their bases. Traced on the bases, a function sees its assignment to one
// argument in the others.
class SharedArguments {
 public:
  struct Argument {
    size_t base;
    std::optional<View> view;
    bool operator==(const Argument&) const = default;
  };
  using Layout = std::pair<Shape, std::vector<Argument>>;

  explicit SharedArguments(const Arrays& arguments) {
    std::map<const Cell*, size_t> numbers;
    for (const Array& x : arguments) {
      const Internals::State& state = Internals::of(x);
      const auto [entry, is_new] = numbers.emplace(state.cell.get(), bases_.size());
      if (is_new) {
        bases_.push_back(
            state.view ? Internals::array({state.cell, std::nullopt, state.cell->value().type()})
                       : x);
      }
      arguments_.push_back({entry->second, state.view});
    }
  }

  const Arrays& bases() const { return bases_; }
  Layout layout() const { return {signature_of(bases_), arguments_}; }

  Arrays views_of(const Arrays& bases) const {
    Arrays views;
    for (const auto& [base, view] : arguments_) {
      views.push_back(view ? viewed(bases[base], *view) : bases[base]);
    }
    return views;
  }

 private:
  Arrays bases_;
  std::vector<Argument> arguments_;
};

class Cache {
 public:
  Cache(Function function, anygpu::Precision precision)
      : function_(std::move(function)), precision_(precision) {}

  Arrays operator()(const Arrays& arguments) {
    if (Trace::is_active()) return function_(arguments);
    const Lock lock;
    const auto is_traced = [](const Array& x) { return Internals::of(x).cell->is_traced(); };
    if (std::ranges::any_of(arguments, is_traced))
      return function_(arguments);  // by another thread
    Entry& entry = (*entries_)[{&Operation(arguments).runner(), signature_of(arguments)}];
    if (!entry.plain || entry.plain->is_stale()) {
      entry.plain = std::make_shared<Compiled>(function_, arguments, precision_);
    }
    // These copies keep a plan alive if a signal handler replaces it.
    const std::shared_ptr<Compiled> plain = entry.plain;
    if (!plain->has_overlap(arguments)) return (*plain)(arguments);

    const SharedArguments shared(arguments);
    if (!entry.overlapping || entry.overlapping->is_stale() || entry.layout != shared.layout()) {
      const auto on_bases = [&](const Arrays& bases) { return function_(shared.views_of(bases)); };
      entry.overlapping = std::make_shared<Compiled>(on_bases, shared.bases(), precision_);
      entry.layout = shared.layout();
    }
    const std::shared_ptr<Compiled> overlapping = entry.overlapping;
    return (*overlapping)(shared.bases());
  }

 private:
  using Key = std::pair<const Runner*, Shape>;

  struct Entry {
    std::shared_ptr<Compiled> plain;
    std::shared_ptr<Compiled> overlapping;  // for the latest way in which arguments overlapped
    SharedArguments::Layout layout;
  };

  Function function_;
  anygpu::Precision precision_;
  std::shared_ptr<std::map<Key, Entry>> entries_ = guarded<std::map<Key, Entry>>();
};

}  // namespace

Function jit(Function function, std::string_view precision) {
  const auto cache = std::make_shared<Cache>(std::move(function), precision_named(precision));
  return [cache](const Arrays& arguments) { return (*cache)(arguments); };
}

}  // namespace ag
