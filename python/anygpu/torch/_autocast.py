"""torch.autocast("anygpu"), with the same policies as on CUDA."""

from collections.abc import Callable
from typing import Any

import torch

from anygpu.torch._conversion import tensors_in
from anygpu.torch._dispatch import KEY, implement, operators
from anygpu.torch._schemas import Op
from anygpu.torch._storage import DEVICE, NAME

_AUTOCAST = f"Autocast{KEY}"
_KEYS = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, _AUTOCAST))

IN_16_BITS = """
    _convolution addbmm addmm addmv addr baddbmm bmm chain_matmul conv1d conv2d conv3d conv_tbc
    conv_transpose1d conv_transpose2d.input conv_transpose3d.input convolution einsum gru.data
    gru.input gru_cell linalg_multi_dot linalg_vecdot linear lstm.data lstm.input lstm_cell matmul
    mm mv prelu rnn_relu.data rnn_relu.input rnn_relu_cell rnn_tanh.data rnn_tanh.input
    rnn_tanh_cell scaled_dot_product_attention
"""
IN_FLOAT32 = """
    _upsample_bicubic2d_aa _upsample_bilinear2d_aa _upsample_nearest_exact1d
    _upsample_nearest_exact2d _upsample_nearest_exact3d acos asin binary_cross_entropy_with_logits
    cdist cosh cosine_embedding_loss cosine_similarity dist erfinv exp expm1 frobenius_norm.dim
    group_norm hinge_embedding_loss huber_loss kl_div l1_loss layer_norm log log10 log1p log2
    logsumexp margin_ranking_loss mse_loss multi_margin_loss multilabel_margin_loss
    native_layer_norm nll_loss nll_loss2d nuclear_norm nuclear_norm.dim pdist poisson_nll_loss
    pow.Scalar pow.Tensor_Scalar pow.Tensor_Tensor reciprocal renorm rms_norm rsqrt sinh
    smooth_l1_loss soft_margin_loss softplus tan triplet_margin_loss upsample_bicubic2d
    upsample_bilinear2d upsample_linear1d upsample_nearest1d upsample_nearest2d upsample_nearest3d
    upsample_trilinear3d
"""
# These also compute in float32, unless their `dtype` argument asks for another type.
IN_FLOAT32_BY_DEFAULT = """
    cross_entropy_loss cumprod cumsum linalg_matrix_norm linalg_matrix_norm.str_ord
    linalg_vector_norm log_softmax.int norm.Scalar norm.ScalarOpt_dim prod prod.dim_int softmax.int
    sum sum.dim_IntList
"""
IN_WIDEST = """
    addcdiv addcmul atan2 bilinear cross dot grid_sampler index_put scatter_add tensordot vdot
"""
_ELIGIBLE = {torch.float32, torch.bfloat16, torch.float16}


def _is_eligible(x: Any) -> bool:
    return isinstance(x, torch.Tensor) and x.dtype in _ELIGIBLE and x.device == DEVICE


def _cast(value: Any, dtype: torch.dtype) -> Any:
    if isinstance(value, torch.Tensor):
        return value.to(dtype) if value.dtype is not dtype and _is_eligible(value) else value
    is_several = type(value) is list and value and type(value[0]) is not int
    return [_cast(each, dtype) for each in value] if is_several else value


def _widest(arguments: Any) -> torch.dtype:
    narrow = torch.get_autocast_dtype(NAME)
    are_narrow = all(x.dtype is narrow for x in tensors_in(arguments) if _is_eligible(x))
    return narrow if are_narrow else torch.float32


def _register(op: Op, choose: Callable[[Any], torch.dtype]) -> None:
    def call(*args: Any, **kwargs: Any) -> Any:
        dtype = choose(args)
        with torch._C._ExcludeDispatchKeyGuard(_KEYS):
            named = kwargs and {name: _cast(x, dtype) for name, x in kwargs.items()}
            return op._op(*[_cast(x, dtype) for x in args], **named)

    implement(op, call, _AUTOCAST)


def _refuse_binary_cross_entropy(*args: Any, **kwargs: Any) -> None:
    raise RuntimeError(
        "binary_cross_entropy and BCELoss are unsafe to autocast. Give the logits to "
        "binary_cross_entropy_with_logits or BCEWithLogitsLoss"
    )


_FALLTHROUGH = torch.library.Library("_", "IMPL")
_FALLTHROUGH.fallback(torch.library.fallthrough_kernel, _AUTOCAST)
for _op in operators(IN_16_BITS):
    _register(_op, lambda _: torch.get_autocast_dtype(NAME))
for _op in operators(IN_FLOAT32 + IN_FLOAT32_BY_DEFAULT):
    _register(_op, lambda _: torch.float32)
for _op in operators(IN_WIDEST):
    _register(_op, _widest)
implement(torch.ops.aten.binary_cross_entropy.default, _refuse_binary_cross_entropy, _AUTOCAST)


_make_scale = torch.amp.GradScaler._lazy_init_scale_growth_tracker


def _make_scale_without_float64(scaler: Any, device: torch.device) -> None:
    """GradScaler inverts its scale in float64, which some cards lack. float32 has equal bits."""
    _make_scale(scaler, device)
    if device.type == NAME:
        scaler._scale.double = scaler._scale.float


torch.amp.GradScaler._lazy_init_scale_growth_tracker = _make_scale_without_float64
