"""What the benchmark measures."""

from dataclasses import dataclass

PRECISIONS = ("fp32", "tf32", "bf16", "fp16")
MODES = ("eager", "graph", "compiled")
LAYOUTS = ("NCHW", "channels-last")

# The SGD settings of `anygpu time`.
MOMENTUM = 0.9
WEIGHT_DECAY = 5e-4

# A step's time is the median over five blocks of about this length, on both sides.
BLOCK_SECONDS = 0.06

MATMUL_SHAPES = (  # batch x rows x columns x depth
    # Square
    "1x1024x1024x1024",
    "1x2048x2048x2048",
    "1x4096x4096x4096",
    # Thin
    "1x64x4096x4096",
    "1x32768x64x1024",
    "1x4096x4096x64",
    "1x256x256x32768",
    # Batched
    "64x512x512x64",
    "256x128x128x128",
    "16x1024x1024x256",
    # Odd
    "1x1000x1000x1000",
    "1x2047x3001x1023",
)


@dataclass(frozen=True)
class Case:
    net: str
    batch: int
    precision: str

    def __str__(self) -> str:
        return f"{self.net} {self.batch} {self.precision}"


class BenchmarkError(Exception):
    """A measurement failed, or would not be a fair comparison."""
