"""An installed wheel, used as people do. These are the quick tests for every system."""

import contextlib
import functools
import gzip
import http.server
import importlib.util
import json
import os
import random
import re
import struct
import subprocess
import sys
import sysconfig
import threading
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
COMMAND = str(Path(sysconfig.get_path("scripts"), "anygpu"))
DATASETS = Path("/usr/share/datasets").absolute()
IS_WINDOWS = sys.platform == "win32"
TRAIN = ("train", "-solver", "solver.prototxt")

NET = """
layer { name: "data" type: "Data" top: "x" top: "label" transform_param { scale: 0.004 }
        data_param { source: "%s" batch_size: 7 backend: %s } }
layer { name: "drop" type: "Dropout" bottom: "x" top: "x" }
layer { name: "scores" type: "InnerProduct" bottom: "x" top: "scores"
        inner_product_param { num_output: 10 weight_filler { type: "xavier" } } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "scores" bottom: "label" top: "loss" }
"""

needs_fashion_mnist = pytest.mark.skipif(
    not (DATASETS / "fashion-mnist").is_dir(), reason="dataset-fashion-mnist is not installed"
)


def needs(package):
    return pytest.mark.skipif(not importlib.util.find_spec(package), reason=f"no {package}")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Every test works in a folder whose name few code pages can spell."""
    place = tmp_path / "José's 模型 (1)"
    place.mkdir()
    monkeypatch.chdir(place)
    monkeypatch.setenv("ANYGPU_DEVICE", "cpu")
    monkeypatch.setenv("ANYGPU_CACHE_DIR", str(place / "cache"))
    monkeypatch.setenv("PYTHONUTF8", "1")
    return place


def start(*words, **options):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([COMMAND, *map(str, words)], encoding="utf-8", **streams, **options)


def anygpu(*words, status=0):
    with start(*words) as process:
        output, log = process.communicate(timeout=1800)
    assert process.returncode == status, log
    return output + log


def write_run(folder, backend="LMDB", **settings):
    pixels = random.Random(0).randbytes(50 * 64)
    Path("images").write_bytes(struct.pack(">4I", 0x803, 50, 8, 8) + pixels)
    Path("labels").write_bytes(struct.pack(">2I", 0x801, 50) + bytes(range(10)) * 5)
    database = folder / "données"
    anygpu("convert_mnist_data", "images", "labels", database, "--backend", backend.lower())
    Path("net.prototxt").write_text(NET % (database.as_posix(), backend), "utf-8")
    usual = {"net": '"net.prototxt"', "base_lr": 0.01, "momentum": 0.9, "lr_policy": '"fixed"'}
    usual |= {"snapshot_prefix": f'"{folder.as_posix()}/out"', "random_seed": 1, "display": 1}
    lines = (f"{name}: {value}\n" for name, value in (usual | settings).items())
    Path("solver.prototxt").write_text("".join(lines), "utf-8")


@contextlib.contextmanager
def serving(folder):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_the_demo_downloads_its_data_and_trains(folder, monkeypatch):
    """It takes the data from the publisher, unless this machine has a copy to serve."""
    monkeypatch.setenv("XDG_DATA_DIRS", str(folder))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving(DATASETS) as mirror:
        if (DATASETS / "fashion-mnist").is_dir():
            monkeypatch.setenv("ANYGPU_DATA_MIRROR", mirror)
        log = anygpu("demo", "fashion-mnist", "--iterations", 200)
    assert float(re.findall(r"([\d.]+) ?%", log)[-1]) > 70
    assert list(folder.glob("cache/datasets/fashion-mnist/*"))


@pytest.mark.parametrize(("backend", "form"), [("LMDB", "BINARYPROTO"), ("LEVELDB", "HDF5")])
def test_a_killed_run_resumes_to_the_same_bits(folder, backend, form):
    write_run(folder, backend, max_iter=300, snapshot=3, snapshot_format=form)

    def take_weights():
        [model] = folder.glob("out_iter_300.caffemodel*")
        weights = model.read_bytes()
        if form == "HDF5":  # which notes the time, so it is compared by what it predicts
            weights = anygpu("test", "-model", "net.prototxt", "-weights", model, "--json")
            weights = weights[: weights.rindex("}")]
        for file in folder.glob("out_iter_*"):
            file.unlink()
        return weights

    anygpu(*TRAIN)
    whole = take_weights()
    for last in (20, 101, 190):
        with start(*TRAIN, "--resume") as process:
            assert any(
                int(n) >= last for x in process.stderr for n in re.findall(r"ion (\d+) \(", x)
            )
            process.kill()
            process.communicate(timeout=60)  # which ends only once the program has died too
    assert "Resuming" in anygpu(*TRAIN, "--resume")
    assert take_weights() == whole


def test_ctrl_c_stops_training_with_a_snapshot(folder):
    write_run(folder, max_iter=10**9, display=1000)
    # Windows sends Ctrl-C to a whole console, so the key is pressed in one of its own.
    press = f"""
import os, signal, subprocess, sys
process = subprocess.Popen(sys.argv[1:], stderr=subprocess.PIPE, encoding="utf-8")
signal.signal(signal.SIGINT, lambda *_: None)
next(line for line in process.stderr if "Iteration 1000" in line)
os.kill(0, signal.CTRL_C_EVENT if {IS_WINDOWS} else signal.SIGINT)
process.communicate(timeout=60)
sys.exit(process.returncode)
"""
    apart = {"creationflags": 0x08000000} if IS_WINDOWS else {"start_new_session": True}
    subprocess.run([sys.executable, "-c", press, COMMAND, *TRAIN], check=True, timeout=600, **apart)
    assert list(folder.glob("out_iter_*.solverstate"))


@needs("PIL")
def test_every_image_format_is_read(folder):
    from PIL import Image

    kinds = "png", "jpg", "tiff", "webp", "bmp"
    for kind in kinds:
        Image.new("RGB", (8, 8), (200, 100, 50)).save(f"é.{kind}", lossless=True)
    Path("list").write_text("".join(f"é.{kind} 0\n" for kind in kinds), "utf-8")
    anygpu("convert_imageset", f"{folder}{os.sep}", "list", "db")
    means = re.findall(r"channel \[\d\]: ([\d.]+)", anygpu("compute_image_mean", "db", "mean"))
    np.testing.assert_allclose(np.array(means, float), [50, 100, 200], atol=1)


def test_no_blob_is_lost_to_the_rules_for_file_names(folder):
    names = "p:0", "nul", "aux/x", "P", "p"
    layers = (f'layer {{ name: "{x}" type: "TanH" bottom: "x" top: "{x}" }}' for x in names)
    Path("net").write_text('input: "x" input_shape { dim: 1 dim: 2 }' + "".join(layers))
    np.save("x", np.ones((1, 2), np.float32))
    predict = "predict", "-model", "net", "--input", "x.npy", "--output", "out"
    anygpu(*predict, "--blobs", ",".join(names[:4]))
    assert [np.load(file).shape for file in folder.glob("out/**/*.npy")] == [(1, 2)] * 4
    if sys.platform != "linux":
        assert "would both be saved" in anygpu(*predict, status=1)


def test_an_error_names_its_file(folder):
    assert str(folder / "née.prototxt") in anygpu(
        "train", "-solver", folder / "née.prototxt", status=1
    )


def test_the_doctor_finds_the_cpu():
    with start("doctor", "--json") as process:
        report = json.loads(process.communicate(timeout=1800)[0])
    cpu = report["devices"][-1]
    assert (cpu["id"], cpu["problem"]) == ("cpu", None)
    assert cpu["version"].startswith("avx") == np._core._multiarray_umath.__cpu_features__["AVX2"]


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS has no Vulkan")
def test_vulkan_is_built_in():
    with start("doctor", "--json") as process:
        report = json.loads(process.communicate(timeout=1800)[0])
    assert "this build" not in " ".join(report["vulkan_problems"])


def test_run_reaches_child_processes():
    Path("parent.py").write_text("""
import multiprocessing, subprocess, sys

def total(count):
    import pygpu
    return float(pygpu.array([1.0] * count, "float32").__array__().sum())

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.map(total, [2, 3]), flush=True)
    sys.exit(subprocess.call([sys.executable, "-c", "import pygpu; exit(3)"]))
""")
    assert "[2.0, 3.0]" in anygpu("run", "parent.py", status=3)


def test_arrays_train():
    output = anygpu("run", ROOT / "examples/arrays/spirals.py")
    assert float(re.findall(r"accuracy ([\d.]+)", output)[-1]) > 0.95


@needs("google")
def test_python_writes_events(folder):
    code = "import anygpu._events as e; e.EventFile('été').write_summary(e.summary('x', {}), 1)"
    anygpu("run", "-c", code)
    [events] = folder.glob("été/events.*")
    assert events.stat().st_size > 0


@needs("keras")
@needs_fashion_mnist
def test_the_keras_example_trains(folder, monkeypatch):
    """A part of Fashion-MNIST stands in for MNIST, so that nothing is downloaded."""

    def read(name, header, shape):
        data = gzip.decompress((DATASETS / f"fashion-mnist/t10k-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(data[header:], np.uint8).reshape(shape)[:1000]

    np.savez("data", x=read("images-idx3", 16, (-1, 28, 28)), y=read("labels-idx1", 8, -1))
    monkeypatch.setenv("KERAS_HOME", str(folder))
    code = """
import keras, numpy, runpy, sys
keras.datasets.mnist.load_data = lambda: [tuple(numpy.load("data.npz").values())] * 2
runpy.run_path(sys.argv[1], run_name="__main__")
"""
    Path("start.py").write_text(code)
    output = anygpu("run", "start.py", ROOT / "examples/keras/mnist_convnet.py")
    assert float(re.findall(r"accuracy:? ([\d.]+)", output)[-1]) > 0.6


@needs("torchvision")
@needs_fashion_mnist
def test_the_pytorch_example_trains(folder):
    raw = folder / "FashionMNIST/raw"
    raw.mkdir(parents=True)
    for file in DATASETS.glob("fashion-mnist/*.gz"):
        (raw / file.stem).write_bytes(gzip.decompress(file.read_bytes()))
    output = anygpu("run", ROOT / "examples/pytorch/classifier.py", "--data", folder, "--steps", 60)
    assert float(re.findall(r"accuracy:? ([\d.]+)", output)[-1]) > 0.75
