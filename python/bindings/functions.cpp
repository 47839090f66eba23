// The functions of the package's top level.
#include "anygpu/creation.h"
#include "anygpu/linalg.h"
#include "anygpu/math.h"
#include "anygpu/reductions.h"
#include "anygpu/sorting.h"
#include "anygpu/transforms.h"
#include "bindings.h"

namespace ag::python {
namespace {

template <typename Function>
using Table = std::initializer_list<std::pair<const char*, Function*>>;

#define NAMED(function) \
  { #function, ag::function }

void bind_math(nb::module_& m) {
  for (const auto& [name, function] : Table<Array(const Array&)>{NAMED(abs),
                                                                 NAMED(acos),
                                                                 NAMED(acosh),
                                                                 NAMED(asin),
                                                                 NAMED(asinh),
                                                                 NAMED(atan),
                                                                 NAMED(atanh),
                                                                 NAMED(bitwise_invert),
                                                                 NAMED(ceil),
                                                                 NAMED(cos),
                                                                 NAMED(cosh),
                                                                 NAMED(erf),
                                                                 NAMED(erfc),
                                                                 NAMED(exp),
                                                                 NAMED(expm1),
                                                                 NAMED(floor),
                                                                 NAMED(isfinite),
                                                                 NAMED(isinf),
                                                                 NAMED(isnan),
                                                                 NAMED(log),
                                                                 NAMED(log10),
                                                                 NAMED(log1p),
                                                                 NAMED(log2),
                                                                 NAMED(logical_not),
                                                                 NAMED(negative),
                                                                 NAMED(positive),
                                                                 NAMED(reciprocal),
                                                                 NAMED(rsqrt),
                                                                 NAMED(sign),
                                                                 NAMED(signbit),
                                                                 NAMED(sin),
                                                                 NAMED(sinh),
                                                                 NAMED(sqrt),
                                                                 NAMED(square),
                                                                 NAMED(tan),
                                                                 NAMED(tanh),
                                                                 NAMED(trunc),
                                                                 NAMED(copy),
                                                                 NAMED(matrix_transpose),
                                                                 NAMED(stop_gradient)}) {
    m.def(name, function, "x"_a);
  }
  for (const auto& [name, function] :
       Table<Array(const Array&, const Array&)>{NAMED(add),          NAMED(atan2),
                                                NAMED(bitwise_and),  NAMED(bitwise_left_shift),
                                                NAMED(bitwise_or),   NAMED(bitwise_right_shift),
                                                NAMED(bitwise_xor),  NAMED(copysign),
                                                NAMED(divide),       NAMED(equal),
                                                NAMED(floor_divide), NAMED(fmod),
                                                NAMED(greater),      NAMED(greater_equal),
                                                NAMED(hypot),        NAMED(less),
                                                NAMED(less_equal),   NAMED(logaddexp),
                                                NAMED(logical_and),  NAMED(logical_or),
                                                NAMED(logical_xor),  NAMED(maximum),
                                                NAMED(minimum),      NAMED(multiply),
                                                NAMED(nextafter),    NAMED(not_equal),
                                                NAMED(pow),          NAMED(remainder),
                                                NAMED(subtract),     NAMED(matmul),
                                                NAMED(dot),          NAMED(outer),
                                                NAMED(isin)}) {
    m.def(name, taking_operands(function), "x1"_a, "x2"_a);
  }
  m.def("round", ag::round, "x"_a, "decimals"_a = 0);
  m.def(
      "where",
      [](const Array& condition, Operand yes, Operand no) {
        const Arrays x = to_arrays({yes, no});
        return where(condition, x[0], x[1]);
      },
      "condition"_a, "x1"_a, "x2"_a);
  m.def("isclose", taking_operands(isclose), "a"_a, "b"_a, "rtol"_a = 1e-5, "atol"_a = 1e-8,
        "equal_nan"_a = false);
  m.def("vecdot", taking_operands(vecdot), "x1"_a, "x2"_a, "axis"_a = -1);
}

void bind_reductions(nb::module_& m) {
  const auto all_axes = "axis"_a = nb::none();
  const auto drops_them = "keepdims"_a = false;
  for (const auto& [name, function] : Table<Array(const Array&, const Axes&, bool)>{
           NAMED(max), NAMED(min), NAMED(mean), NAMED(median), NAMED(logsumexp), NAMED(all),
           NAMED(any), NAMED(count_nonzero), NAMED(argmax), NAMED(argmin)}) {
    m.def(name, function, "x"_a, all_axes, nb::kw_only(), drops_them);
  }
  for (const auto& [name, function] : Table<decltype(prod)>{NAMED(sum), NAMED(prod)}) {
    m.def(name, function, "x"_a, all_axes, nb::kw_only(), drops_them, "dtype"_a = nb::none());
  }
  for (const auto& [name, function] :
       Table<decltype(cumulative_prod)>{NAMED(cumulative_sum), NAMED(cumulative_prod)}) {
    m.def(name, function, "x"_a, all_axes, "dtype"_a = nb::none(), "include_initial"_a = false);
  }
  m.def("nonzero", nonzero, "x"_a);
  m.def("top_k", top_k, "x"_a, "k"_a, "axis"_a = -1,
        "The largest values, from the largest down, and their positions.");
}

void bind_shapes(nb::module_& m) {
  m.def("permute_dims", permute_dims, "x"_a, "axes"_a = nb::none());
  m.def("moveaxis", moveaxis, "x"_a, "source"_a, "destination"_a);
  m.def("swapaxes", swapaxes, "x"_a, "axis1"_a, "axis2"_a);
  m.def("expand_dims", expand_dims, "x"_a, "axis"_a = 0);
  m.def("squeeze", squeeze, "x"_a, "axis"_a = nb::none());
  m.def("flip", flip, "x"_a, "axis"_a = nb::none());
  m.def("unstack", unstack, "x"_a, "axis"_a = 0);
  m.def("broadcast_to", broadcast_to, "x"_a, "shape"_a);
  m.def(
      "concat", [](const Operands& x, std::optional<int> axis) { return concat(x.arrays, axis); },
      "arrays"_a, "axis"_a = 0);
  m.def(
      "stack", [](const Operands& x, int axis) { return stack(x.arrays, axis); }, "arrays"_a,
      "axis"_a = 0);
  m.def("roll", roll, "x"_a, "shift"_a, "axis"_a = nb::none());
  m.def("repeat", repeat, "x"_a, "repeats"_a, "axis"_a = nb::none());
  m.def("take", take, "x"_a, "indices"_a, "axis"_a = nb::none());
  m.def("take_along_axis", take_along_axis, "x"_a, "indices"_a, "axis"_a = -1);
  m.def("tile", tile, "x"_a, "repetitions"_a);
  m.def("tril", tril, "x"_a, "k"_a = 0);
  m.def("triu", triu, "x"_a, "k"_a = 0);
}

void bind_creation(nb::module_& m) {
  const auto dtype = "dtype"_a = nb::none();
  const auto device = "device"_a = nb::none();
  for (const auto& [name, function] :
       Table<decltype(zeros)>{NAMED(zeros), NAMED(ones), {"empty", zeros}}) {
    m.def(name, function, "shape"_a, dtype, device);
  }
  m.def("full", full, "shape"_a, "fill_value"_a, dtype, device);
  m.def("linspace", taking_reals(linspace), "start"_a, "stop"_a, "num"_a = 50, "endpoint"_a = true,
        nb::kw_only(), dtype, device);
}

}  // namespace

void bind_functions(nb::module_ module) {
  bind_math(module);
  bind_reductions(module);
  bind_shapes(module);
  bind_creation(module);
}

}  // namespace ag::python
