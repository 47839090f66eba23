"""Other people's definitions, which are not part of this repository."""

from harness import SHARED, ProgramTest, needs_shared_data

WILD = SHARED / "caffe/wild"


@needs_shared_data
class Wild(ProgramTest):
    def test_whatever_caffe_parses_is_parsed(self):
        lines = (WILD / "VERDICTS.tsv").read_text().splitlines()[1:]
        parsed = [line.split("\t") for line in lines if "\tREJECTED" not in line]
        self.assertTrue(parsed)
        for name, verdict in parsed:
            kind = "solver" if "(solver)" in verdict else "net"
            self.run_program(f"upgrade_{kind}_proto_text", WILD / name, name)
            self.assertTrue((self.folder / name).read_text())

    def test_densenet_builds(self):
        net = self.run_json("inspect", "-model", WILD / "synopsys_densenet_DenseNet_121.prototxt")
        self.assertEqual(net["blobs"]["pool1"], [1, 64, 56, 56])
        self.assertEqual(net["blobs"]["fc6"], [1, 1000, 1, 1])
