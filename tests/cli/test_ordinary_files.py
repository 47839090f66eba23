"""Files as people save them give what clean ones give, and the wrong ones are explained."""

import json
import os
import shutil

from harness import NET, ModelTest

FORMS = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16 from Windows": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-be"),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "blank lines": lambda text: text.replace("\n", "\n \n").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
}
TRAIN = ("train", "--device=cpu", "-solver")
CLASSIFIER = """# Two classes.
layer { name: "x" type: "Input" top: "x" input_param { shape { dim: [1, 1, 1, 2] } } }
layer { name: "p" type: "Flatten" bottom: "x" top: "p" }
"""


class OrdinaryFiles(ModelTest):
    def weights(self, solver="solver.prototxt", prefix="out"):
        self.run_program(*TRAIN, solver)
        return (self.folder / f"{prefix}_iter_40.caffemodel").read_bytes()[-3000:]

    def test_every_form_of_text(self):
        self.write("é😀.pgm", b"P5 2 1 255 \x01\x02")
        self.write("plain.pgm", b"P5 2 1 255 \x09\x02")
        layer = 'type: "Data"', 'type: "ImageData"'
        source = 'data_param { source: "db"', 'image_data_param { source: "list"'
        texts = {
            "solver.prototxt": "# Ours.\n" + (self.folder / "solver.prototxt").read_text(),
            "net.prototxt": NET.replace(*layer).replace(*source).replace("backend: LMDB", ""),
            "list": "é😀.pgm 3\nplain.pgm 4\n",
            "classifier": CLASSIFIER,
            "labels": "café\n猫\n",
        }

        def results(form):
            for name, text in texts.items():
                self.write(name, form(text))
            words = ("-model", "classifier", "--input", "plain.pgm", "--labels", "labels")
            return self.weights(), self.run_program("predict", "--device=cpu", *words).stdout

        clean = results(str.encode)
        self.assertIn("9.0000  0  café\n", clean[1])
        for name, form in FORMS.items():
            with self.subTest(name):
                self.assertEqual(results(form), clean)

    def test_paths_are_also_tried_beside_the_file_and_with_backslashes(self):
        clean = self.weights()[-2500:]
        (self.folder / "my modèle/new").mkdir(parents=True)
        shutil.move(self.folder / "db", self.folder / "my modèle/new/test é")
        for source in r"new\test é", r"new\\test é", r"new/test \303\251", "new\\test é\\":
            with self.subTest(source):
                self.write("my modèle/train.net", NET.replace('"db"', f'"{source}"'))
                self.write_solver(net=r'".\train.net"', snapshot_prefix=r'"new\run"')
                shutil.move(self.folder / "solver.prototxt", self.folder / "my modèle/solver")
                found = self.weights("my modèle/solver", "my modèle/new/run")
                self.assertEqual(found[-2500:], clean)

    def test_the_working_folder_comes_first(self):
        self.write("there/net.prototxt", "not a net")
        shutil.copy(self.folder / "solver.prototxt", self.folder / "there")
        self.assertEqual(self.weights("there/solver.prototxt"), self.weights())

    def test_slips_are_named(self):
        for change, cause in [
            ({"base_lr": "0,1"}, "decimal comma"),
            ({"lr_policy": "\u201cfixed\u201d"}, "curly quotes"),
            ({"max_iter": "\u00a040"}, "no-break space"),
        ]:
            self.write_solver(**change)
            self.assert_fails(1, cause, *TRAIN, "solver.prototxt")
        self.assert_fails(1, "looks like a net", *TRAIN, "net.prototxt")

    def test_what_stands_in_for_a_download_is_named(self):
        for content, cause in [
            ("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "git lfs pull"),
            ("\n\n<!DOCTYPE html>\n<html></html>", "HTML page"),
        ]:
            self.write("file", content)
            self.assert_fails(1, cause, *TRAIN, "file")
            self.assert_fails(1, cause, *TRAIN, "solver.prototxt", "-weights", "file")
            self.assert_fails(1, cause, "convert_mnist_data", "file", "file", "new")

    def test_limits(self):
        os.truncate(self.write("huge", ""), 2**31)
        self.assert_fails(1, "larger than 64 MiB", *TRAIN, "huge")
        self.assert_fails(1, "larger than 2", *TRAIN, "solver.prototxt", "-weights", "huge")
        for shape, cause in ([1] * 33, "33 axes"), ([2**16, 2**15], "large"), ([2**62, 4], "large"):
            self.write("net", CLASSIFIER.replace("[1, 1, 1, 2]", str(shape)))
            self.assert_fails(1, cause, "time", "--device=cpu", "-model", "net")

    def test_names_stay_text(self):
        name = '../../x"*/\n#error no\\'
        self.write("net", CLASSIFIER.replace('"p"', json.dumps(name)).replace("Flatten", "TanH"))
        self.write("x.pgm", b"P5 2 1 255 \x09\x02")
        self.environment["ANYGPU_DUMP_DIR"] = str(self.folder / "kernels")
        words = ("-model", "net", "--input", "x.pgm", "--output", "a/b/out")
        self.run_program("predict", "--device=opencl0:0", *words)
        (written,) = self.folder.rglob("*.npy")
        self.assertTrue(written.is_relative_to(self.folder / "a/b/out"))
        self.assertEqual(self.run_json("inspect", "-model", "net")["layers"][1]["name"], name)
        sources = [path.read_text() for path in (self.folder / "kernels").glob("*.cl")]
        self.assertTrue(sources)
        self.assertNotIn("#error", "".join(sources))
