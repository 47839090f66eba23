#!/usr/bin/env python3
"""Predicts the efficiency of training on several devices, by the model in docs/scaling.md."""

import argparse
import math

DEVICES = (2, 4, 8, 16, 32, 64)
BUCKET_BYTES = 4 << 20
BACKWARD_SHARE = 2 / 3
MEMORY_BYTES_PER_SECOND = 20e9
LATENCY_SECONDS = 100e-6
PCIE_X16 = 12e9

# The bytes per second between a card and its host, and between hosts.
LINKS = {
    "PCIe 3 x16": (PCIE_X16, None),
    "PCIe 2 x1": (0.4e9, None),
    "10 GbE": (PCIE_X16, 1.17e9),
    "1 GbE": (PCIE_X16, 0.117e9),
}


def efficiency(step: float, size: float, devices: int, bus: float, network: float | None) -> float:
    buckets = math.ceil(size / BUCKET_BYTES)
    if network is None:
        summing = 3 * devices * size / MEMORY_BYTES_PER_SECOND
    else:
        summing = 2 * (devices - 1) / devices * size / network
        summing += 3 * math.log2(devices) * buckets * LATENCY_SECONDS
    exchange = 2 * size / bus + summing
    return step / (step + max(exchange - BACKWARD_SHARE * step, exchange / buckets))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step_ms", type=float, help="on one device, from `anygpu time`")
    parser.add_argument("parameters", type=float, help="from `anygpu inspect`")
    arguments = parser.parse_args()
    step, size = arguments.step_ms / 1e3, 4 * arguments.parameters
    if min(step, size) <= 0:
        parser.error("both numbers must be above 0")
    print(f"{'devices':<12}" + "".join(f"{devices:>6}" for devices in DEVICES))
    for name, link in LINKS.items():
        print(f"{name:<12}" + "".join(f"{efficiency(step, size, n, *link):>6.0%}" for n in DEVICES))


if __name__ == "__main__":
    main()
