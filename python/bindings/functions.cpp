// The functions of the package's top level that need no Python around them, with their docstrings.
#include "anygpu/creation.h"
#include "anygpu/linalg.h"
#include "anygpu/math.h"
#include "anygpu/reductions.h"
#include "anygpu/sorting.h"
#include "anygpu/transforms.h"
#include "bindings.h"

namespace ag::python {
namespace {

// Each row has a name, a function and a docstring.
template <typename Function>
using Table = std::initializer_list<std::tuple<const char*, Function*, const char*>>;

#define ROW(function, doc) \
  { #function, ag::function, doc }

constexpr Table<Array(const Array&)> kUnaryFunctions = {
    ROW(abs, "Returns the absolute value of each element."),
    ROW(acos, "Returns the inverse cosine of each element, in radians."),
    ROW(acosh, "Returns the inverse hyperbolic cosine of each element."),
    ROW(asin, "Returns the inverse sine of each element, in radians."),
    ROW(asinh, "Returns the inverse hyperbolic sine of each element."),
    ROW(atan, "Returns the inverse tangent of each element, in radians."),
    ROW(atanh, "Returns the inverse hyperbolic tangent of each element."),
    ROW(bitwise_invert, "Inverts the bits of each integer or bool, as `~x` does."),
    ROW(ceil, "Rounds each element up to a whole number."),
    ROW(conj, "Returns the complex conjugate of each element."),
    ROW(copy, "Returns a copy, which later assignments to `x` do not change."),
    ROW(cos, "Returns the cosine of each angle, which is in radians."),
    ROW(cosh, "Returns the hyperbolic cosine of each element."),
    ROW(erf, "Returns the error function of each element."),
    ROW(erfc, "Returns `1 - erf(x)`, accurately also for large `x`."),
    ROW(exp, "Returns the exponential of each element."),
    ROW(expm1, "Returns `exp(x) - 1`, accurately also near zero."),
    ROW(floor, "Rounds each element down to a whole number."),
    ROW(imag, "Returns the imaginary part of each element, which is 0 for a real number."),
    ROW(isfinite, "Tests whether each element is neither infinite nor NaN."),
    ROW(isinf, "Tests whether each element is infinite."),
    ROW(isnan, "Tests whether each element is NaN."),
    ROW(log, "Returns the natural logarithm of each element."),
    ROW(log10, "Returns the base-10 logarithm of each element."),
    ROW(log1p, "Returns `log(1 + x)`, accurately also near zero."),
    ROW(log2, "Returns the base-2 logarithm of each element."),
    ROW(logical_not, "Tests whether each element is false or zero."),
    ROW(matrix_transpose, "Returns a view with the last two axes swapped."),
    ROW(negative, "Returns `-x`."),
    ROW(positive, "Returns `+x`."),
    ROW(real, "Returns the real part of each element."),
    ROW(reciprocal, "Returns `1 / x`."),
    ROW(rsqrt, "Returns `1 / sqrt(x)`."),
    ROW(sign, "Returns the sign of each element as -1, 0 or 1, or `x / abs(x)` if it is complex."),
    ROW(signbit, "Tests whether each element's sign bit is set, as it is for -0.0."),
    ROW(sin, "Returns the sine of each angle, which is in radians."),
    ROW(sinh, "Returns the hyperbolic sine of each element."),
    ROW(sqrt, "Returns the square root of each element."),
    ROW(square, "Returns `x * x`."),
    ROW(stop_gradient, "Returns the values of `x` as a constant, through which no gradient flows."),
    ROW(tan, "Returns the tangent of each angle, which is in radians."),
    ROW(tanh, "Returns the hyperbolic tangent of each element."),
    ROW(trunc, "Rounds each element towards zero.")};

constexpr Table<Array(const Array&, const Array&)> kBinaryFunctions = {
    ROW(add, "Returns `x1 + x2`."),
    ROW(atan2, "Returns the angle of the point with y = `x1` and x = `x2`, from -pi to pi."),
    ROW(bitwise_and, "Returns `x1 & x2` for integers or bools."),
    ROW(bitwise_left_shift, "Returns `x1 << x2` for integers."),
    ROW(bitwise_or, "Returns `x1 | x2` for integers or bools."),
    ROW(bitwise_right_shift, "Returns `x1 >> x2` for integers, and keeps their sign."),
    ROW(bitwise_xor, "Returns `x1 ^ x2` for integers or bools."),
    ROW(copysign, "Returns the magnitude of `x1` with the sign of `x2`."),
    ROW(divide, "Returns `x1 / x2`. The quotient of two integers is float32."),
    ROW(dot, "Sums products over the last axis of `x1` and the second last, or only, of `x2`."),
    ROW(equal, "Returns `x1 == x2` for each pair of elements."),
    ROW(floor_divide, "Returns `x1 // x2`, the quotient rounded down."),
    ROW(fmod, "Returns the remainder of `x1 / x2` with the sign of `x1`, as in C."),
    ROW(greater, "Returns `x1 > x2` for each pair of elements."),
    ROW(greater_equal, "Returns `x1 >= x2` for each pair of elements."),
    ROW(hypot, "Returns `sqrt(x1**2 + x2**2)`, without overflow in the squares."),
    ROW(isin, "Tests whether each element of `x1` occurs anywhere in `x2`."),
    ROW(less, "Returns `x1 < x2` for each pair of elements."),
    ROW(less_equal, "Returns `x1 <= x2` for each pair of elements."),
    ROW(logaddexp, "Returns `log(exp(x1) + exp(x2))`, without overflow in the exponentials."),
    ROW(logical_and, "Tests whether both elements of each pair are true."),
    ROW(logical_or, "Tests whether at least one element of each pair is true."),
    ROW(logical_xor, "Tests whether exactly one element of each pair is true."),
    ROW(matmul, "Returns the matrix product `x1 @ x2`. Axes before the last two are a batch."),
    ROW(maximum, "Returns the larger element of each pair, or NaN if either is NaN."),
    ROW(minimum, "Returns the smaller element of each pair, or NaN if either is NaN."),
    ROW(multiply, "Returns `x1 * x2`."),
    ROW(nextafter, "Returns the next representable float after `x1` in the direction of `x2`."),
    ROW(not_equal, "Returns `x1 != x2` for each pair of elements."),
    ROW(outer, "Returns the outer product of the two flattened arrays."),
    ROW(pow, "Returns `x1 ** x2`."),
    ROW(remainder, "Returns `x1 % x2`, which has the sign of `x2`, as in Python."),
    ROW(subtract, "Returns `x1 - x2`.")};

constexpr Table<Array(const Array&, const Axes&, bool)> kReductions = {
    ROW(all, "Tests whether all elements along `axis` are true."),
    ROW(any, "Tests whether any element along `axis` is true."),
    ROW(argmax, "Returns the index of the first maximum along `axis`, or of the first NaN."),
    ROW(argmin, "Returns the index of the first minimum along `axis`, or of the first NaN."),
    ROW(count_nonzero, "Counts the nonzero elements along `axis`."),
    ROW(logsumexp, "Returns `log(sum(exp(x)))` along `axis`, without overflow."),
    ROW(max, "Returns the largest element along `axis`, or NaN if there is one."),
    ROW(mean, "Returns the arithmetic mean along `axis`."),
    ROW(median, "Returns the median along `axis`."),
    ROW(min, "Returns the smallest element along `axis`, or NaN if there is one.")};

void bind_math(nb::module_& m) {
  for (const auto& [name, function, doc] : kUnaryFunctions) m.def(name, function, "x"_a, doc);
  for (const auto& [name, function, doc] : kBinaryFunctions)
    m.def(name, taking_operands(function), "x1"_a, "x2"_a, doc);
  const auto choose = [](const Array& condition, Operand yes, Operand no) {
    const Arrays x = to_arrays({yes, no});
    return where(condition, x[0], x[1]);
  };
  m.def("where", choose, "condition"_a, "x1"_a, "x2"_a,
        "Takes each element from `x1` where `condition` is true, and from `x2` elsewhere.");
  m.def("round", ag::round, "x"_a, "decimals"_a = 0,
        "Rounds to `decimals` digits after the point. Ties go to the even neighbour.");
  m.def("isclose", taking_operands(isclose), "a"_a, "b"_a, "rtol"_a = 1e-5, "atol"_a = 1e-8,
        "equal_nan"_a = false, "Tests each pair for `abs(a - b) <= atol + rtol * abs(b)`.");
  m.def("vecdot", taking_operands(vecdot), "x1"_a, "x2"_a, "axis"_a = -1,
        "Returns the dot products of the vectors along `axis`. The other axes broadcast.");
}

void bind_reductions(nb::module_& m) {
  const auto axis = "axis"_a = nb::none();
  const auto keepdims = "keepdims"_a = false;
  const auto dtype = "dtype"_a = nb::none();
  for (const auto& [name, function, doc] : kReductions)
    m.def(name, function, "x"_a, axis, nb::kw_only(), keepdims, doc);
  m.def("sum", sum, "x"_a, axis, nb::kw_only(), keepdims, dtype,
        "Returns the sum along `axis`. Without a `dtype`, integers are summed in 64 bits.");
  m.def("prod", prod, "x"_a, axis, nb::kw_only(), keepdims, dtype,
        "Returns the product along `axis`. Without a `dtype`, integers are multiplied in 64 bits.");
  m.def("cumulative_sum", cumulative_sum, "x"_a, axis, dtype, "include_initial"_a = false,
        "Returns the running sums along `axis`. With `include_initial` they start with 0.");
  m.def("cumulative_prod", cumulative_prod, "x"_a, axis, dtype, "include_initial"_a = false,
        "Returns the running products along `axis`. With `include_initial` they start with 1.");
  m.def("nonzero", nonzero, "x"_a,
        "Returns the indices of the nonzero elements, one array per axis. `jit` cannot trace it.");
  m.def("top_k", top_k, "x"_a, "k"_a, "axis"_a = -1,
        "Returns the `k` largest values along `axis` in descending order, and their indices.");
}

void bind_shapes(nb::module_& m) {
  m.def("permute_dims", permute_dims, "x"_a, "axes"_a = nb::none(),
        "Returns a view with the axes in the order `axes`, or by default in reverse.");
  m.def("moveaxis", moveaxis, "x"_a, "source"_a, "destination"_a,
        "Returns a view with the axes `source` moved to `destination`, and the others in order.");
  m.def("swapaxes", swapaxes, "x"_a, "axis1"_a, "axis2"_a, "Returns a view with two axes swapped.");
  m.def("expand_dims", expand_dims, "x"_a, "axis"_a = 0,
        "Returns a view with a new axis of size 1 at each `axis` of the result.");
  m.def("squeeze", squeeze, "x"_a, "axis"_a = nb::none(),
        "Returns a view without the given axes of size 1, or by default without any.");
  m.def("flip", flip, "x"_a, "axis"_a = nb::none(),
        "Returns a view with the elements reversed along `axis`, or by default along all axes.");
  m.def("unstack", unstack, "x"_a, "axis"_a = 0, "Returns a view of each slice along `axis`.");
  m.def("broadcast_to", broadcast_to, "x"_a, "shape"_a, "Returns a view broadcast to `shape`.");
  m.def(
      "concat", [](const Operands& x, std::optional<int> axis) { return concat(x.arrays, axis); },
      "arrays"_a, "axis"_a = 0, "Joins arrays along an existing axis, or flattened for None.");
  m.def(
      "stack", [](const Operands& x, int axis) { return stack(x.arrays, axis); }, "arrays"_a,
      "axis"_a = 0, "Joins arrays of the same shape along a new axis.");
  m.def("roll", roll, "x"_a, "shift"_a, "axis"_a = nb::none(),
        "Shifts the elements cyclically along `axis`, or by default in row-major order.");
  m.def("repeat", repeat, "x"_a, "repeats"_a, "axis"_a = nb::none(),
        "Repeats each slice along `axis`. `repeats` is one count, or a count for each slice.");
  m.def("take", take, "x"_a, "indices"_a, "axis"_a = nb::none(),
        "Gathers the slices at `indices` along `axis`. An index out of range is an IndexError.");
  m.def("take_along_axis", take_along_axis, "x"_a, "indices"_a, "axis"_a = -1,
        "Gathers along `axis` with an index for each result, such as those from `argsort`.");
  m.def("tile", tile, "x"_a, "repetitions"_a, "Repeats the whole array along each axis.");
  m.def("tril", tril, "x"_a, "k"_a = 0, "Returns the matrices with zeros above diagonal `k`.");
  m.def("triu", triu, "x"_a, "k"_a = 0, "Returns the matrices with zeros below diagonal `k`.");
}

void bind_creation(nb::module_& m) {
  const auto dtype = "dtype"_a = nb::none();
  const auto device = "device"_a = nb::none();
  m.def("zeros", zeros, "shape"_a, dtype, device, "Returns an array of zeros, by default float32.");
  m.def("ones", ones, "shape"_a, dtype, device, "Returns an array of ones, by default float32.");
  m.def("empty", zeros, "shape"_a, dtype, device, "Returns an array of zeros, as `zeros` does.");
  m.def("full", full, "shape"_a, "fill_value"_a, dtype, device,
        "Returns an array filled with `fill_value`, by default of that value's type.");
  m.def("linspace", taking_reals(linspace), "start"_a, "stop"_a, "num"_a = 50, "endpoint"_a = true,
        nb::kw_only(), dtype, device, "Returns `num` evenly spaced values from `start` to `stop`.");
}

}  // namespace

void bind_functions(nb::module_ module) {
  bind_math(module);
  bind_reductions(module);
  bind_shapes(module);
  bind_creation(module);
}

}  // namespace ag::python
