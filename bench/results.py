"""Prints the benchmark's figures as they come, keeps them in a file, and summarizes them."""

import json
import statistics
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from cases import Case

Figure = dict[str, Any]  # its "kind" is check, step, matmul, startup or failure
ROW = "{:<26}{:>12}{:>12}{:>7}  {}"


def case_of(figure: Figure) -> Case:
    return Case(figure["net"], figure["batch"], figure["precision"])


def subject_of(figure: Figure) -> str:
    return str(figure["shape"] if figure["kind"] == "matmul" else case_of(figure))


def variant_of(figure: Figure) -> str:
    return " ".join(figure[key] for key in ("mode", "layout") if key in figure)


def check_text(figure: Figure) -> str:
    errors = "{anygpu:.1e} (PyTorch {pytorch:.1e}, limit {limit:.1e})".format_map
    return (
        f"{'agrees' if figure['agrees'] else 'DISAGREES'}; the loss is off by "
        f"{errors(figure['loss'])}, {figure['blob']} by {errors(figure['gradient'])}"
    )


def line_of(figure: Figure) -> str:
    match figure["kind"]:
        case "failure":
            return f"FAILED {figure['job']}: {figure['error']}"
        case "check":
            text = check_text(figure)
        case "startup":
            text = f"{figure['seconds']:.2f} s to the end of the first step, {figure['caches']}"
        case _:
            text = f"{figure['ms']:.3f} ms, {figure['side']} {variant_of(figure)}".rstrip()
    return f"{subject_of(figure)}: {text}"


def comparisons(figures: list[Figure], kind: str, key: str) -> Iterator[Figure]:
    """Compares our figure under `key` with PyTorch's lowest, wherever both sides have one."""
    theirs = defaultdict(list)
    figures = [figure for figure in figures if figure["kind"] == kind and key in figure]
    for figure in figures:
        if figure["side"] == "pytorch":
            theirs[subject_of(figure)].append(figure)
    for ours in figures:
        if ours["side"] == "anygpu" and (peers := theirs[subject_of(ours)]):
            peers.sort(key=lambda figure: figure[key])
            yield {
                "subject": subject_of(ours),
                "anygpu": ours[key],
                "pytorch": peers[0][key],
                "ratio": ours[key] / peers[0][key],
                "ways": {variant_of(peer): peer[key] for peer in peers if variant_of(peer)},
            }


def table(title: str, rows: list[Figure], text_of: Callable[[float], str]) -> list[str]:
    lines = ["", ROW.format(title, "anygpu", "PyTorch", "ratio", "").rstrip()] if rows else []
    for row in rows:
        ways = ", ".join(f"{way} {text_of(value)}" for way, value in row["ways"].items())
        figures = text_of(row["anygpu"]), text_of(row["pytorch"]), f"{row['ratio']:.2f}"
        lines.append(ROW.format(row["subject"], *figures, ways).rstrip())
    return lines


class Results:
    """The figures so far. Any thread may add one, and the file is replaced atomically each time."""

    def __init__(self, device: str, path: Path | None) -> None:
        self._devices = {"anygpu": device}
        self._path = path
        self._figures: list[Figure] = []
        self._start = time.monotonic()
        self._lock = threading.Lock()
        self._save()

    def add(self, figure: Figure) -> None:
        with self._lock:
            if "pytorch" in figure:
                self._devices["pytorch"] = figure.pop("pytorch")
            self._figures.append(figure)
            self._save()
            print(f"[{time.monotonic() - self._start:4.0f} s] {line_of(figure)}", flush=True)

    def add_failure(self, job: str, error: str) -> None:
        self.add({"kind": "failure", "job": job, "error": error})

    def finish(self) -> bool:
        """Prints the summary, and returns whether all went well. Nothing is added after this."""
        self._lock.acquire()
        ratios = self._ratios()
        lines = ["", *(f"{side}: {device}" for side, device in self._devices.items())]
        lines += table("step, ms", ratios["step_ms"], "{:.3f}".format)
        lines += table("peak memory, MiB", ratios["peak_bytes"], lambda x: f"{x / 2**20:.0f}")
        lines += table("fp32 matmul, ms", ratios["matmul_ms"], "{:.4f}".format)
        if mean := ratios["matmul_geometric_mean"]:
            lines.append(ROW.format("geometric mean", "", "", f"{mean:.2f}", "").rstrip())
        lines += ["", *(line_of(each) for each in self._figures if each["kind"] == "startup")]
        faults = [
            line_of(figure).splitlines()[0]
            for figure in self._figures
            if figure["kind"] == "failure" or figure.get("agrees") is False
        ]
        print("\n".join(lines + faults).rstrip(), flush=True)
        return not faults

    def _ratios(self) -> dict[str, Any]:
        matmuls = list(comparisons(self._figures, "matmul", "ms"))
        mean = statistics.geometric_mean(row["ratio"] for row in matmuls) if matmuls else None
        return {
            "step_ms": list(comparisons(self._figures, "step", "ms")),
            "peak_bytes": list(comparisons(self._figures, "step", "peak_bytes")),
            "matmul_ms": matmuls,
            "matmul_geometric_mean": mean,
        }

    def _save(self) -> None:
        if self._path is None:
            return
        content = {"devices": self._devices, "ratios": self._ratios(), "figures": self._figures}
        temporary = self._path.with_name(f"{self._path.name}.partial")
        temporary.write_text(json.dumps(content, indent=1))
        temporary.replace(self._path)
