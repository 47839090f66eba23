"""The tools that rewrite old files."""

from harness import ProgramTest
from wire import fields_of

V1 = """name: "old" input: "x" input_dim: [1, 2, 3, 4]
layers { name: "c" type: CONVOLUTION bottom: "x" top: "y" blobs_lr: 2
         convolution_param { num_output: 5 kernel_size: 1 } }"""


def field(number, content):
    return bytes([number << 3 | 2, len(content)]) + content


class Upgrades(ProgramTest):
    def upgraded(self, kind, text):
        self.write("old", text)
        self.log = self.run_program(f"upgrade_{kind}_proto_text", "old", "new").stderr
        return " ".join((self.folder / "new").read_text().split())

    def test_a_net(self):
        new = self.upgraded("net", V1)
        self.assertEqual(
            new,
            'name: "old" layer { name: "input" type: "Input" top: "x" '
            "input_param { shape { dim: 1 dim: 2 dim: 3 dim: 4 } } } "
            'layer { name: "c" type: "Convolution" bottom: "x" top: "y" param { lr_mult: 2 } '
            "convolution_param { num_output: 5 kernel_size: 1 } }",
        )
        self.assertNotIn("already", self.log)
        self.assertEqual(self.upgraded("net", new), new)
        self.assertIn("already in latest proto format", self.log)

    def test_batch_norms_statistics_are_frozen(self):
        new = self.upgraded("net", 'layer { type: "BatchNorm" param {} param {} param {} }')
        self.assertEqual(new.count("param { lr_mult: 0 decay_mult: 0 }"), 3)

    def test_a_solver_needs_none_of_its_files(self):
        new = self.upgraded("solver", 'net: "absent" solver_type: ADADELTA')
        self.assertEqual(new, 'net: "absent" type: "AdaDelta"')

    def test_weights(self):
        blob = field(5, b"\0\0\x80\x3f")
        inner_product = bytes([5 << 3, 14])
        self.write(
            "old", field(3, b"x") + field(2, field(4, b"ip") + inner_product + field(6, blob))
        )
        self.run_program("upgrade_net_proto_binary", "old", "new")
        net = fields_of((self.folder / "new").read_bytes())
        self.assertEqual(list(net), [100])
        self.assertEqual(fields_of(net[100][0]), {1: [b"ip"], 2: [b"InnerProduct"], 7: [blob]})

    def test_a_bad_file_leaves_the_output_alone(self):
        output = self.write("new", "kept")
        for tool, text, message in [
            ("net_proto_text", "\nlayer { nam: 1 }", "old:2: "),
            ("net_proto_text", "layer {} layers {}", "both `layer` and"),
            ("net_proto_binary", V1, '"old" is not a binary net'),
            ("solver_proto_text", 'solver_type: SGD type: "Adam"', "keep only one"),
        ]:
            self.write("old", text)
            self.assert_fails(1, message, f"upgrade_{tool}", "old", "new")
        self.assertEqual(output.read_text(), "kept")
