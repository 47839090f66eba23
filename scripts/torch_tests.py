"""Compares the anygpu device with PyTorch's CPU, on PyTorch's own samples.

Those are its tables of operators (OpInfo), modules and optimizers, in float32. "complex" is the
operators in complex64. An entry passes if all its samples give the CPU's values and gradients.
A sample that the CPU refuses does not count.
Where a sample draws random numbers, or leaves memory unset, only shapes and types are compared.
It needs the packages expecttest and hypothesis, and runs on the device in ANYGPU_DEVICE.
"""

import argparse
import collections
import copy
import functools
import random
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import anygpu.torch  # noqa: F401
import torch
from torch.testing._internal import common_methods_invocations, common_modules, common_optimizers
from torch.utils import _pytree as pytree

DEVICE = "anygpu"
TOLERANCE = 1e-3  # as in PyTorch's own comparison of a device with its CPU
BARS = {"operators": 0.90, "complex": 0.90, "modules": 0.95, "optimizers": 1.0}

# Computes a sample on the named device, and returns all results and gradients.
Sample = Callable[[str], Any]
Entry = tuple[str, Callable[[], Iterator[Sample]]]


def moved(value: Any, device: str) -> Any:
    """A copy with the same strides, and with the same elements around it in its storage."""
    if isinstance(value, torch.device) or (isinstance(value, str) and value == "cpu"):
        return device
    if isinstance(value, torch.nn.utils.rnn.PackedSequence):
        return value._replace(data=moved(value.data, device)).to(device)
    if not isinstance(value, torch.Tensor) or value.layout is not torch.strided:
        return value
    plain = value.detach()
    whole = plain.as_strided([plain.untyped_storage().nbytes() // plain.itemsize], [1], 0)
    own = whole.to(device, copy=True).as_strided(
        plain.shape, plain.stride(), plain.storage_offset()
    )
    return own.requires_grad_(value.requires_grad)


def all_moved(values: Any, device: str) -> Any:
    whole = torch.Size, torch.nn.utils.rnn.PackedSequence
    return pytree.tree_map(
        lambda x: moved(x, device), values, is_leaf=lambda x: isinstance(x, whole)
    )


def with_gradients(results: Any, inputs: Any) -> Any:
    def differentiable(values: Any) -> list[torch.Tensor]:
        return [x for x in pytree.tree_leaves(values) if getattr(x, "requires_grad", False)]

    outputs, sources = differentiable(results), differentiable(inputs)
    if not outputs or not sources:
        return results
    draws = torch.Generator().manual_seed(0)
    weights = [torch.rand(y.shape, generator=draws, dtype=y.dtype).to(y.device) for y in outputs]
    return results, torch.autograd.grad(outputs, sources, weights, materialize_grads=True)


def operator_samples(info: Any, dtype: torch.dtype) -> Iterator[Sample]:
    has_gradient = info.supports_autograd and dtype in info.supported_backward_dtypes("cpu")

    def run(sample: Any, device: str) -> Any:
        args, kwargs = all_moved(([sample.input, *sample.args], sample.kwargs), device)
        if info.name == "tensor_split":  # on every device, its indices must be on the CPU
            args[1] = sample.args[0]
        if info.name in ("arange", "linspace", "logspace"):  # their samples leave this out
            kwargs["device"] = device
        results = info(*args, **kwargs)
        if "empty" in info.name or info.name.startswith("resize"):
            return results.shape, results.dtype
        if not has_gradient:
            return results
        return results, with_gradients(sample.output_process_fn_grad(results), (args, kwargs))

    for sample in info.sample_inputs("cpu", dtype, requires_grad=has_gradient):
        yield functools.partial(run, sample)


def module_samples(info: Any) -> Iterator[Sample]:
    def run(original: torch.nn.Module, given: Any, device: str) -> Any:
        module = copy.deepcopy(original).to(device)
        args, kwargs = all_moved((given.args, given.kwargs), device)
        results = module(*args, **kwargs)
        return with_gradients(
            results, (args, kwargs, list(module.parameters()))
        ), module.state_dict()

    for training in (True, False) if info.train_and_eval_differ else (True,):
        inputs = info.module_inputs_func(
            info, device="cpu", dtype=torch.float32, requires_grad=True, training=training
        )
        for each in (x for x in inputs if x.forward_input is not None):
            module = info.module_cls(*each.constructor_input.args, **each.constructor_input.kwargs)
            if info.is_lazy:  # both devices must start from the same parameters
                module(*each.forward_input.args, **each.forward_input.kwargs)
            yield functools.partial(run, module.float().train(training), each.forward_input)


def optimizer_samples(info: Any) -> Iterator[Sample]:
    def run(start: list[torch.Tensor], options: dict[str, Any], device: str) -> Any:
        parameters = all_moved(start, device)
        optimizer = info.optim_cls(parameters, **copy.deepcopy(options))

        def closure() -> torch.Tensor:
            optimizer.zero_grad()
            loss: torch.Tensor = sum(
                (x.logsumexp(1).sum() + 0.3 * x.square().sum()) for x in parameters
            )
            loss = -loss if options.get("maximize") else loss  # so that there is an optimum
            loss.backward()
            return loss

        for _ in range(4):
            optimizer.step(closure)
        return parameters

    forms = [{name: True} for name in ("foreach", "fused") if name in info.supported_impls]
    for each in info.optim_inputs_func(device="cpu", dtype=torch.float32):
        start = [torch.randn(shape, requires_grad=True) for shape in [(3, 4), (5, 2)]]
        for form in [{}, *forms]:
            yield functools.partial(run, start, each.kwargs | form)


def entries(kind: str) -> list[Entry]:
    dtype = torch.complex64 if kind == "complex" else torch.float32
    if kind == "modules":
        return [(x.name, functools.partial(module_samples, x)) for x in common_modules.module_db]
    if kind == "optimizers":
        dense = (x for x in common_optimizers.optim_db if not x.only_supports_sparse_grads)
        return [(x.name, functools.partial(optimizer_samples, x)) for x in dense]
    return [
        (x.full_name, functools.partial(operator_samples, x, dtype))
        for x in common_methods_invocations.op_db
        if dtype in x.supported_dtypes("cpu") and "sparse" not in x.full_name
    ]


def compare(ours: Any, theirs: Any, is_random: bool) -> None:
    pairs = zip(pytree.tree_leaves(ours), pytree.tree_leaves(theirs), strict=True)
    for a, b in pairs:
        if not isinstance(b, torch.Tensor):
            torch.testing.assert_close(a, b) if isinstance(b, float) else _require(a == b, a, b)
        elif is_random:
            _require((a.cpu().shape, a.dtype) == (b.shape, b.dtype), a, b)
        else:
            torch.testing.assert_close(a.cpu(), b, rtol=TOLERANCE, atol=TOLERANCE, equal_nan=True)


def _require(holds: bool, ours: Any, theirs: Any) -> None:
    if not holds:
        raise AssertionError(f"got {ours}, where the CPU gives {theirs}")


def _described(number: int, error: Exception) -> str:
    return f"sample {number}: {' '.join(str(error).split())[:200]}"


def verdict(samples: Iterator[Sample], raises: bool) -> tuple[str, str]:
    """Returns "passed", "random", "failed", or "refused" if no sample counts, and a remark."""
    outcome, refusal = "refused", ""
    for number, sample in enumerate(samples):
        state = torch.get_rng_state()
        try:
            expected = sample("cpu")
        except Exception as error:
            refusal = _described(number, error)
            continue
        is_random = not torch.equal(state, torch.get_rng_state())
        try:
            compare(sample(DEVICE), expected, is_random)
        except Exception as error:
            if raises:
                raise
            return "failed", _described(number, error)
        outcome = "random" if is_random or outcome == "random" else "passed"
    return outcome, refusal and f"(the CPU refuses {refusal})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="+", choices=BARS)
    parser.add_argument("--match", default="", help="only the entries whose names match")
    parser.add_argument("--sample", type=int, help="only so many entries, chosen by a fixed seed")
    parser.add_argument("--raise", action="store_true", dest="raises", help="stop at a failure")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    # The original hides from verdict() that a sample has drawn random numbers.
    common_methods_invocations.wrapper_set_seed = lambda op, *args, **kwargs: op(*args, **kwargs)
    falls_short = False
    for kind in options.kinds:
        chosen = [each for each in entries(kind) if re.search(options.match, each[0])]
        if options.sample:
            chosen = random.Random(0).sample(chosen, min(options.sample, len(chosen)))
        counts: collections.Counter[str] = collections.Counter()
        for name, samples in chosen:
            torch.manual_seed(0)
            outcome, reason = verdict(samples(), options.raises)
            counts[outcome] += 1
            if outcome != "passed" or reason:
                print(outcome, name, reason, flush=True)
        passed, total = counts["passed"] + counts["random"], len(chosen) - counts["refused"]
        print(f"{kind}: {passed} of {total} pass, {counts['random']} of them with random samples")
        falls_short |= passed < BARS[kind] * total or total == 0
    sys.exit(falls_short)


if __name__ == "__main__":
    main()
