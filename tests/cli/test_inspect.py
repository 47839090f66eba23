"""The inspect command."""

from harness import NET, SHARED, ModelTest, needs_shared_data

BODY = """
layer {
  name: "conv" type: "Convolution" bottom: "data" top: "conv"
  convolution_param { num_output: 8 kernel_size: 3 group: 1 }
}
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
layer {
  name: "scores" type: "InnerProduct" bottom: "conv" top: "scores"
  inner_product_param { num_output: 1000 }
}
"""
DEPLOY = 'input: "data" input_shape { dim: 2 dim: 3 dim: 10 dim: 12 }' + BODY
ABSENT = """layer {
  name: "data" type: "Data" top: "data" top: "label"
  data_param { source: "absent" batch_size: 4 backend: LMDB }
  transform_param { %s }
}"""


class Inspection(ModelTest):
    def inspect(self, net, *flags):
        return self.run_json("inspect", "-model", self.write("model.prototxt", net), *flags)

    def test_shapes_parameters_and_operations(self):
        self.environment["ANYGPU_DEVICE"] = "no such device"
        net = self.inspect(DEPLOY)
        self.assertEqual(
            net["blobs"], {"data": [2, 3, 10, 12], "conv": [2, 8, 8, 10], "scores": [2, 1000]}
        )
        self.assertEqual(net["outputs"], ["scores"])
        self.assertEqual(net["layers"][1]["parameter_shapes"], [[8, 3, 3, 3], [8]])
        self.assertEqual(net["parameters"], 8 * 28 + 1000 * 641)
        self.assertEqual(net["multiply_adds"], 2 * 640 * (27 + 1000))
        table = self.run_program("inspect", "-model", "model.prototxt").stdout
        self.assertRegex(table, r"\nconv +Convolution +conv +2 x 8 x 8 x 10 +224 +34,560\n")
        self.assertRegex(table, r"\ntotal +641,224 +1,314,560\n")

    def test_a_deconvolution_counts_by_its_input(self):
        net = self.inspect(DEPLOY.replace('"Convolution"', '"Deconvolution"'))
        self.assertEqual(net["layers"][1]["multiply_adds"], 2 * 3 * 120 * 8 * 9)

    def test_a_recurrent_layer_counts_every_step(self):
        net = """input: "x" input_shape { dim: [7, 2, 3] } input: "go" input_shape { dim: [7, 2] }
            layer { type: "LSTM" bottom: ["x", "go"] top: "h" recurrent_param { num_output: 5 } }"""
        self.assertEqual(self.inspect(net)["multiply_adds"], 7 * 2 * 20 * (3 + 5))

    def test_a_database_gives_the_shape_and_the_phase_picks_layers(self):
        blobs = {"data": [10, 1, 8, 8], "label": [10], "scores": [10, 10], "loss": []}
        self.assertEqual(self.inspect(NET, "-phase", "TRAIN")["blobs"], blobs)
        self.assertEqual(self.inspect(NET)["blobs"], {**blobs, "accuracy": []})

    def test_without_the_database_only_what_depends_on_it_is_unknown(self):
        net = self.inspect(ABSENT % "" + BODY)
        self.assertEqual(net["blobs"]["conv"], [4, 8, None, None])
        self.assertEqual(net["blobs"]["scores"], [4, 1000])
        self.assertEqual(net["blobs"]["label"], [4])
        self.assertIsNone(net["parameters"])
        self.assertIn("absent", net["notes"][0])

    def test_the_transformation_tells_shapes(self):
        net = self.inspect(ABSENT % "crop_size: 9" + BODY)
        self.assertEqual(net["blobs"]["data"], [4, None, 9, 9])
        net = self.inspect(ABSENT % "crop_size: 9 mean_value: [1, 2, 3]" + BODY)
        self.assertEqual(net["parameters"], 8 * 28 + 1000 * (8 * 49 + 1))
        self.run_program("compute_image_mean", "db", "mean")
        net = self.inspect(ABSENT % 'mean_file: "mean"' + BODY)
        self.assertEqual(net["blobs"]["data"], [4, 1, 8, 8])

    def test_a_shape_can_be_given(self):
        net = self.inspect(ABSENT % "" + BODY, "--shape", "data=7,1,5,5")
        self.assertEqual((net["blobs"]["conv"], net["blobs"]["label"]), ([7, 8, 3, 3], [7]))
        self.assertEqual(net["notes"], [])
        model = ("inspect", "-model", "model.prototxt")
        self.assert_fails(2, 'the top "conv"', *model, "--shape", "conv=1")
        self.assert_fails(2, "--shape takes", *model, "--shape", "data=0")
        self.assert_fails(1, "does not fit", *model, "--shape", "data=1x1x2x2")

    def test_a_shared_parameter_counts_once(self):
        layer = """layer { name: "%s" type: "InnerProduct" bottom: "x" top: "%s" param { name: "w" }
                   inner_product_param { num_output: 5 } }"""
        net = 'input: "x" input_shape { dim: 1 dim: 3 }' + layer % ("a", "a") + layer % ("b", "b")
        self.assertEqual(self.inspect(net)["parameters"], 15 + 5 + 5)

    def test_mistakes_show_even_without_the_database(self):
        for old, new, message in [
            ('bottom: "data"', 'bottom: "dat"', 'has the top "dat"'),
            ('"ReLU"', '"Relu"', 'The nearest is "ReLU"'),
        ]:
            model = self.write("model.prototxt", ABSENT % "" + BODY.replace(old, new))
            self.assert_fails(1, message, "inspect", "-model", model)

    @needs_shared_data
    def test_other_peoples_nets_have_caffes_shapes(self):
        tables = sorted((SHARED / "caffe/wild/shapes").glob("*.tsv"))
        self.assertTrue(tables)
        for table in tables:
            rows = (line.partition("\t") for line in table.read_text().splitlines())
            shapes = {name: [int(n) for n in dims.split()] for name, _, dims in rows}
            expected = {name: shape for name, shape in shapes.items() if "_split_" not in name}
            model = table.parents[1] / f"{table.stem}.prototxt"
            self.assertEqual(self.run_json("inspect", "-model", model)["blobs"], expected, model)
