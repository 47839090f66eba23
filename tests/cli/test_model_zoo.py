"""The nets of BVLC's model zoo, which are not part of this repository."""

from harness import SHARED, ProgramTest, needs_shared_data


@needs_shared_data
class ModelZoo(ProgramTest):
    def test_every_deployed_net_runs(self):
        models = sorted(SHARED.glob("caffe/bvlc/models/*/deploy.prototxt"))
        self.assertTrue(models)
        for model in [*models, SHARED / "caffe/wild/synopsys_densenet_DenseNet_121.prototxt"]:
            self.assertGreater(
                self.run_json("time", "-model", model, "-iterations", 1)["step_ms"], 0
            )
