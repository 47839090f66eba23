import os
import re
from pathlib import Path

import anygpu as ag
import pytest
from drawing import run_python

ROOT = Path(__file__).resolve().parents[2]
SCRIPT = """
import sys, pygpu.gpuarray, anygpu.pygpu
from pygpu.elemwise import GpuElemwise
is_ours = pygpu.gpuarray is anygpu.pygpu.gpuarray
print(__name__, sys.argv[1:], is_ours, pygpu.zeros(1).context.unique_id)
sys.exit(3)
"""


@pytest.mark.parametrize("words", [["script.py"], ["-m", "script"], ["-c", SCRIPT]])
def test_run_resolves_pygpu(tmp_path, words):
    (tmp_path / "script.py").write_text(SCRIPT)
    output = run_python("-m", "anygpu", "run", "--device=cpu", *words, "-x", status=3, cwd=tmp_path)
    assert output == "__main__ ['-x'] True cpu\n"


def test_wrong_calls():
    assert 'no file "absent.py"' in run_python("-m", "anygpu", "run", "absent.py", status=2)
    assert "No module named 'pygpu'" in run_python("-c", "import anygpu, pygpu", status=1)


def test_other_commands_go_to_the_program():
    assert '"cpu"' in run_python("-m", "anygpu", "device_query", "--json")


@pytest.mark.opencl
@pytest.mark.parametrize("platform", ["rusticl", "Apple"])
def test_rusticl_names_its_variable_for_float64(platform):
    vendors = Path(ag._core.__file__).resolve().parents[2] / "tests/drivers/vendors"
    fake = {"OCL_ICD_VENDORS": str(vendors), "FAKE_OPENCL": f"platform={platform},fp64=0"}
    code = "import anygpu as ag; ag.ones(3, dtype=ag.float64, device='gpu')"
    error = run_python("-c", code, status=1, env=os.environ | fake | {"OCL_ICD_FILENAMES": ""})
    assert "has no float64" in error
    assert ("RUSTICL_FEATURES=fp64" in error) == (platform == "rusticl")


def test_the_example_trains():
    output = run_python(ROOT / "examples/arrays/spirals.py")
    assert float(re.findall(r"accuracy ([\d.]+)", output)[-1]) > 0.95


@pytest.mark.opencl
def test_the_manuals_code_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/arrays.md").read_text(), re.DOTALL)
    assert len(blocks) > 3
    run_python("-c", "\n".join(blocks))
