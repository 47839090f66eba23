"""Theano's stabilizing rewrites, which replace formulas that overflow or underflow."""

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.compile import optdb
from pytensor.graph.basic import Constant
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.tensor import special

import anygpu as ag
from anygpu import _checks
from anygpu._partitioning.steps import Need
from anygpu.theano._native import Native

# These pick or rearrange elements, so an element-wise function can be applied before them.
_VIEWS = "Subtensor", "AdvancedSubtensor", "AdvancedSubtensor1", "DimShuffle", "Reshape"
_INCREASING = "Softplus", "Exp", "Log", "Tanh", "Sigmoid"


def _name(node: Any) -> str:
    is_elementwise = type(node.op).__name__ == "Elemwise"
    kind = type(node.op.scalar_op if is_elementwise else node.op)
    return kind.__name__ if kind.__module__.startswith("pytensor.") else ""


def _constant(x: Any) -> Any:
    """Returns the value of a constant with one element, or else None."""
    while x.owner and _name(x.owner) == "DimShuffle":
        x = x.owner.inputs[0]
    return x.data.item() if isinstance(x, Constant) and x.data.size == 1 else None


def _labels(labels: ag.Array, scores: ag.Array) -> list[ag.Array]:
    if len(labels) != len(scores):
        raise ValueError(f"cross-entropy: there are {len(labels)} labels for {len(scores)} rows")
    return [_checks.check_indices(labels, scores.shape[1], "cross-entropy", noun="label")]


def checked_labels(labels: Any, scores: Any) -> Any:
    """Checks that there is one label for each row of scores, and that all are in range."""
    return Native(_labels, (), [Need.DEVICE, Need.SHAPE], [labels.type])(labels, scores)


def _log_sum_exp(axis: Any, x: ag.Array) -> list[ag.Array]:
    return [ag.logsumexp(x, axis)]


class _Matcher:
    """Matches formulas in a graph, without looking behind the variables in `opaque`."""

    def __init__(self, opaque: Collection[Any]) -> None:
        self._opaque = opaque

    def operands(self, x: Any, *names: str) -> Sequence[Any]:
        """Returns the inputs of `x` if one of these Ops made it, and otherwise nothing."""
        is_open = x.owner is not None and x not in self._opaque
        return x.owner.inputs if is_open and _name(x.owner) in names else ()

    def unviewed(self, x: Any) -> tuple[Any, Callable[[Any], Any]]:
        """Returns the base of the view x, and a function that views another tensor likewise."""
        match self.operands(x, *_VIEWS):
            case [viewed, *rest]:
                base, view = self.unviewed(viewed)
                return base, lambda other: x.owner.op(view(other), *rest)
        return x, lambda other: other

    def exponent_beside_one(self, x: Any) -> Any:
        """Returns z if x is 1 + exp(z)."""
        terms = self.operands(x, "Add")
        for one, power in (terms, terms[::-1]) if len(terms) == 2 else ():
            if _constant(one) == 1 and (found := self.operands(power, "Exp")):
                return found[0]
        return None

    def sigmoid_logits(self, x: Any) -> Any:
        """Returns z if x is sigmoid(z) in any spelling, or a view of that."""
        base, view = self.unviewed(x)
        if found := self.operands(base, "Sigmoid"):
            return view(found[0])
        if not (found := self.operands(base, "TrueDiv", "Reciprocal")):
            return None
        if (z := self.exponent_beside_one(found[-1])) is None:
            return None
        if len(found) == 1 or _constant(found[0]) == 1:
            return view(-z)
        return view(z) if list(self.operands(found[0], "Exp")) == [z] else None

    def softmax_logits(self, x: Any) -> tuple[Any, Any] | None:
        """Returns z and the axis if x is softmax(z) or exp(z) / sum(exp(z))."""
        if found := self.operands(x, "Softmax"):
            return found[0], x.owner.op.axis
        if not (found := self.operands(x, "TrueDiv")):
            return None
        total = (self.operands(found[1], "DimShuffle") or found[1:])[0]
        [z], [summed] = self.operands(found[0], "Exp") or [None], self.operands(total, "Sum") or [x]
        if z is None or list(self.operands(summed, "Exp")) != [z] or z.dtype != x.dtype:
            return None
        axes = range(z.ndim) if total.owner.op.axis is None else total.owner.op.axis
        if len(axes) != 1 or total is found[1]:
            return None
        kept = [*range(axes[0]), "x", *range(axes[0], z.ndim - 1)]
        return (z, axes[0]) if list(found[1].owner.op.new_order) == kept else None

    def log_of(self, x: Any) -> Any:
        base, view = self.unviewed(x)
        if softmax := self.softmax_logits(base):
            return view(special.log_softmax(softmax[0], axis=softmax[1]))
        if (z := self.sigmoid_logits(x)) is not None:
            return -pt.softplus(-z)
        if (z := self.exponent_beside_one(x)) is not None:
            return pt.softplus(z)
        if (found := self.operands(x, "Sub")) and _constant(found[0]) == 1:
            return self.log_of_one_minus(found[1])
        if (found := self.operands(base, "Sum")) and (power := self.operands(found[0], "Exp")):
            op = Native(_log_sum_exp, (base.owner.op.axis,), [Need.DEVICE], [base.type])
            return view(op(power[0].astype(base.dtype)))
        powers = [self.operands(term, "Exp") for term in self.operands(x, "Add")]
        if len(powers) == 2 and all(powers):
            (a,), (b,) = powers
            gap = pt.switch(pt.isinf(a) & pt.eq(a, b), 0, a - b)
            return pt.switch(gap > 0, a + pt.softplus(-gap), b + pt.softplus(gap))
        return None

    def log_of_one_minus(self, x: Any) -> Any:
        z = self.sigmoid_logits(x)
        return None if z is None else -pt.softplus(z)

    def log_of_one_plus(self, x: Any) -> Any:
        if found := self.operands(x, "Exp"):
            return pt.softplus(found[0])
        found = self.operands(x, "Neg")
        return self.log_of_one_minus(found[0]) if found else None

    def quotient(self, numerator: Any, denominator: Any) -> Any:
        """Replaces exp(z) / sum(exp(z)) by a softmax, and keeps the numerator's other factors."""
        factors = list(self.operands(numerator, "Mul") or [numerator])
        for i, factor in enumerate(factors):
            if self.operands(factor, "Exp") and (
                softmax := self.softmax_logits(factor / denominator)
            ):
                factors[i] = special.softmax(softmax[0], axis=softmax[1])
                return functools.reduce(pt.mul, factors)
        return None

    def ordered_like(self, x: Any, axes: Any) -> Any:
        """Returns z if `x` is an increasing function of it along the axes.

        The argmax of z is more exact, because rounding in the function can create ties.
        """
        if softmax := self.softmax_logits(x):
            normalized = range(x.ndim) if softmax[1] is None else np.ravel(softmax[1]) % x.ndim
            return softmax[0] if list(axes or range(x.ndim)) == list(normalized) else None
        return (self.operands(x, *_INCREASING) or [None])[0]

    def labelled(self, x: Any, rows: Any, labels: Any) -> bool:
        """Whether this is softmax(z)[arange(labels.shape[0]), labels], or the same with a log."""
        probabilities = (self.operands(x, "Log") or [x])[0]
        if not (self.softmax_logits(probabilities) or self.operands(x, "LogSoftmax")):
            return False
        match self.operands(rows, "ARange"):
            case [start, stop, step] if (_constant(start), _constant(step)) == (0, 1):
                shape = (self.operands(stop, "Subtensor") or [stop])[0]
                return list(self.operands(shape, "Shape")) == [labels]
        return False


def stable_form(node: Any, opaque: Collection[Any] = ()) -> Any:
    """Returns a stable replacement for the node's output, or None. It keeps `opaque` variables."""
    matcher, found = _Matcher(opaque), None
    match _name(node), node.inputs:
        case "Log", [x]:
            found = matcher.log_of(x)
        case "Log1p", [x]:
            found = matcher.log_of_one_plus(x)
        case "AdvancedSubtensor", [x, rows, labels] if matcher.labelled(x, rows, labels):
            # Theano makes this a cross-entropy, where a negative label is an error.
            found = x[rows, checked_labels(labels, x)]
        case "TrueDiv", [numerator, denominator]:
            found = matcher.quotient(numerator, denominator)
        case "Argmax", [x] if (before := matcher.ordered_like(x, node.op.axis)) is not None:
            found = node.op(before)
    if found is None or found.type.ndim != node.outputs[0].type.ndim:
        return None
    return node.outputs[0].type.convert_variable(found.astype(node.outputs[0].dtype))


def install() -> None:
    @node_rewriter(None)
    def anygpu_stabilize(fgraph: Any, node: Any) -> list[Any] | None:
        found = stable_form(node)
        return None if found is None else [found]

    # This runs before PyTensor's own rewrites, which would respell the formulas in many ways. The
    # last tag keeps it out of the inner graph of PyTensor 3's softmax.
    tags = "anygpu", "fast_run", "fast_compile", "symbolic_op_recognition"
    optdb.register("anygpu_stabilize", in2out(anygpu_stabilize), *tags, position=0.05)
