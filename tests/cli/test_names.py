"""Control characters and stray bytes in names are shown as escapes, wherever a name goes."""

import os

from harness import NET, ModelTest

RAW = b"\xc3\xa9\033[2J\x7f\xc2\x9b\xe9\nforged"
QUOTED = '"' + "".join(f"\\{byte:03o}" for byte in RAW) + '"'
SHOWN = r"é\x1b[2J\x7f\xc2\x9b\xe9\nforged"
IN_JSON = "é\033[2J\x7f\x9b\\xe9\nforged"
DEPLOY = f"""
layer {{ name: "x" type: "Input" top: "x" input_param {{ shape {{ dim: [1, 1, 1, 2] }} }} }}
layer {{ name: {QUOTED} type: "TanH" bottom: "x" top: {QUOTED} }}
"""


class Names(ModelTest):
    def setUp(self):
        super().setUp()
        self.environment["ANYGPU_DEVICE"] = "cpu"
        self.write("deploy", DEPLOY)
        self.write("x.pgm", b"P5 2 1 255 \x09\x02")

    def assert_escaped(self, text):
        self.assertIn(SHOWN, text)
        self.assertNotRegex(text, "[\033\x7f\x9b]|\n *forged")

    def assert_prints_escaped(self, *words, status=0):
        result = self.run_program(*words, status=status)
        self.assert_escaped(result.stdout + result.stderr)

    def test_the_log_and_tensorboard(self):
        net = NET.replace('"tiny"', QUOTED).replace('"loss"', QUOTED).replace('"scores"', '"\\351"')
        self.write("net.prototxt", net)
        self.environment["ANYGPU_DEBUG"] = "graph,plan,kernels"
        self.assert_escaped(self.train("-log_dir", "logs", "--logdir", "runs").stderr)
        self.assert_escaped((self.folder / "logs/anygpu.INFO").read_text())
        events = next(self.folder.glob("runs/*")).read_bytes()
        self.assertIn(b"test/" + SHOWN.encode(), events)
        self.assertIn(rb"weights/\xe9/0", events)
        self.assertNotIn(RAW, events)
        # Caffe finds a layer's weights by its true name.
        self.assertIn(RAW, (self.folder / "out_iter_40.caffemodel").read_bytes())

    def test_tables_and_json(self):
        self.assert_prints_escaped("inspect", "-model", "deploy")
        self.assert_prints_escaped("time", "-model", "deploy", "-iterations", 1, "--kernels")
        text = self.run_program("inspect", "-model", "deploy", "--json").stdout
        self.assertNotRegex(text, "[\033\x7f\x9b]")
        net = self.run_json("inspect", "-model", "deploy")
        self.assertEqual(net["layers"][1]["name"], IN_JSON)
        self.assertIn(IN_JSON, net["blobs"])

    def test_predictions_and_their_files(self):
        image = self.write(os.fsdecode(RAW), b"P5 2 1 255 \x09\x02")
        self.write("labels", b"caf\xe9\n\033[2J\n")
        words = ("-model", "deploy", "--input", image, "--labels", "labels", "--output", "out")
        text = self.run_program("predict", *words).stdout
        self.assert_escaped(text)
        self.assertIn(r"caf\xe9", text)
        self.assertEqual(self.files("out/*"), [SHOWN + ".npy"])

    def test_errors(self):
        name = os.fsdecode(RAW)
        self.write("lost", DEPLOY.replace('bottom: "x"', f"bottom: {QUOTED}"))
        self.write("unknown", DEPLOY.replace('"TanH"', QUOTED))
        self.assert_prints_escaped("inspect", "-model", name, status=1)
        self.write(name, "nonsense")
        for status, words in [
            (1, ["inspect", "-model", "lost"]),
            (1, ["inspect", "-model", "unknown"]),
            (1, ["inspect", "-model", name]),
            (1, ["predict", "-model", "deploy", "--input", name]),
            (1, ["convert_mnist_data", name, name, "new"]),
            (1, ["convert_imageset", "", name, "new/" + name]),
            (1, ["compute_image_mean", name]),
            (1, ["device_query", "--device", name]),
            (2, ["inspect", "--" + name]),
        ]:
            with self.subTest(ascii(words)):
                self.assert_prints_escaped(*words, status=status)
