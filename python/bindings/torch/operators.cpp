// The quick route of PyTorch's operators, on which no Python code of ours runs. See _inlining.py.
#include <unordered_map>

#include "../bindings.h"
#include "arrays/functions/inlining.h"
#include "signature.h"

namespace ag::python {
namespace torch {
namespace {

// Each generation of the cache has up to this many signatures.
constexpr size_t kSignaturesPerGeneration = 4096;

using Arrangements = std::vector<std::shared_ptr<const Arrangement>>;

Arrangements parsed(const nb::list& tuples) {
  Arrangements all;
  for (const nb::handle tuple : tuples) all.push_back(std::make_shared<const Arrangement>(tuple));
  return all;
}

// What an operator does to arguments of one signature.
struct TracedOperator {
  nb::object operator()(const Signature& call) const {
    for (const nb::handle hook : hooks) hook();
    const Arrays arrays = function(call.arrays());
    auto array = arrays.begin();
    nb::list tensors;
    for (const nb::handle given : call.tensors) tensors.append(given);
    for (const auto& arrangement : fresh) tensors.append(new_tensor(arrangement, *array++));
    for (size_t i = 0; i < written.size(); ++i) {
      Memory& memory = *call.memories[written[i]];
      memory.arrangement = written_as[i];
      memory.stored = *array++;
      memory.mark_written();
    }
    return results(tensors);
  }

  InlinedFunction function;  // it returns the fresh arrays, and then the written ones
  nb::list hooks;
  Arrangements fresh;
  std::vector<size_t> written;  // indices of the call's Memories
  Arrangements written_as;
  nb::object results;  // makes them from the given tensors and the fresh ones
};

// Null for a signature that cannot be traced.
using Traced = std::shared_ptr<const TracedOperator>;

// It forgets what has not been used for a whole generation.
class Cache {
 public:
  const Traced* find(const std::string& key) {
    if (const auto found = young_.find(key); found != young_.end()) return &found->second;
    auto entry = old_.extract(key);
    return entry ? &young_.insert(std::move(entry)).position->second : nullptr;
  }

  void add(const std::string& key, const Traced& traced) {
    if (young_.size() >= kSignaturesPerGeneration) old_ = std::exchange(young_, {});
    young_[key] = traced;
  }

 private:
  std::unordered_map<std::string, Traced> young_;
  std::unordered_map<std::string, Traced> old_;
};

struct Operator {
  nb::object operator()(const nb::args& args, const nb::kwargs& kwargs) const {
    Signature call(floats_are_data);
    append_bytes(call.key, &number);
    bool is_known = !is_tracing() && call.add(args);
    for (const auto [name, value] : kwargs)
      is_known = is_known && call.add(name) && call.add(value);
    const Traced traced = is_known ? find(call, args, kwargs) : nullptr;
    if (!traced) return run(*args, **kwargs);
    if (Memory::count_of_writes() >= most_writes) flush();
    return (*traced)(call);
  }

  Traced find(const Signature& call, const nb::args& args, const nb::kwargs& kwargs) const {
    static auto* const kCache = new Cache;  // never destroyed, since it holds Python's objects
    if (const Traced* known = kCache->find(call.key)) return *known;
    const nb::object made = trace(args, kwargs, call.arrays());
    Traced traced;
    if (!made.is_none()) traced = std::make_shared<TracedOperator>(nb::cast<TracedOperator>(made));
    kCache->add(call.key, traced);
    return traced;
  }

  nb::callable trace;
  nb::callable run;
  nb::callable flush;
  int64_t most_writes;
  bool floats_are_data;
  uint32_t number;
};

// Makes the results of a compiled graph.
struct TensorFactory {
  Arrangements arrangements;
};

void bind_memory(nb::module_& m) {
  const auto shared = [](nb::handle tuple) { return std::make_shared<const Arrangement>(tuple); };
  nb::class_<Memory>(m, "Memory")
      .def(
          "__init__",
          [=](Memory* self, nb::handle arrangement, const std::optional<Array>& stored) {
            new (self) Memory(shared(arrangement), stored);
          },
          "arrangement"_a, "stored"_a.none() = nb::none())
      .def_prop_rw(
          "arrangement", [](const Memory& self) { return self.arrangement->tuple; },
          [=](Memory& self, nb::handle tuple) { self.arrangement = shared(tuple); },
          nb::for_getter(nb::sig("def arrangement(self) -> typing.Any")))
      .def_prop_rw(
          "stored", [](const Memory& self) { return self.stored; },
          [](Memory& self, const std::optional<Array>& x) { self.stored = x; },
          nb::for_setter(nb::arg("stored").none()))
      .def_prop_ro("address", &Memory::address)
      .def_ro("version", &Memory::version)
      .def("mark_written", &Memory::mark_written);
  m.def(
      "memory_at",
      [](uintptr_t address) -> Memory& {
        if (Memory* memory = Memory::at(address)) return *memory;
        fail("this tensor's storage was not made by anygpu");
      },
      nb::rv_policy::reference);
  m.def("count_of_writes", Memory::count_of_writes);
  m.def("compute_written", [] {
    const LazyScope lazy;
    eval(Memory::take_written());
  });
  nb::class_<TensorFactory>(m, "TensorFactory")
      .def("__init__", [](TensorFactory* self,
                          const nb::list& tuples) { new (self) TensorFactory{parsed(tuples)}; })
      .def("__call__", [](const TensorFactory& self, const Arrays& arrays) {
        nb::list tensors;
        for (size_t i = 0; i < arrays.size(); ++i)
          tensors.append(new_tensor(self.arrangements.at(i), arrays[i]));
        return tensors;
      });
}

void bind_operators(nb::module_& m) {
  nb::class_<InlinedFunction>(m, "InlinedFunction")
      .def("__init__", [](InlinedFunction* self, const nb::callable& function, const Arrays& x) {
        new (self) InlinedFunction(
            [&](const Arrays& tracers) { return from_python<Arrays>(function(tracers)); }, x);
      });
  nb::class_<TracedOperator>(m, "TracedOperator")
      .def("__init__", [](TracedOperator* self, const InlinedFunction& function,
                          const nb::list& hooks, const nb::list& fresh,
                          const std::vector<size_t>& written, const nb::list& written_as,
                          const nb::callable& results) {
        new (self)
            TracedOperator{function, hooks, parsed(fresh), written, parsed(written_as), results};
      });
  nb::class_<Operator>(m, "Operator")
      .def("__init__",
           [](Operator* self, const nb::callable& trace, const nb::callable& run,
              const nb::callable& flush, int64_t most_writes, bool floats_are_data) {
             static uint32_t count = 0;
             new (self) Operator{trace, run, flush, most_writes, floats_are_data, count++};
           })
      .def("__call__", &Operator::operator());
  m.def("signature_of", [](const nb::list& arguments) {
    Signature call;
    if (!call.add(arguments)) throw TypeError("an argument is neither a number nor our tensor");
    return std::pair(nb::bytes(call.key.data(), call.key.size()), call.arrays());
  });
}

}  // namespace
}  // namespace torch

void bind_torch(nb::module_ module) {
  module.def("set_library", torch::set_library);
  module.def("is_tracing", torch::is_tracing);
  module.def("is_tracing_an_operator", InlinedFunction::is_tracing);
  torch::bind_memory(module);
  torch::bind_operators(module);
}

}  // namespace ag::python
