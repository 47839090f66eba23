// The functions of anygpu.linalg and anygpu.nn that need no Python around them.
#include <nanobind/stl/variant.h>

#include "anygpu/linalg.h"
#include "anygpu/nn.h"
#include "bindings.h"

namespace ag::python {

void bind_linalg(nb::module_ m) {
  using namespace linalg;
  m.def("cross", taking_operands(cross), "x1"_a, "x2"_a, "axis"_a = -1);
  m.def("diagonal", diagonal, "x"_a, "offset"_a = 0);
  m.def("trace", trace, "x"_a, "offset"_a = 0, "dtype"_a = nb::none());
  m.def("matrix_power", matrix_power, "x"_a, "n"_a);
  m.def("vector_norm", taking_reals(vector_norm), "x"_a, nb::kw_only(), "axis"_a = nb::none(),
        "keepdims"_a = false, "ord"_a = 2);
  m.def("matrix_norm", matrix_norm, "x"_a, nb::kw_only(), "ord"_a = "fro", "keepdims"_a = false);
  m.def("cholesky", cholesky, "x"_a, "upper"_a = false);
  m.def("solve", taking_operands(solve), "x1"_a, "x2"_a);
  m.def("inv", inv, "x"_a);
  m.def("det", det, "x"_a);
  m.def("svdvals", svdvals, "x"_a);
  m.def("matrix_rank", matrix_rank, "x"_a, "rtol"_a = nb::none());
  m.def("pinv", pinv, "x"_a, "rtol"_a = nb::none());
}

void bind_nn(nb::module_ m) {
  using namespace nn;
  m.def("relu", relu, "x"_a);
  m.def("sigmoid", sigmoid, "x"_a);
  m.def("softplus", softplus, "x"_a);
  m.def("silu", silu, "x"_a);
  m.def("gelu", gelu, "x"_a, "approximate"_a = false);
  m.def("elu", taking_reals(elu), "x"_a, "alpha"_a = 1.0);
  m.def("leaky_relu", taking_reals(leaky_relu), "x"_a, "slope"_a = 0.01);
  m.def("softmax", softmax, "x"_a, "axis"_a = -1);
  m.def("log_softmax", log_softmax, "x"_a, "axis"_a = -1);
  m.def("resize", resize, "x"_a, "size"_a, "method"_a = "linear");
  m.def("batch_norm", taking_reals(batch_norm), "x"_a, "epsilon"_a = 1e-5,
        "Also gives the mean and the biased variance of each channel.");
  m.def("layer_norm", taking_reals(layer_norm), "x"_a, "axis"_a.none() = -1, "epsilon"_a = 1e-5);
  m.def("rms_norm", taking_reals(rms_norm), "x"_a, "axis"_a.none() = -1, "epsilon"_a = 1e-5);
  m.def("group_norm", taking_reals(group_norm), "x"_a, "groups"_a, "epsilon"_a = 1e-5);
  m.def("attention", taking_reals(attention), "queries"_a, "keys"_a, "values"_a,
        "mask"_a = nb::none(), "causal"_a = false, "scale"_a = nb::none());
  m.def("one_hot", one_hot, "labels"_a, "classes"_a, "dtype"_a = "float32");
  m.def("cross_entropy", cross_entropy, "logits"_a, "targets"_a, "axis"_a = -1);
  m.def("binary_cross_entropy", binary_cross_entropy, "logits"_a, "targets"_a);
  m.def("squared_error", squared_error, "predictions"_a, "targets"_a);
  m.def("huber_loss", taking_reals(huber_loss), "predictions"_a, "targets"_a, "delta"_a = 1.0);
}

}  // namespace ag::python
