#include "arrays/core/lock.h"
#include "arrays/core/runner.h"
#include "bindings.h"
#include "support/warning.h"

namespace ag::python {
namespace {

void translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const IndexError& error) {
    PyErr_SetString(PyExc_IndexError, error.what());
  } catch (const TypeError& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  } catch (const OverflowError& error) {
    PyErr_SetString(PyExc_OverflowError, error.what());
  } catch (const TooLarge& error) {
    PyErr_SetString(PyExc_MemoryError, error.what());
  }
}

void check_signals() {
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

// After a KeyboardInterrupt that a script did not catch, Python kills itself with the signal, and
// so runs none of the drivers' exit handlers.
bool ends_by_interrupt() {
  const bool is_interactive = PySys_GetObject("ps1") != nullptr;
  return !is_interactive && PySys_GetObject("last_type") == PyExc_KeyboardInterrupt;
}

// Drivers crash if they are at work while the process ends, so no daemon thread may start more.
void stop_work() {
  if (is_forked_child()) return;
  const bool finishes = !ends_by_interrupt();
  for (Runner* runner : Runner::all()) runner->keep_turn();
  stop_other_threads();
  if (!finishes) return;
  for (Runner* runner : Runner::all()) {
    const Lock lock(runner->mutex());
    runner->synchronize();
  }
}

}  // namespace

void join_interpreter(nb::module_& module) {
  const nb::exception<Error> error(module, "Error", PyExc_ValueError);
  const nb::exception<LinAlgError> linalg_error(module, "LinAlgError", error);
  nb::register_exception_translator(translate);
  set_interpreter({[]() -> void* { return PyEval_SaveThread(); },
                   [](void* state) { PyEval_RestoreThread(static_cast<PyThreadState*>(state)); },
                   check_signals});
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(stop_work));
}

}  // namespace ag::python
