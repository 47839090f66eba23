
#include "anygpu/anygpu.h"
#include "arrays/core/operation.h"
#include "arrays/core/trace.h"
#include "arrays/functions/batching.h"
#include "arrays/functions/checks.h"
#include "arrays/functions/gradients.h"
#include "arrays/functions/replicas.h"
#include "arrays/functions/tracing.h"
#include "bindings.h"
#include "device/driver_task.h"

namespace ag::python {
namespace {

// An object's buffer, which must be contiguous.
class Memory : anygpu::NonCopyable {
 public:
  Memory(nb::handle object, int flags) {
    if (PyObject_GetBuffer(object.ptr(), &view_, flags) != 0) throw nb::python_error();
  }
  ~Memory() { PyBuffer_Release(&view_); }

  std::span<std::byte> bytes() const {
    return {static_cast<std::byte*>(view_.buf), static_cast<size_t>(view_.len)};
  }

 private:
  Py_buffer view_{};
};

// A graph may keep the function, and destroy it later without holding the GIL.
Function function_of(nb::handle callable) {
  const std::shared_ptr<PyObject> held(callable.inc_ref().ptr(), [](PyObject* object) {
    const nb::gil_scoped_acquire gil;
    Py_DECREF(object);
  });
  return [held](const Arrays& arguments) {
    return from_python<Arrays>(nb::handle(held.get())(arguments));
  };
}

// Takes the function in each call. Keeping it would make a cycle that Python cannot collect.
class Jit {
 public:
  explicit Jit(std::string_view precision)
      : compiled_(compile_function(
            [](const Arrays& arguments) { return function_of(being_called)(arguments); },
            precision)) {}

  // `receiver` gets the results if the call has taken effect, even if Ctrl-C then interrupts it.
  Arrays operator()(const nb::callable& function, const Arrays& arguments,
                    std::optional<nb::list> receiver) const {
    being_called = function;  // it is read before any other function can run
    std::optional<Arrays> results;
    const auto deliver = [&] {
      if (results && receiver) receiver->append(*results);
    };
    try {
      compiled_(arguments, results);
    } catch (...) {
      deliver();
      throw;
    }
    deliver();
    return receiver ? Arrays() : *std::move(results);
  }

 private:
  static inline thread_local nb::handle being_called;
  CompiledFunction compiled_;
};

struct Pullback {
  Function function;
};

struct ReplicatedStep {
  Replicas::Step step;
};

void bind_replicas(nb::module_& m) {
  nb::class_<ReplicatedStep>(m, "ReplicatedStep")
      .def("__call__", [](const ReplicatedStep& self, const std::vector<Arrays>& arguments) {
        return self.step(arguments);
      });
  nb::class_<Replicas>(m, "Replicas")
      .def(nb::init<std::vector<Device>>())
      .def_prop_ro("are_unlike", &Replicas::are_unlike)
      .def("compile",
           [](const Replicas& self, const nb::callable& function, const Arrays& arguments) {
             return ReplicatedStep{self.compile(function_of(function), arguments)};
           });
  m.def("sum_over_replicas", sum_over_replicas);
  m.def("of_leader", of_leader);
}

void bind_transforms(nb::module_& m) {
  nb::class_<Jit>(m, "Jit")
      .def(nb::init<std::string_view>(), "precision"_a = "")
      .def("__call__", &Jit::operator(), "function"_a, "arguments"_a,
           "receiver"_a.none() = nb::none());
  nb::class_<Pullback>(m, "Pullback")
      .def("__call__",
           [](const Pullback& self, const Arrays& weights) { return self.function(weights); });
  m.def("vjp", [](const nb::callable& function, const Arrays& arguments) {
    const auto [results, pullback] = vjp(function_of(function), arguments);
    return std::pair(results, Pullback{pullback});
  });
  m.def("jvp", [](const nb::callable& function, const Arrays& arguments, const Arrays& tangents) {
    return jvp(function_of(function), arguments, tangents);
  });
  m.def("vectorize", [](const nb::callable& function, const Arrays& batches) {
    const auto [results, is_batched] = vectorize(function_of(function), batches);
    return std::pair(results, is_batched);
  });
  m.def("forward_pass", [](const nb::callable& function, const Arrays& arguments) {
    return forward_pass(function_of(function), arguments);
  });
  m.def("backward_pass", [](const nb::callable& function, const Arrays& arguments,
                            const Arrays& cotangents, const Arrays& residuals) {
    return backward_pass(function_of(function), arguments, cotangents, residuals);
  });
  m.def("value_and_grad", [](const nb::callable& function, const Arrays& arguments) {
    return value_and_grad(function_of(function), arguments);
  });
  m.def("checkpoint", [](const nb::callable& function) {
    return checkpoint([&] { return from_python<Arrays>(function()); });
  });
  m.def("call_lazily", [](nb::handle function, const nb::args& arguments) {
    const LazyScope lazy;
    return function(*arguments);
  });
  m.def("is_tracing", Trace::is_active);
  m.def("traced_alias", traced_alias);
  m.def("with_custom_gradient",
        [](const Arrays& results, const Arrays& arguments, const nb::callable& rule) {
          return with_custom_gradient(results, arguments, function_of(rule));
        });
  m.def("scan", [](const nb::callable& step, const Arrays& initial, const Arrays& sequences,
                   std::optional<int64_t> length, bool reverse) {
    const auto on_arrays = [&](const Arrays& carries, const Arrays& slices) {
      const nb::object next = step(carries, slices);
      return Scanned{from_python<Arrays>(next[0]), from_python<Arrays>(next[1])};
    };
    const auto [carries, outputs] = scan(on_arrays, initial, sequences, length, reverse);
    return std::pair(carries, outputs);
  });
  m.def("for_each_row", [](const nb::callable& function, const Arrays& batches) {
    return for_each_row(function_of(function), batches);
  });
  m.def("while_loop",
        [](const nb::callable& goes_on, const nb::callable& step, const Arrays& carries) {
          return while_loop([&](const Arrays& x) { return to_array(goes_on(x), nullptr); },
                            function_of(step), carries);
        });
  m.def("cond",
        [](const Array& condition, const nb::callable& if_true, const nb::callable& if_false) {
          return cond(
              condition, [&] { return from_python<Arrays>(if_true()); },
              [&] { return from_python<Arrays>(if_false()); });
        });
}

void bind_kernels(nb::module_& m) {
  nb::class_<Kernel>(m, "Kernel")
      .def(nb::init<std::string, std::string>())
      .def("__call__", &Kernel::operator());
  m.def("elementwise",
        [](const std::string& operation, const Names& inputs, const Names& outputs,
           const std::string& preamble, const Arrays& arguments, const std::vector<DType>& types) {
          return ElementwiseKernel{operation, inputs, outputs, preamble}(arguments, types);
        });
  m.def("reduction",
        [](const std::string& map, const std::string& reduce, const std::string& neutral,
           const Names& inputs, const std::string& preamble, const Arrays& arguments,
           const Shape& axes, std::optional<DType> dtype) {
          return ReductionKernel{map, reduce, neutral, inputs, preamble}(
              arguments, std::vector<int>(axes.begin(), axes.end()), dtype);
        });
}

void bind_random(nb::module_& m) {
  using random::Generator;
  nb::class_<Generator>(m, "Generator")
      .def(nb::init<uint64_t, const Where&>())
      .def_static("from_key", &Generator::from_key)
      .def("key", &Generator::key)
      .def("uniform", &Generator::uniform)
      .def("normal", &Generator::normal)
      .def("truncated_normal", &Generator::truncated_normal)
      .def("integers", &Generator::integers)
      .def("bernoulli", &Generator::bernoulli)
      .def("categorical", &Generator::categorical)
      .def("permutation", &Generator::permutation);
}

// Has close(), because Python does not promise when it destroys an object.
class OpenOriginScope {
 public:
  explicit OpenOriginScope(const std::string& origin) : scope_(std::in_place, origin) {}
  void close() { scope_.reset(); }

 private:
  std::optional<anygpu::OriginScope> scope_;
};

void bind_checks(nb::module_& m) {
  m.def("check", check, "value"_a, "holds"_a, "message"_a);
  m.def("check_indices", [](const Array& indices, std::string_view operation, int64_t size,
                            bool counts_from_end, std::string_view noun) {
    return check_indices(indices, {operation, size, counts_from_end, noun});
  });
  m.def("verify", verify);
  m.def("argument_behind", argument_behind);
  m.def("all_pass", all_pass);
  nb::class_<PendingChecks>(m, "PendingChecks")
      .def(nb::init<>())
      .def("take", &PendingChecks::take)
      .def("verify", &PendingChecks::verify);
  nb::class_<OpenOriginScope>(m, "OriginScope")
      .def(nb::init<std::string>())
      .def("close", &OpenOriginScope::close);
}

void bind_exchange(nb::module_& m) {
  m.def("from_buffer", [](nb::handle buffer, const Shape& shape, DType dtype, const Where& device) {
    return from_bytes(Memory(buffer, PyBUF_SIMPLE).bytes(), shape, dtype, device);
  });
  m.def("read_into",
        [](const Array& x, nb::handle buffer) { x.read(Memory(buffer, PyBUF_WRITABLE).bytes()); });
  m.def("reinterpreted", reinterpreted);
  m.def("refuse_if_differentiated", refuse_if_differentiated);
  m.def("is_contiguous", [](const Array& x) { return view_of(x).is_contiguous(); });
  m.def("was_assigned", [](const Array& x) { return Internals::of(x).cell->version() > 0; });
  m.def("is_number", [](const Array& x) { return Internals::of(x).is_weak; });
}

BufferPool& pool_of(const Device& device) {
  Runner& runner = Internals::runner(device);
  const Lock lock(runner.mutex());
  return runner.pool();
}

void bind_memory(nb::module_& m) {
  m.def("budget_bytes", [](const Device& device) { return pool_of(device).budget_bytes(); });
  m.def("await_submissions", [](const Device& device) {
    Runner& runner = Internals::runner(device);
    const Lock lock(runner.mutex());
    runner.await_submissions();
  });
  m.def("reset_peak_bytes", [](const Device& device) { pool_of(device).reset_peak(); });
  m.def("release_spare_buffers", [](const Device& device) { pool_of(device).trim(); });
}

}  // namespace

void bind_private(nb::module_ m) {
  bind_transforms(m);
  bind_replicas(m);
  bind_kernels(m);
  bind_random(m);
  bind_checks(m);
  bind_exchange(m);
  bind_memory(m);
  m.def("set_helper_program",
        [](const std::string& program) { anygpu::set_helper_program(program); });
  m.def("eval", eval);
  m.def("is_any_driver_loaded", anygpu::is_any_driver_loaded);
  m.def("note_driver_loaded", anygpu::note_driver_loaded);
  m.def("default_precision", default_precision);
  m.def("set_default_precision", set_default_precision);
  m.def("update_slice", update_slice);
  m.def("astype", astype);
  m.def("make_complex", taking_operands(make_complex));
  m.def("to_device", to_device);
  m.def("promote_types", promote_types);
  m.def("result_type", result_type);
  m.def("arange", arange);
  m.def("eye", eye);
  m.def("reshape", reshape);
  m.def("split", split);
  m.def("pad", pad);
  m.def("shares_memory", shares_memory);
  m.def("broadcast_arrays", broadcast_arrays);
  m.def("var", taking_reals(var), "x"_a, "axis"_a.none(), "keepdims"_a, "correction"_a);
  m.def("std", taking_reals(stddev), "x"_a, "axis"_a.none(), "keepdims"_a, "correction"_a);
  m.def("operands", [](const Operands& x) { return x.arrays; });
  m.def("clip", clip);
  m.def("diff", diff);
  m.def("sort", sort);
  m.def("argsort", argsort);
  m.def("searchsorted", taking_operands(searchsorted));
  m.def("unique_all", [](const Array& x) {
    const auto [values, indices, inverse, counts] = unique_all(x);
    return Arrays{values, indices, inverse, counts};
  });
  m.def("tensordot", taking_operands(tensordot));
  m.def("einsum", einsum);
  m.def("fft", fourier::fft);
  m.def("ifft", fourier::ifft);
  m.def("rfft", fourier::rfft);
  m.def("irfft", fourier::irfft);
}

}  // namespace ag::python
