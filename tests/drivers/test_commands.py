"""What a user of the program sees when a driver fails, or when a net makes a NaN."""

import itertools

from harness import NET, PROGRAM, ModelTest

VENDORS = PROGRAM.parent / "tests/drivers/vendors"


class OnTheFakeDriver(ModelTest):
    def use_driver(self, words):
        self.environment |= {
            "OCL_ICD_VENDORS": str(VENDORS),
            "FAKE_OPENCL": words,
            "ANYGPU_DEVICE": "Fake GPU",
            "ANYGPU_CACHE_DIR": str(self.folder / "cache"),
        }

    def test_fault_11_training_goes_on_with_one_warning(self):
        self.use_driver("refuse=branch")
        log = self.train().stderr
        self.assertIn("Fake GPU", log.splitlines()[0])
        self.assertEqual(log.count("warning: using simpler and slower kernels"), 1)
        self.assertIn("Test net output #0: accuracy = 1", log)

    def test_fault_18_a_failed_save_keeps_the_old_snapshot(self):
        self.write_solver(max_iter=2, display=0, test_initialization="false")
        self.use_driver("")
        self.train()
        before = {name: (self.folder / name).read_bytes() for name in self.files("out*")}
        self.assertEqual(len(before), 2)
        # The loss and the weights are looked at before a save, so its own reads come later.
        train = ["train", "-solver", "solver.prototxt"]
        for good_reads in itertools.count(1):
            self.use_driver(f"good_reads={good_reads}")
            log = self.assert_fails(1, "out of memory", *train).stderr
            after = {name: (self.folder / name).read_bytes() for name in self.files("*out*")}
            self.assertEqual(after, before)
            if "Snapshotting" in log:
                break

    def test_fault_19_a_lost_device_ends_training_with_advice(self):
        self.use_driver("good_launches=60")
        self.assert_fails(1, "Fake GPU stopped working", "train", "-solver", "solver.prototxt")

    def test_helpers_compile_for_the_program(self):
        self.use_driver("")
        # With few kernels, or PoCL's cache warm, the program may be done before its helper is.
        heads = "".join(
            f'layer {{ name: "h{n}" type: "InnerProduct" bottom: "data" top: "h{n}"'
            f" inner_product_param {{ num_output: {n} }} }}"
            f'layer {{ name: "l{n}" type: "SoftmaxWithLoss" top: "l{n}"'
            f' bottom: "h{n}" bottom: "label" }}'
            for n in range(11, 19)
        )
        self.write("net.prototxt", (self.folder / "net.prototxt").read_text() + heads)
        self.environment["POCL_CACHE_DIR"] = str(self.folder / "pocl")
        self.environment |= {"ANYGPU_BUILD_PROCESSES": "2", "ANYGPU_DEBUG": "start"}
        log = self.train().stderr
        self.assertRegex(log, r"(?s)loaded \d+ cached programs.* got \d+ kernels from 2 processes")
        self.assertNotRegex(log, r"compiled [2-9] kernels")
        self.assertIn("Test net output #0: accuracy = 1", log)
        self.assertEqual(self.files("cache/jobs/*"), [])

    def test_what_helpers_leave_undone_is_compiled_by_the_program(self):
        self.use_driver("refuse_binaries")
        self.environment |= {"ANYGPU_BUILD_PROCESSES": "2"}
        self.assertIn("Test net output #0: accuracy = 1", self.train().stderr)

    def test_the_largest_batch_suits_the_memory_and_the_cap_on_a_buffer(self):
        journal = self.folder / "journal"
        time = ["time", "-model", "net.prototxt", "-iterations", 1]
        for limits, problem in [("memory=16", "has 16 MiB"), ("max_buffer=1", "one buffer")]:
            with self.subTest(limits):
                self.use_driver(f"{limits},journal={journal}")
                self.environment["ANYGPU_CACHE_DIR"] += limits
                self.write_net(batch=10**6)
                largest = self.refused_with_batch(problem, *time)
                journal.write_text("")
                self.write_net(batch=largest + 1)
                self.assertEqual(self.refused_with_batch(problem, *time), largest)
                self.assertNotIn("compile", journal.read_text())
                self.write_net(batch=largest)
                self.run_program(*time)
                self.assertIn("compile", journal.read_text())

    def test_debugging_names_the_layer_that_made_a_nan(self):
        self.environment |= {"ANYGPU_DEBUG": "nan", "ANYGPU_DEVICE": "cpu"}
        self.write("net.prototxt", NET.replace("scale: 0.004", "scale: 1e37"))
        result = self.assert_fails(1, "the first NaN", "train", "-solver", "solver.prototxt")
        self.assertRegex(result.stderr, r'matmul \S+ \S+ of layer "scores"')
