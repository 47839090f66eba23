"""The benchmark's nets, its check and its report."""

import contextlib
import importlib.util
import io
import json
import os
import tempfile
import unittest
from pathlib import Path

from caffemodel import read_weights
from cases import BenchmarkError
from net_builder import BatchNorm
from nets import make_net
from our_side import Anygpu
from prototxt import input_layer, prototxt
from results import Results
from schedule import Request, Schedule

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("ANYGPU_PROGRAM", ROOT / "build/release/anygpu")).resolve().parent


class BenchmarkTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.anygpu = Anygpu(BUILD, "cpu", self.folder)


class Nets(BenchmarkTest):
    def test_they_train_and_have_as_many_parameters_as_torchvisions(self):
        counts = {"resnet18": 11_689_512, "mobilenet_v2": 3_504_872, "googlenet": 6_624_904}
        for name, count in counts.items():
            with self.subTest(name):
                net, model = make_net(name), self.folder / "net.prototxt"
                model.write_text(prototxt(net, input_layer(net, 1)))
                self.anygpu.first_step(model, "fp32", f'base_lr: 1 snapshot_prefix: "{model}"')
                weights = read_weights(Path(f"{model}_iter_1.caffemodel"))
                for layer in net.layers:
                    if isinstance(layer.operation, BatchNorm):
                        del weights[layer.name]  # statistics
                learned_bytes = sum(len(blob) for blobs in weights.values() for blob in blobs)
                self.assertEqual(learned_bytes, 4 * count)


@unittest.skipUnless(importlib.util.find_spec("torch"), "PyTorch is not installed")
class Agreement(BenchmarkTest):
    def agrees(self, old, new):
        """Whether the check passes when anygpu's net has `new` in place of the last `old`."""
        import torch
        from agreement import Problem, verdict

        problem = Problem("cifar_quick", 4, self.folder)
        before, found, after = problem.model.read_text().rpartition(old)
        self.assertTrue(found)
        problem.model.write_text(before + new + after)
        theirs, exact = (problem.solve_in_pytorch(torch.device("cpu"), p) for p in ("fp32", "fp64"))
        ours = problem.solve_in_anygpu(self.anygpu, "fp32")
        return verdict("fp32", ours, theirs, exact)["agrees"]

    def test_the_same_net_agrees(self):
        self.assertTrue(self.agrees("pool: AVE", "pool: AVE"))

    def test_another_layer_disagrees(self):
        self.assertFalse(self.agrees("pool: AVE", "pool: MAX"))

    def test_one_gradient_that_is_off_by_a_twentieth_disagrees(self):
        self.assertFalse(self.agrees('top: "conv2"', 'top: "conv2" param { lr_mult: 1.05 }'))


class Crowding(BenchmarkTest):
    def test_a_job_without_memory_gets_one_more_try(self):
        tries: list[None] = []

        def work():
            tries.append(None)
            raise BenchmarkError("CUDA out of memory")

        path = self.folder / "results.json"
        schedule = Schedule(Request([], {}, None, None), self.anygpu, None, Results("cpu", path))
        schedule.job("large", work)()
        self.assertNotIn("large", path.read_text())
        with contextlib.redirect_stdout(io.StringIO()):
            schedule.run()
        self.assertEqual(len(tries), 2)
        self.assertIn("large", path.read_text())


class Report(BenchmarkTest):
    def test_the_peer_is_the_fastest_and_a_failure_loses_no_figure(self):
        path = self.folder / "results.json"
        step = {"kind": "step", "net": "resnet18", "batch": 8, "precision": "fp32"}
        with contextlib.redirect_stdout(io.StringIO()) as output:
            results = Results("a card", path)
            for mode, ms in (("eager", 8), ("graph", 4), ("compiled", 5)):
                results.add(step | {"side": "pytorch", "mode": mode, "ms": ms})
            results.add(step | {"side": "pytorch", "mode": "eager", "batch": 1, "ms": 1})
            results.add_failure("a job", "no memory")
            results.add(step | {"side": "anygpu", "ms": 3})
            ratios = json.loads(path.read_text())["ratios"]["step_ms"]
            self.assertFalse(results.finish())
        self.assertEqual([row["ratio"] for row in ratios], [0.75])
        self.assertRegex(output.getvalue(), r"resnet18 8 fp32 +3.000 +4.000 +0.75")
