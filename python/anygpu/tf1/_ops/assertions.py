"""tf.Assert and its like. The host checks them."""

from collections.abc import Sequence
from typing import Any

import anygpu as ag
from anygpu._checks import check
from anygpu.tf1._graph import errors
from anygpu.tf1._graph.building import (
    Function,
    Name,
    Takes,
    add_effect,
    apply,
    convert_to_tensor,
    typed,
)
from anygpu.tf1._graph.graph import control_dependencies
from anygpu.tf1._graph.nodes import Operation, Tensor
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._ops import creation, elementwise, reductions
from anygpu.tf1._ops.host import _shown


def Assert(
    condition: Any, data: Sequence[Any], summarize: int | None = None, name: Name = None
) -> Operation:
    def verify(holds: Any, *values: Any) -> None:
        if not holds:
            raise errors.InvalidArgumentError(
                message=f"assertion failed: {_shown(values, summarize)}"
            )

    return add_effect(
        "Assert", verify, [reductions.reduce_all(condition), *data], name, summarize=summarize
    )


def _assertion(relation: str, compare: Function) -> Function:
    def op(
        x: Any,
        y: Any,
        data: Any = None,
        summarize: Any = None,
        message: Any = None,
        name: Name = None,
    ) -> Operation:
        return Assert(compare(x, y), data or [message or f"x {relation} y", x, y], summarize, name)

    return op


assert_equal = _assertion("==", elementwise.equal)
assert_less = _assertion("<", elementwise.less)
assert_greater = _assertion(">", elementwise.greater)
assert_less_equal = _assertion("<=", elementwise.less_equal)
assert_greater_equal = _assertion(">=", elementwise.greater_equal)


assert_none_equal = _assertion("!=", elementwise.not_equal)


def _sign_assertion(compare: Function) -> Function:
    def op(
        x: Any, data: Any = None, summarize: Any = None, message: Any = None, name: Name = None
    ) -> Any:
        return compare(convert_to_tensor(x), 0, data, summarize, message, name)

    return op


assert_positive, assert_negative = _sign_assertion(assert_greater), _sign_assertion(assert_less)
assert_non_negative = _sign_assertion(assert_greater_equal)
assert_non_positive = _sign_assertion(assert_less_equal)


def _rank_assertion(compare: Function, check_shape: Function) -> Function:
    def op(
        x: Any,
        rank: Any,
        data: Any = None,
        summarize: Any = None,
        message: Any = None,
        name: Name = None,
    ) -> Any:
        tensor = convert_to_tensor(x)
        if tensor.shape and not isinstance(rank, Tensor):
            check_shape(tensor.shape, rank)
            return Operation("NoOp", name or "static_checks_determined_all_ok")
        return compare(creation.rank(tensor), rank, data, summarize, message, name)

    return op


assert_rank = _rank_assertion(assert_equal, TensorShape.with_rank)
assert_rank_at_least = _rank_assertion(assert_greater_equal, TensorShape.with_rank_at_least)


def assert_scalar(tensor: Any, name: Name = None, message: Any = None) -> Tensor:
    x = convert_to_tensor(tensor)
    if x.shape.rank != 0:
        raise ValueError(f"{message or 'assert_scalar'}: {x} is no scalar")
    return x


def assert_type(tensor: Any, tf_type: Any, message: Any = None, name: Name = None) -> Operation:
    if (x := convert_to_tensor(tensor)).dtype != tf_type:
        raise TypeError(f"{message or 'assert_type'}: {x} must have the type {tf_type}")
    return Operation("NoOp", name or "statically_determined_correct_type")


def check_numerics(tensor: Any, message: str, name: Name = None) -> Tensor:
    """The host checks the value, so that a control dependency on the result is enough."""

    @ag.custom_gradient
    def watched(x: ag.Array) -> Any:
        problem = f"{message}: a gradient is NaN or infinite"
        return x, lambda gradient: check(gradient, ag.isfinite(gradient), problem)

    x = typed("check_numerics", tensor, Takes.FLOATS)
    problem = [f"{message}: a value is NaN or infinite"]
    with control_dependencies([Assert(elementwise.is_finite(x), problem)]):
        return apply(
            "CheckNumerics", watched, [x], name=name, shape=x.shape, attributes={"message": message}
        )


def verify_tensor_all_finite(t: Any, msg: str, name: Name = None) -> Tensor:
    return check_numerics(t, msg, name)
