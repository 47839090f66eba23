#!/usr/bin/env python3
"""Shows how the time to compile a training step grows from 1,000 layers to 10,000."""

import argparse
import itertools
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
START = 'layer { name: "in" type: "Input" top: "0" input_param { shape { dim: [2, 8, 4, 4] } } }\n'
CONVOLUTION = 'type: "Convolution" convolution_param { num_output: 8 kernel_size: 3 pad: 1 }'
BLOCKS = {
    "residual": [CONVOLUTION, 'type: "BatchNorm"', 'type: "Scale"', 'type: "ReLU"', "sum"],
    "dense": ['type: "InnerProduct" inner_product_param { num_output: 8 }', 'type: "TanH"'],
    "element-wise": ['type: "Scale"', 'type: "TanH"'],
}


def net_text(block: list[str], layers: int) -> str:
    lines = [START]
    for top, kind in zip(range(1, layers + 1), itertools.cycle(block)):
        options = f'type: "Eltwise" bottom: "{top - len(block)}"' if kind == "sum" else kind
        weight = "loss_weight: 1" if top == layers else ""
        lines.append(
            f'layer {{ name: "{top}" bottom: "{top - 1}" top: "{top}" {options} {weight} }}\n'
        )
    return "".join(lines)


def seconds_to_first_step(program: Path, device: str, text: str) -> float:
    """Returns the best of three runs, so that the driver's compiler does not count."""
    times = []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "net").write_text(text)
        Path(folder, "solver").write_text(
            'net: "net" base_lr: 0 lr_policy: "fixed" max_iter: 1 snapshot_after_train: false'
        )
        for _ in range(3):
            start = time.perf_counter()
            command = [str(program), "train", "-solver", "solver", "--device", device]
            run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
            if run.returncode != 0:
                raise SystemExit(f"anygpu ended with {run.returncode}:\n{run.stderr}")
            times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build/release/anygpu")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    for name, block in BLOCKS.items():
        few, many = (
            seconds_to_first_step(arguments.program.resolve(), arguments.device, net_text(block, n))
            for n in (1000, 10_000)
        )
        print(f"{name:13} {few:6.2f} s {many:6.2f} s {many / few:5.1f} times", flush=True)


if __name__ == "__main__":
    main()
