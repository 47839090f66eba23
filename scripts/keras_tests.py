"""Runs Keras's own tests, and compares our results with another backend's.

Use an environment with Keras 3.15.1, whose wheel holds the tests, and with pytest, pytest-timeout,
TensorFlow, JAX, PyTorch, grain, SciPy and pandas, which they import:

    keras_tests.py run torch.json --backend torch
    keras_tests.py run ours.json [--sample 500] [PATH...]
    keras_tests.py compare ours.json torch.json

The wheel lacks the files that some tests load. --source names a checkout of Keras that has them.
"""

import argparse
import importlib.util
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

FOLDERS = ["layers", "ops", "optimizers", "losses", "metrics", "models", "saving", "trainers"]
REFUSAL = 'raise ImportError(f"Invalid backend: {backend.backend()}")'
DEVICES = "CPU_DEVICES = {"
OUR_TRAINER = "from anygpu.keras.backend.trainer import Trainer"

outcomes: dict[str, str] = {}


# run() copies this file as the tests' conftest.py, so pytest calls the following functions.
def skip_if_backend(backend: str, reason: str) -> Any:
    is_chosen = backend == os.environ.get("KERAS_BACKEND")
    return importlib.import_module("pytest").mark.skipif(is_chosen, reason=reason)


def pytest_configure() -> None:
    if importlib.util.find_spec("torch"):
        importlib.import_module("torch")  # it can crash if TensorFlow is loaded first
    if "KERAS_BACKEND" not in os.environ:
        importlib.import_module("anygpu.keras")


def pytest_collection_modifyitems(items: list[Any]) -> None:
    if count := int(os.environ["SAMPLE"]):
        items[:] = random.Random(0).sample(items, count)


def pytest_runtest_logreport(report: Any) -> None:
    if report.failed:
        crash = getattr(report.longrepr, "reprcrash", None)
        cause = (
            f"{crash.message} at {Path(crash.path).name}:{crash.lineno}"
            if crash
            else report.longreprtext
        )
        outcomes[report.nodeid] = "failed: " + " ".join(cause.split())
    elif report.skipped:
        outcomes[report.nodeid] = "skipped: " + report.longreprtext.rpartition("Skipped: ")[2]
    elif getattr(report, "when", "") == "call":
        outcomes.setdefault(report.nodeid, "passed")


pytest_collectreport = pytest_runtest_logreport


def pytest_sessionfinish() -> None:
    Path(os.environ["RESULTS"]).write_text(json.dumps(outcomes, indent=0))


def _copy_test_data(checkout: Path, package: Path) -> None:
    folders = list((checkout / "keras").glob("src/**/test_data"))
    if not folders:
        sys.exit(f"error: {checkout} has no test data. Give a checkout of Keras's tag v3.15.1")
    for folder in folders:
        shutil.copytree(folder, package / folder.relative_to(checkout / "keras"))


def run(arguments: argparse.Namespace) -> None:
    spec = importlib.util.find_spec("keras")
    if spec is None or spec.origin is None:
        sys.exit("error: Keras is not installed")
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(shutil.copytree(Path(spec.origin).parent, Path(scratch, "keras")))
        if arguments.source:
            _copy_test_data(arguments.source, copy)
        trainer_tests = copy / "src/trainers/trainer_test.py"
        text = trainer_tests.read_text().replace(REFUSAL, OUR_TRAINER)
        trainer_tests.write_text(text.replace(DEVICES, f'{DEVICES}"anygpu": "cpu",'))
        shutil.copy(__file__, Path(scratch, "conftest.py"))
        environment = {key: value for key, value in os.environ.items() if key != "KERAS_BACKEND"}
        environment |= {
            "RESULTS": str(arguments.results.resolve()),
            "SAMPLE": str(arguments.sample),
            "KERAS_HOME": scratch,
        }
        environment |= {"KERAS_BACKEND": arguments.backend} if arguments.backend else {}
        flags = [
            "-q",
            "--tb=line",
            "--timeout=120",
            "--continue-on-collection-errors",
            "--disable-warnings",
            "-k",
            arguments.k,
        ]
        paths = [f"keras/src/{path}" for path in arguments.paths or FOLDERS]
        command = [sys.executable, "-m", "pytest", *flags, *paths]
        subprocess.run(command, cwd=scratch, env=environment, check=False)


def compare(arguments: argparse.Namespace) -> None:
    ours, theirs = (json.loads(path.read_text()) for path in (arguments.ours, arguments.theirs))
    expected = [
        name
        for name, outcome in theirs.items()
        if outcome == "passed" and (name in ours or not arguments.sampled)
    ]
    missed = [name for name in expected if ours.get(name) != "passed"]
    for name in missed:
        print(f"{name}: {ours.get(name, 'not collected')[:300]}")
    passed = len(expected) - len(missed)
    print(f"{passed} of {len(expected)} pass: {passed / len(expected):.2%}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    runner = commands.add_parser("run")
    runner.add_argument("results", type=Path)
    runner.add_argument("paths", nargs="*", help="within keras/src")
    runner.add_argument("--backend", help="a backend other than anygpu")
    runner.add_argument(
        "--sample", type=int, default=0, help="run only this many, chosen by a fixed seed"
    )
    runner.add_argument("--source", type=Path, help="a checkout of Keras, for the tests' data")
    runner.add_argument("-k", default="", help="as for pytest")
    runner.set_defaults(action=run)
    comparer = commands.add_parser("compare")
    comparer.add_argument("ours", type=Path)
    comparer.add_argument("theirs", type=Path)
    comparer.add_argument("--sampled", action="store_true", help="count only the tests that we ran")
    comparer.set_defaults(action=compare)
    arguments = parser.parse_args()
    arguments.action(arguments)


if __name__ == "__main__":
    main()
