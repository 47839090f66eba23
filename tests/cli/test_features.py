"""The extract_features command."""

from harness import NET, ModelTest

from arrays import read_npy

READER = """layer {
  type: "Data" top: "features" data_param { source: "%s" batch_size: 30 }
}"""


class Features(ModelTest):
    MODEL = ("extract_features", "out_iter_40.caffemodel", "net.prototxt")

    def setUp(self):
        super().setUp()
        self.train()

    def first_batch(self, net, blob, *flags):
        self.write("reader", net)
        self.run_program("predict", "-model", "reader", "--blobs", blob, "--output", ".", *flags)
        return read_npy(self.folder / f"{blob}.npy")

    def test_each_blob_gets_a_database_with_a_record_for_each_example(self):
        log = self.run_program(*self.MODEL, "scores,data", "a,b", 3, "lmdb", "CPU").stderr
        self.assertIn("Using cpu", log)
        self.assertIn("Extracted features of 30 query images for feature blob scores", log)
        whole = NET.replace("batch_size: 10", "batch_size: 30")
        for blob, database, shape in [
            ("scores", "a", [30, 10, 1, 1]),
            ("data", "b", [30, 1, 8, 8]),
        ]:
            _, expected = self.first_batch(whole, blob, "-weights", self.MODEL[1], "--device=cpu")
            stored_shape, stored = self.first_batch(READER % database, "features")
            self.assertEqual(stored_shape, shape)
            for ours, theirs in zip(stored, expected, strict=True):
                self.assertAlmostEqual(ours, theirs, places=4)

    def test_a_mistake_leaves_no_database(self):
        before = self.files()
        for status, message, words in [
            (1, 'The nearest is "scores"', "score a 1 lmdb"),
            (1, '"db"', "scores,data a,db 1 lmdb"),
            (1, "gpu:99", "scores a 1 lmdb GPU 99"),
            (2, "a database of its own", "scores,data a 1 lmdb"),
            (2, "a database of its own", "scores,data a,a 1 lmdb"),
            (2, "batches takes a whole number", "scores a 0 lmdb"),
            (2, "sqlite", "scores a 1 sqlite"),
        ]:
            self.assert_fails(status, message, *self.MODEL, *words.split())
        self.assertEqual(self.files(), before)
