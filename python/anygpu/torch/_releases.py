"""The releases of PyTorch that the device has been tested with."""

import re
import warnings

OLDEST, NEWEST = (2, 11), (2, 16)


def check_release(version: str) -> None:
    """The hooks that a device in Python needs are private, and may change in any release."""
    release = tuple(map(int, re.findall(r"\d+", version)[:2]))
    tested = "{}.{} to {}.{}".format(*OLDEST, *NEWEST)
    if release < OLDEST:
        raise ImportError(
            f"anygpu needs PyTorch {tested}, not {version}. To get one: pip install 'anygpu[torch]'"
        )
    if release > NEWEST:
        warnings.warn(
            f"anygpu was tested with PyTorch {tested}, not {version}. If something fails, upgrade "
            "anygpu, or pip install 'anygpu[torch]' for a tested PyTorch",
            stacklevel=2,
        )
