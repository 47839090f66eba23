// The bindings behind anygpu.linalg and anygpu.nn, which give them their defaults and docstrings.
#include <nanobind/stl/variant.h>

#include "anygpu/linalg.h"
#include "anygpu/nn.h"
#include "bindings.h"

namespace ag::python {

void bind_linalg(nb::module_ m) {
  using namespace linalg;
  m.def("cross", taking_operands(cross)).def("solve", taking_operands(solve));
  m.def("diagonal", diagonal).def("trace", trace).def("matrix_power", matrix_power);
  m.def("vector_norm", taking_reals(vector_norm), "x"_a, "axis"_a.none(), "keepdims"_a, "ord"_a);
  m.def("matrix_norm", matrix_norm);
  m.def("slogdet", slogdet).def("eigh", eigh).def("qr", qr).def("svd", svd);
  m.def("cholesky", cholesky).def("inv", inv).def("det", det).def("svdvals", svdvals);
  m.def("matrix_rank", matrix_rank).def("pinv", pinv);
}

void bind_nn(nb::module_ m) {
  using namespace nn;
  m.def("relu", relu).def("relu6", relu6).def("softplus", softplus).def("softsign", softsign);
  m.def("sigmoid", sigmoid).def("log_sigmoid", log_sigmoid).def("silu", silu).def("gelu", gelu);
  m.def("elu", taking_reals(elu)).def("leaky_relu", taking_reals(leaky_relu));
  m.def("softmax", softmax, "x"_a, "axis"_a.none());
  m.def("log_softmax", log_softmax, "x"_a, "axis"_a.none());
  nb::class_<Sliding>(m, "Sliding")
      .def(nb::init<Shape, std::variant<std::string, Widths>, Shape>());
  m.def("conv", conv).def("conv_transpose", conv_transpose);
  m.def("max_pool", max_pool).def("sum_pool", sum_pool).def("avg_pool", avg_pool);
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
  nb::class_<AttentionOptions>(m, "AttentionOptions")
      .def(nb::init<std::optional<int64_t>, Real, std::optional<random::Generator>>(),
           "diagonal"_a.none(), "dropout"_a, "generator"_a.none());
  m.def("attention", taking_reals(attention));
  m.def("rotary_embedding", taking_reals(rotary_embedding));
  m.def("dropout", taking_reals(dropout)).def("one_hot", one_hot);
  m.def("cross_entropy", cross_entropy).def("binary_cross_entropy", binary_cross_entropy);
  m.def("squared_error", squared_error).def("huber_loss", taking_reals(huber_loss));
}

}  // namespace ag::python
