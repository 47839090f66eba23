"""The command `anygpu`. It runs scripts itself, and hands every other command to the program."""

import importlib
import os
import runpy
import sys
import types
from pathlib import Path
from typing import NoReturn

from anygpu import _program

USAGE = """\
Usage: anygpu run [FLAG...] (SCRIPT.py | -c CODE | -m MODULE) [ARGUMENT...]
Runs Python code as `python` would, with PyTorch, Keras, TensorFlow 1, Theano, Caffe and pygpu on
anygpu.
  --device DEVICE       auto (default), cpu, gpu, gpu:N or part of a name
  --precision WORD      How products multiply: fp32 (default), tf32, fp16 or bf16
  --memory-limit SIZE   For arrays, as in 3G or 768MiB
  --trace FILE          Write the times of each new plan's launches for Perfetto
  --tuning WORD         on (default), off, or measure to tune each new product
  --tensorflow VERSION  1 (default) is anygpu's; 2 is the real one, for a Keras model's input"""

# Each sets the variable ANYGPU_ and its name, which child processes see too.
FLAGS = "device", "precision", "memory-limit", "trace", "tuning", "tensorflow"


def _refuse(reason: str) -> NoReturn:
    print(f"error: {reason}\n{USAGE}", file=sys.stderr)
    sys.exit(2)


def _take_flags(words: list[str]) -> list[str]:
    while words and words[0].startswith("-"):
        flag, equals, value = words[0].partition("=")
        name = flag[1:].removeprefix("-").replace("_", "-")
        if name not in FLAGS:
            break
        if not equals and len(words) < 2:
            _refuse(f"{flag} needs a value")
        value, words = (value, words[1:]) if equals else (words[1], words[2:])
        variable = "ANYGPU_" + name.upper().replace("-", "_")
        os.environ[variable] = str(Path(value).absolute()) if name == "trace" else value
    return words


def run(words: list[str]) -> None:
    words = _take_flags(words)
    if words[:1] in (["-h"], ["-help"], ["--help"]):
        print(USAGE)
        return
    if words in ([], ["-c"], ["-m"]):
        _refuse("there is nothing to run")
    try:
        importlib.import_module("anygpu.compat")
    except ValueError as error:
        _refuse(str(error))
    folders = str(Path(__file__).with_name("_startup")), os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    first, *rest = words
    if first == "-c":
        sys.argv, sys.path[0] = ["-c", *rest[1:]], ""
        module = sys.modules["__main__"] = types.ModuleType("__main__")
        exec(compile(rest[0], "<string>", "exec"), vars(module))
    elif first == "-m":
        sys.argv, sys.path[0] = rest, str(Path.cwd())
        runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
    elif Path(first).exists():
        sys.argv, sys.path[0] = words, str(Path(first).resolve().parent)
        runpy.run_path(first, run_name="__main__")
    else:
        _refuse(f'there is no {"flag" if first.startswith("-") else "file"} "{first}"')


def main() -> None:
    if sys.argv[1:2] == ["run"]:
        run(sys.argv[2:])
        return
    # The program takes a link's name as its command.
    name = "anygpu" if sys.argv[0].endswith(".py") else sys.argv[0]
    _program.become([name, *sys.argv[1:]])


if __name__ == "__main__":
    main()
