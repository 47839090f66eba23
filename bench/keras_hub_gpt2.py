#!/usr/bin/env python3
"""Times fine-tuning and generating with KerasHub's distilgpt2, on anygpu and on JAX, in float32.

It needs JAX, KerasHub and an NVIDIA card. The weights are random, which changes no time. Both
backends start and compile side by side, and then take turns on the card.
"""

import argparse
import functools
import importlib
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from device_lock import DeviceLock
from jobs import JobPool, output_lines
from keras_fit import PEER_SETTINGS
from keras_worker import switch_to

BACKENDS = "anygpu", "jax"
WORDS, BATCH, LENGTH, STEPS, PROMPT = 50257, 8, 128, 20, 16
ROUNDS = 5


def workloads() -> dict[str, Callable[[], object]]:
    keras, hub = map(importlib.import_module, ("keras", "keras_hub"))
    model = hub.models.GPT2CausalLM(hub.models.GPT2Backbone(WORDS, 6, 12, 768, 3072))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.AdamW(5e-5), loss, sampler="top_k")
    tokens = np.random.default_rng(0).integers(WORDS, size=(STEPS * BATCH, LENGTH), dtype=np.int32)
    samples = {"token_ids": tokens, "padding_mask": np.ones_like(tokens, bool)}

    def generate(batch: int) -> object:
        is_given = np.tile(np.arange(LENGTH) < PROMPT, (batch, 1))
        prompts = {"token_ids": tokens[:batch], "padding_mask": is_given}
        return model.generate(prompts, stop_token_ids=[WORDS])  # no text ever ends

    return {
        "fit": lambda: model.fit(samples, np.roll(tokens, -1, 1), batch_size=BATCH, verbose=0),
        "generate 1": functools.partial(generate, 1),
        f"generate {BATCH}": functools.partial(generate, BATCH),
    }


def seconds_for(run: Callable[[], object]) -> float:
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        run()  # it ends by reading a result, so the device has finished
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def work(backend: str, lock: DeviceLock) -> None:
    with lock.shared():
        device = switch_to(backend)
        runs = workloads()
        for run in runs.values():
            run()
    with lock.exclusive():
        print(json.dumps([device, {name: seconds_for(run) for name, run in runs.items()}]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="gpu", help="as for anygpu (default: gpu)")
    parser.add_argument("--worker", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        work(options.worker[0], DeviceLock(Path(options.worker[1])))
        return
    environment = os.environ | PEER_SETTINGS | {"ANYGPU_DEVICE": options.device}
    seconds = {}

    def measure(backend: str, folder: str) -> None:
        *_, last = output_lines(
            [sys.executable, __file__, "--worker", backend, folder], environment
        )
        device, seconds[backend] = json.loads(last)
        print(f"{backend} ran on {device}")

    with tempfile.TemporaryDirectory() as folder:
        JobPool([functools.partial(measure, each, folder) for each in BACKENDS], 2).finish()
    for name, ours in seconds["anygpu"].items():
        theirs = seconds["jax"][name]
        print(f"{name:12}{ours:8.3f} s, JAX {theirs:8.3f} s, ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
