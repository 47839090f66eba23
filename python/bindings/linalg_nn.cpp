// The bindings behind anygpu.linalg and anygpu.nn.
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

// anygpu/nn.py gives these their signatures and docstrings.
void bind_nn(nb::module_ m) {
  using namespace nn;
  m.def("relu", relu).def("relu6", relu6).def("softplus", softplus).def("softsign", softsign);
  m.def("sigmoid", sigmoid).def("log_sigmoid", log_sigmoid).def("silu", silu).def("gelu", gelu);
  m.def("elu", taking_reals(elu)).def("leaky_relu", taking_reals(leaky_relu));
  m.def("softmax", softmax, "x"_a, "axis"_a.none());
  m.def("log_softmax", log_softmax, "x"_a, "axis"_a.none());
  m.def("sum_pool", sum_pool);
  m.def("sliding_windows", sliding_windows).def("overlap_add", overlap_add);
  m.def("resize", resize).def("resample", resample);
  m.def("depth_to_space", depth_to_space).def("space_to_depth", space_to_depth);
  m.def("rgb_to_hsv", rgb_to_hsv).def("hsv_to_rgb", hsv_to_rgb);
  m.def("rgb_to_grayscale", rgb_to_grayscale);
  m.def("moments", moments, "x"_a, "axis"_a.none(), "keepdims"_a);
  m.def("batch_norm", taking_reals(batch_norm)).def("group_norm", taking_reals(group_norm));
  m.def("layer_norm", taking_reals(layer_norm), "x"_a, "axis"_a.none(), "epsilon"_a);
  m.def("rms_norm", taking_reals(rms_norm), "x"_a, "axis"_a.none(), "epsilon"_a);
  m.def("local_response_norm", taking_reals(local_response_norm));
  m.def("attention", taking_reals(attention));
  m.def("one_hot", one_hot);
  m.def("cross_entropy", cross_entropy).def("binary_cross_entropy", binary_cross_entropy);
  m.def("squared_error", squared_error).def("huber_loss", taking_reals(huber_loss));
}

}  // namespace ag::python
