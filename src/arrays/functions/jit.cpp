#include <algorithm>

#include "anygpu/transforms.h"
#include "arrays/core/precision.h"
#include "arrays/core/trace.h"
#include "arrays/functions/tracing.h"

namespace ag {
namespace {

constexpr size_t kMostSignatures = 64;

Shape signature_of(const Arrays& arguments) {
  const std::vector<DType> dtypes = argument_dtypes(arguments);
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
      : dtypes_(argument_dtypes(arguments)) {
    const TracedCall call(function, arguments, captures_);
    runner_ = call.runner;
    assigned_ = call.assigned;
    returned_ = call.returned;
    const Lock lock(runner_->mutex());
    for (const Value& input : call.captured) {
      Cell* const cell = captures_.cell_of(input);
      captured_.push_back({cell, cell != nullptr ? Value() : runner_->evaluate({input})[0]});
    }
    kernels_ = runner_->compile(call.graph(), precision);
    captures_.drop_values();
  }

  bool is_stale() const { return captures_.is_stale(); }

  // Whether it assigns to an argument that may share elements with another.
  bool has_overlap(const Arrays& arguments) const {
    if (assigned_.empty()) return false;
    std::vector<std::pair<const Cell*, size_t>> by_cell;
    by_cell.reserve(arguments.size());
    for (const Array& x : arguments)
      by_cell.emplace_back(Internals::of(x).cell.get(), by_cell.size());
    std::ranges::sort(by_cell);
    const auto is_assigned = [&](size_t i) { return std::ranges::binary_search(assigned_, i); };
    for (auto a = by_cell.begin(); a != by_cell.end(); ++a) {
      for (auto b = a + 1; b != by_cell.end() && b->first == a->first; ++b) {
        if ((is_assigned(a->second) || is_assigned(b->second)) &&
            view_of(arguments[a->second]).may_overlap(view_of(arguments[b->second]))) {
          return true;
        }
      }
    }
    return false;
  }

  void operator()(const Arrays& arguments, std::optional<Arrays>& results) const {
    refuse_captured_targets(arguments);
    while (!results) try_call(arguments, results);
  }

 private:
  // An input that is no argument.
  struct Captured {
    Cell* cell;      // the array that it stands for,
    Value constant;  // or else its value
  };

  uint64_t version_of_assigned(const Arrays& arguments) const {
    uint64_t sum = 0;
    for (const size_t i : assigned_) sum += Internals::of(arguments[i]).cell->version();
    return sum;
  }

  // Gives up if another thread has assigned to an argument meanwhile, since that update would be
  // lost.
  void try_call(const Arrays& arguments, std::optional<Arrays>& results) const {
    Operation operation(arguments, Internals::device(*runner_));
    const uint64_t version = version_of_assigned(arguments);
    const Values inputs = stored_inputs(operation, arguments);
    runner_->materialize_if_memory_has_grown();
    // Pending work that reads an old value would force a copy of it.
    const auto is_free = [&](size_t i) { return is_donatable(arguments[i], inputs[i]); };
    if (!std::ranges::all_of(assigned_, is_free)) runner_->materialize_pending();

    const Stream::Turn turn(*runner_);
    if (version_of_assigned(arguments) != version) return;
    std::vector<bool> donated(inputs.size());
    for (const size_t i : assigned_) donated[i] = is_free(i);
    runner_->run(turn, kernels_, inputs, donated, [&](const Values& outputs) {
      if (version_of_assigned(arguments) != version) return;  // during a run on copies
      auto output = outputs.begin();
      results.emplace();
      for (const std::optional<size_t>& argument : returned_) {
        results->push_back(argument ? arguments[*argument] : operation.result(*output++));
      }
      for (const size_t i : assigned_) operation.assign_lazily(arguments[i], *output++);
    });
  }

  Values stored_inputs(Operation& operation, const Arrays& arguments) const {
    std::vector<Cell*> cells;
    for (const Array& x : arguments) {
      const Internals::State& state = Internals::of(x);
      if (!state.view && !state.is_weak) cells.push_back(state.cell.get());
    }
    for (const auto& [cell, constant] : captured_) {
      if (cell != nullptr) cells.push_back(cell);
    }
    Cell::materialize(std::move(cells));
    Values inputs;
    for (size_t i = 0; i < arguments.size(); ++i) {
      inputs.push_back(operation.value(arguments[i], dtypes_[i]));
    }
    for (const auto& [cell, constant] : captured_) {
      inputs.push_back(cell != nullptr ? cell->value() : constant);
    }
    return runner_->evaluate(inputs);
  }

  // Whether only `input` and the argument itself hold its old value.
  static bool is_donatable(const Array& argument, const Value& input) {
    const Internals::State& state = Internals::of(argument);
    const int64_t own_uses = !state.view && state.cell->value() == input ? 2 : 1;
    return input.use_count() == own_uses && owns_its_memory(input);
  }

  void refuse_captured_targets(const Arrays& arguments) const {
    for (const size_t i : assigned_) {
      if (!captures_.contains(*Internals::of(arguments[i]).cell)) continue;
      fail<TypeError>(
          "jit: the function assigns to an argument, and also uses that array by another name from "
          "outside. Use only the argument, or pass a copy");
    }
  }

  std::vector<DType> dtypes_;
  Runner* runner_ = nullptr;
  std::vector<size_t> assigned_;
  std::vector<std::optional<size_t>> returned_;
  Captures captures_;
  std::vector<Captured> captured_;
  std::shared_ptr<Stream::Kernels> kernels_;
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
  Cache(Function function, std::string_view precision)
      : function_(std::move(function)), precision_(precision) {}

  void operator()(const Arrays& arguments, std::optional<Arrays>& results) {
    if (Trace::is_active()) {
      results = function_(arguments);
      return;
    }
    Runner& runner = runner_of(arguments);
    const Lock lock(runner.mutex());
    const auto is_traced = [](const Array& x) { return Internals::of(x).cell->is_traced(); };
    if (std::ranges::any_of(arguments, is_traced)) {  // by another thread
      const Lock unlocked(nullptr);
      results = function_(arguments);
      return;
    }
    const std::shared_ptr<Entry> entry = entry_for(runner, arguments);
    const std::shared_ptr<const Compiled> plain = compiled(entry->plain, function_, arguments, {});
    if (!plain->has_overlap(arguments)) return (*plain)(arguments, results);

    const SharedArguments shared(arguments);
    const auto on_bases = [&](const Arrays& bases) { return function_(shared.views_of(bases)); };
    const auto overlapping =
        compiled(entry->overlapping, on_bases, shared.bases(), shared.layout());
    (*overlapping)(shared.bases(), results);
  }

 private:
  using Key = std::tuple<const Runner*, anygpu::Precision, Shape>;

  struct Variant {
    std::shared_ptr<const Compiled> compiled;
    SharedArguments::Layout layout;
  };

  // The runner's Lock guards it.
  struct Entry {
    Variant plain;
    Variant overlapping;  // for the latest way in which arguments overlapped
  };

  std::shared_ptr<Entry> entry_for(const Runner& runner, const Arrays& arguments) {
    const Key key(&runner, precision_named(precision_), signature_of(arguments));
    // An entry that is evicted may free arrays, which must not happen under the mutex.
    std::shared_ptr<Entry> evicted;
    const std::lock_guard lock(entries_mutex_);
    std::shared_ptr<Entry>& entry = entries_.at(key, &evicted);
    if (!entry) entry = std::make_shared<Entry>();
    return entry;
  }

  std::shared_ptr<const Compiled> compiled(Variant& variant, const Function& function,
                                           const Arrays& arguments,
                                           const SharedArguments::Layout& layout) {
    const auto is_valid = [&] {
      return variant.compiled && !variant.compiled->is_stale() && variant.layout == layout;
    };
    if (is_valid()) return variant.compiled;
    // Tracing runs the user's code, which may not expect several threads at once.
    const auto tracing = wait_for(tracing_mutex_);
    if (is_valid()) return variant.compiled;
    auto fresh = std::make_shared<const Compiled>(function, arguments, precision_named(precision_));
    variant = {fresh, layout};
    return fresh;
  }

  Function function_;
  std::string precision_;
  std::mutex entries_mutex_;
  anygpu::LruCache<Key, std::shared_ptr<Entry>> entries_{kMostSignatures};
  std::recursive_timed_mutex tracing_mutex_;
};

}  // namespace

CompiledFunction compile_function(Function function, std::string_view precision) {
  precision_named(precision);  // refuses a wrong name now
  return std::bind_front(&Cache::operator(),
                         std::make_shared<Cache>(std::move(function), precision));
}

Function jit(Function function, std::string_view precision) {
  return [compiled = compile_function(std::move(function), precision)](const Arrays& arguments) {
    std::optional<Arrays> results;
    compiled(arguments, results);
    return *std::move(results);
  };
}

}  // namespace ag
