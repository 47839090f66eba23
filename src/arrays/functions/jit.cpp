#include <algorithm>

#include "anygpu/transforms.h"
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

// The types in which the arguments travel. Plain floats keep their digits beside float64.
std::vector<DType> dtypes_of(const Arrays& arguments) {
  const bool is_wide = std::ranges::count(arguments, DType::float64, &Array::dtype) > 0;
  std::vector<DType> dtypes;
  for (const Array& x : arguments) {
    dtypes.push_back(is_wide && Internals::of(x).is_weak && is_float(x.dtype()) ? DType::float64
                                                                                : x.dtype());
  }
  return dtypes;
}

Shape signature_of(const Arrays& arguments) {
  Shape signature;
  for (const Array& x : arguments) {
    signature.insert(signature.end(),
                     {static_cast<int64_t>(x.dtype()), Internals::of(x).is_weak ? -1 : x.ndim()});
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
    Values inputs;
    Arrays stand_ins;
    for (size_t i = 0; i < arguments.size(); ++i) {
      inputs.push_back(
          anygpu::input(fmt::format("argument {}", i), {arguments[i].shape(), dtypes_[i]}));
      Internals::State state = Internals::of(Operation({}, device_).result(inputs[i]));
      state.type = Internals::of(arguments[i]).type;
      state.is_weak = Internals::of(arguments[i]).is_weak;
      stand_ins.push_back(Internals::array(std::move(state)));
    }
    const Arrays results = function(stand_ins);

    Operation operation(results, arguments.empty() ? device_ : stand_ins[0].device());
    device_ = Internals::device(operation.runner());
    Values outputs = operation.values(results);
    for (size_t i = 0; i < arguments.size(); ++i) {
      const Value& now = Internals::of(stand_ins[i]).cell->value();
      if (now == inputs[i]) continue;
      changed_.push_back(i);
      outputs.push_back(now);
    }
    captured_ = captured_inputs(outputs, inputs);
    inputs.insert(inputs.end(), captured_.begin(), captured_.end());
    captured_ = operation.runner().evaluate(captured_);
    recipe_.emplace(operation.runner().compile(inputs, outputs, precision));
  }

  Arrays operator()(const Arrays& arguments) {
    Operation operation(arguments, device_);
    Values inputs;
    for (size_t i = 0; i < arguments.size(); ++i)
      inputs.push_back(operation.value(arguments[i], dtypes_[i]));
    inputs = operation.runner().evaluate(inputs);
    for (size_t i = 0; i < arguments.size(); ++i) {
      const Internals::State& state = Internals::of(arguments[i]);
      if (!state.view && !state.is_weak) state.cell->adopt(inputs[i]);
    }
    inputs.insert(inputs.end(), captured_.begin(), captured_.end());
    Values outputs = operation.runner().run(*recipe_, inputs);
    const size_t count = outputs.size() - changed_.size();
    for (size_t i = 0; i < changed_.size(); ++i)
      operation.assign(arguments[changed_[i]], outputs[count + i]);
    outputs.resize(count);
    return operation.results(outputs);
  }

 private:
  Where device_;
  std::vector<DType> dtypes_;
  std::vector<size_t> changed_;  // the arguments that it assigns to
  Values captured_;
  std::optional<Recipe> recipe_;
};

class Cache {
 public:
  Cache(Function function, anygpu::Precision precision)
      : function_(std::move(function)), precision_(precision) {}

  Arrays operator()(const Arrays& arguments) {
    if (Trace::is_active()) return function_(arguments);
    const Lock lock;
    const Key key{&Operation(arguments).runner(), signature_of(arguments)};
    return compiled_->try_emplace(key, function_, arguments, precision_).first->second(arguments);
  }

 private:
  using Key = std::pair<const Runner*, Shape>;

  Function function_;
  anygpu::Precision precision_;
  std::shared_ptr<std::map<Key, Compiled>> compiled_ = guarded<std::map<Key, Compiled>>();
};

}  // namespace

Function jit(Function function, std::string_view precision) {
  const auto cache = std::make_shared<Cache>(std::move(function), precision_named(precision));
  return [cache](const Arrays& arguments) { return (*cache)(arguments); };
}

}  // namespace ag
