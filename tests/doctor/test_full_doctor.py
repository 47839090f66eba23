"""`anygpu doctor --full`. The tests on the fake driver take minutes, so they have a class apart."""

import json
import socket

from machines import RX_580, MachineTest


class FullDoctorTest(MachineTest):
    def trials(self, *words, status=0):
        self.run_program("doctor", "--full", *words, status=status)
        report = json.loads((self.folder / "anygpu-report.json").read_text())
        self.assertEqual(report["ok"], status == 0)
        [trials] = [each["trials"] for each in report["devices"] if "trials" in each]
        return {each["name"]: each for each in trials}


class OnCpu(FullDoctorTest):
    def test_the_file_has_the_trials_and_nothing_about_the_user(self):
        home, host = self.folder / "Zoe Q", socket.gethostname()
        self.environment.update(HOME=str(home), USER="zq", LOGNAME="zoequinn")
        self.environment["GPU_PATHS"] = f"{home}/lib:/data/ZoeQuinn2/zq_env:{host}:quizqueen"
        self.write("root/etc/OpenCL/vendors/mine.icd", f"{home}/libmine.so")
        trials = self.trials()
        self.assertGreater(trials["a matrix product in fp32"]["value"], 0)
        self.assertGreater(trials["a residual block in bf16"]["value"], 0)
        text = (self.folder / "anygpu-report.json").read_text()
        self.assertNotIn("Zoe", text)
        paths = json.loads(text)["variables"]["GPU_PATHS"]
        self.assertEqual(paths, "~/lib:/data/<user>2/<user>_env:<host>:quizqueen")

    def test_wrong_flags_are_refused_at_once(self):
        self.assert_fails(2, "--full", "doctor", "--device", "cpu")
        self.assert_fails(1, "--output", "doctor", "--full", "--output", "missing/report.json")
        self.assert_fails(1, 'no device "gpu:7"', "doctor", "--full", "--device", "gpu:7")


class OnFakeDriver(FullDoctorTest):
    def test_a_driver_that_skips_one_kind_of_kernel_fails_just_those_trials(self):
        self.add_card(RX_580)
        self.add_driver("liba.so", "rx580,skip=attention")
        self.environment["ANYGPU_NO_FORK"] = "1"
        trials = self.trials(status=1)
        failed = [name for name, each in trials.items() if each["problem"]]
        self.assertEqual(failed, [f"a transformer block in {x}" for x in ("fp32", "fp16", "bf16")])
        self.assertIn("is right", trials[failed[0]]["problem"])
        self.assertTrue(any("with the tile" in name for name in trials))
