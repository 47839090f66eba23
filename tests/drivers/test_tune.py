"""`anygpu tune`, and what the first use of a GPU measures."""

import re

from harness import ProgramTest
from test_commands import VENDORS

NET = """input: "x" input_shape { dim: 20 dim: 24 }
layer {
  name: "first" type: "InnerProduct" bottom: "x" top: "y"
  inner_product_param { num_output: 8 bias_term: false }
}
"""
SECOND_LAYER = """layer {
  name: "second" type: "InnerProduct" bottom: "y" top: "z"
  inner_product_param { num_output: 4 bias_term: false }
}
"""
FIRST_USE = "Choosing kernels for this GPU"


class TuningTest(ProgramTest):
    def use_driver(self, words):
        self.write("net.prototxt", NET)
        self.environment |= {
            "OCL_ICD_VENDORS": str(VENDORS),
            # Small groups leave few tiles to compile.
            "FAKE_OPENCL": f"group=64,{words}",
            "ANYGPU_DEVICE": "Fake GPU",
            "ANYGPU_CACHE_DIR": str(self.folder / "cache"),
            "ANYGPU_PROBE_SECONDS": "300",
            "ANYGPU_TUNING": "on",
        }

    def run_net(self):
        return self.run_program("time", "-model", "net.prototxt", "-iterations", "1").stderr

    def damage_choices(self):
        for entry in (self.folder / "cache/tuning").iterdir():
            entry.write_bytes(entry.read_bytes()[:-2])


class Tune(TuningTest):
    """With one compute unit, the first use measures nothing."""

    def tune(self, *words):
        return self.run_program("tune", "-model", "net.prototxt", *words).stderr

    def uses_local_memory(self):
        self.environment["ANYGPU_DEBUG"] = "kernels"
        log = self.run_net()
        del self.environment["ANYGPU_DEBUG"]
        return "barrier" in log

    def test_later_runs_use_the_winner_while_it_is_whole(self):
        self.use_driver("units=1,slow=barrier")
        log = self.tune()
        self.assertRegex(log, r"\[1/1\] first \(20 x 8 x 24 fp32\): .* now .*/registers")
        self.assertRegex(log, r"\(\d+\.\d% less\)")
        self.use_driver("units=1")
        self.assertFalse(self.uses_local_memory())
        self.environment["ANYGPU_TUNING"] = "off"
        self.assertTrue(self.uses_local_memory())
        self.environment["ANYGPU_TUNING"] = "on"
        self.damage_choices()
        self.assertTrue(self.uses_local_memory())

    def test_a_killed_run_is_continued(self):
        self.use_driver("units=1,slow=barrier")
        self.write("net.prototxt", NET + SECOND_LAYER)
        process = self.start("tune", "-model", "net.prototxt")
        self.assertTrue(any(line.startswith("[1/2] first") for line in process.stderr))
        process.kill()
        process.wait()
        self.environment["FAKE_OPENCL"] = "group=64,units=1"
        self.assertEqual(re.findall(r"\[\d/\d\] \w+", self.tune()), ["[1/1] second"])
        self.assertIn("of which 2 are tuned already", self.tune())

    def test_a_wrong_variant_is_reported_and_not_kept(self):
        self.use_driver("units=1,vendor=ARM,skip=left_tile")
        log = self.tune()
        self.assertRegex(log, r"skipped \S+: it gives nan where the default gives")
        self.assertFalse(self.uses_local_memory())

    def test_a_lost_device_fails_the_run(self):
        self.use_driver("units=1")
        self.run_net()
        self.use_driver("units=1,good_launches=0")
        result = self.assert_fails(1, "could not be measured", "tune", "-model", "net.prototxt")
        self.assertIn("stopped working", result.stderr)

    def test_it_needs_a_cache(self):
        self.use_driver("units=1")
        self.environment["ANYGPU_CACHE_DIR"] = "/dev/null"
        self.assert_fails(1, "ANYGPU_CACHE_DIR", "tune", "-model", "net.prototxt")

    def test_the_cpu_device_has_nothing_to_tune(self):
        self.write("net.prototxt", NET)
        self.assertIn("nothing to tune", self.tune("--device", "cpu"))


class FirstUse(TuningTest):
    def test_it_measures_once_and_again_after_damage(self):
        self.use_driver("units=2")
        log = self.run_net()
        self.assertIn(FIRST_USE, log)
        self.assertNotIn("warning", log)
        self.assertNotIn(FIRST_USE, self.run_net())
        self.damage_choices()
        self.assertIn(FIRST_USE, self.run_net())

    def test_a_failure_keeps_the_defaults_for_good(self):
        self.use_driver("units=2,watchdog=20")
        self.assertIn("warning: keeping the default kernels", self.run_net())
        self.assertNotIn(FIRST_USE, self.run_net())

    def test_without_a_cache_it_measures_nothing(self):
        self.use_driver("units=2")
        self.environment["ANYGPU_CACHE_DIR"] = "/dev/null"
        self.assertNotIn(FIRST_USE, self.run_net())

    def test_the_switch_refuses_other_words(self):
        self.use_driver("units=2")
        self.environment["ANYGPU_TUNING"] = "off"
        self.assertNotIn(FIRST_USE, self.run_net())
        self.environment["ANYGPU_TUNING"] = "0"
        self.assert_fails(2, "on, off or measure", "time", "-model", "net.prototxt")
