#pragma once

#include "conversions.h"

namespace ag::python {

using nb::literals::operator""_a;

// Lets other threads run during a wait, and Ctrl-C end it. Turns errors and warnings into Python's.
void join_interpreter(nb::module_& module);

void bind_array(nb::module_& module);
void bind_functions(nb::module_ module);
void bind_linalg(nb::module_ module);
void bind_nn(nb::module_ module);
void bind_text(nb::module_ module);

// What only the package's own Python code calls.
void bind_private(nb::module_ module);
void bind_torch(nb::module_ module);

}  // namespace ag::python
