"""The demo command: finding, downloading and checking data, and learning from it."""

import functools
import gzip
import http.server
import re
import shutil
import signal
import threading

from harness import FASHION_MNIST, TIMEOUT, ProgramTest, idx, needs_fashion_mnist


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


class Demo(ProgramTest):
    def write_digits(self, folder):
        self.write_idx(f"{folder}/train", 100, 28)
        self.write_idx(f"{folder}/t10k", 100, 28)

    def accuracy(self, result):
        match = re.fullmatch(r"Test accuracy: (\S+)% on 100 images, after .*\n", result.stdout)
        assert match, result.stdout
        return float(match[1])

    def test_lenet_learns_and_writes_no_file(self):
        self.write_digits("data")
        result = self.run_program("demo", "--data", "data", "--iterations", 40)
        self.assertRegex(result.stderr, r"\AUsing ")
        self.assertRegex(result.stderr, r"\[#+\] 40/40  loss \S+  \d+ images/s  0:00 left")
        self.assertGreater(self.accuracy(result), 90)
        self.assertEqual(self.files(), ["data"])

    def test_the_cifar_model_learns(self):
        self.write_cifar("data", 100)
        result = self.run_program("demo", "--data", "data", "--iterations", 20)
        self.assertIn("on 500 images", result.stderr)
        self.assertGreater(self.accuracy(result), 50)

    def test_finds_a_system_packages_data(self):
        self.write_digits("share/datasets/mnist")
        self.environment["XDG_DATA_DIRS"] = f"/nowhere:{self.folder}/share"
        shown = self.run_on_terminal("demo", "--iterations", 2)
        self.assertIn(f"from {self.folder}/share/datasets/mnist", shown)
        self.assertIn("2/2  loss ", shown)

    def test_interrupt_ends_it_with_a_message(self):
        self.write_digits("data")
        process = self.start("demo", "--data", "data", "--iterations", 10**9)
        self.assertTrue(any(" loss " in line for line in process.stderr))
        process.send_signal(signal.SIGINT)
        self.assertIn("error: interrupted", process.stderr.read())
        self.assertEqual(process.wait(TIMEOUT), 1)

    def test_unsuitable_data_is_explained(self):
        self.assert_fails(1, 'no data set in "data"', "demo", "--data", "data")
        self.write_digits("data")
        self.assert_fails(1, "no data_batch_1.bin", "demo", "cifar10", "--data", "data")
        self.write("data/t10k-labels-idx1-ubyte", idx([100], [25] * 100))
        self.assert_fails(1, "has the label 25", "demo", "--data", "data")


class Download(ProgramTest):
    def setUp(self):
        super().setUp()
        handler = functools.partial(QuietHandler, directory=str(self.folder / "served"))
        server = http.server.HTTPServer(("127.0.0.1", 0), handler)
        threading.Thread(target=server.serve_forever).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        self.environment |= {
            "ANYGPU_DATA_MIRROR": f"http://127.0.0.1:{server.server_port}/",
            "no_proxy": "127.0.0.1",
            "ANYGPU_CACHE_DIR": str(self.folder / "cache"),
            "XDG_DATA_DIRS": str(self.folder / "share"),
        }

    def kept(self):
        return self.files("cache/datasets/*/*")

    @needs_fashion_mnist
    def test_downloads_once_and_trains(self):
        shutil.copytree(FASHION_MNIST, self.folder / "served/fashion-mnist")
        first = self.run_program("demo", "--iterations", 1)
        self.assertIn("Downloading fashion-mnist from http://127.0.0.1", first.stderr)
        self.assertIn("on 10000 images", first.stdout)
        self.assertEqual(self.kept(), sorted(path.stem for path in FASHION_MNIST.iterdir()))

        shutil.rmtree(self.folder / "served")
        self.assertNotIn("Downloading", self.run_program("demo", "--iterations", 1).stderr)

    def test_a_wrong_hash_is_refused(self):
        self.write("served/mnist/train-images-idx3-ubyte.gz", gzip.compress(idx([1, 1, 1], [0])))
        self.assert_fails(1, "SHA-1 hash", "demo", "mnist")
        self.assertEqual(self.kept(), [])

    def test_a_missing_file_says_what_to_do(self):
        result = self.assert_fails(1, "/cifar10/cifar-10-binary.tar.gz", "demo", "cifar10")
        self.assertIn("404", result.stderr)
        self.assertIn("--data", result.stderr)
        self.assertEqual(self.kept(), [])

    def test_missing_certificates_say_what_to_do(self):
        mirror = self.environment["ANYGPU_DATA_MIRROR"]
        self.environment["ANYGPU_DATA_MIRROR"] = mirror.replace("http:", "https:")
        self.environment["CURL_CA_BUNDLE"] = str(self.folder / "absent.crt")
        self.assert_fails(1, "Set CURL_CA_BUNDLE to", "demo", "mnist")

    def test_no_other_program_is_needed(self):
        self.write("served/mnist/train-images-idx3-ubyte.gz", gzip.compress(b"abc"))
        self.environment["PATH"] = str(self.folder)
        self.assert_fails(1, "SHA-1 hash a9993e364706816aba3e25717850c26c9cd0d89d", "demo", "mnist")
