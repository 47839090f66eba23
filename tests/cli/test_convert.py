"""convert_mnist_data, convert_mnist_siamese_data, convert_cifar_data and compute_image_mean."""

import gzip
import re
import resource
import struct

from harness import ProgramTest, idx


class Converters(ProgramTest):
    def channel_means(self, *words):
        log = self.run_program("compute_image_mean", *words).stderr
        return [float(mean) for mean in re.findall(r"mean_value channel \[\d\]: (\S+)", log)]

    def test_gzipped_idx_files_become_a_database_with_their_mean(self):
        self.write("images.gz", gzip.compress(idx([2, 1, 3], [0, 10, 255, 4, 20, 255])))
        self.write("labels", idx([2], [3, 5]))
        self.run_program("convert_mnist_data", "images.gz", "labels", "db", "--backend=lmdb")
        self.assertAlmostEqual(self.channel_means("db", "mean")[0], 272 / 3, places=3)
        self.assertIn(struct.pack("<3f", 2, 15, 255), (self.folder / "mean").read_bytes())

    def test_cifar_makes_both_databases(self):
        image = bytes([1] * 1024 + [2] * 1024 + [3] * 1024)
        self.write_cifar("in", 2)
        self.write("in/test_batch.bin", bytes([7]) + image)
        self.run_program("convert_cifar_data", "in", ".", "lmdb")
        self.assertEqual(self.channel_means("-backend=lmdb", "cifar10_test_lmdb"), [1, 2, 3])
        log = self.run_program("compute_image_mean", "cifar10_train_lmdb").stderr
        self.assertIn("Processed 10 files.", log)

    def skip_without_leveldb(self):
        self.write("probe/CURRENT", "")
        if "built without" in self.run_program("compute_image_mean", "probe", status=1).stderr:
            self.skipTest("this build has no LevelDB")

    def test_leveldb_holds_what_lmdb_does(self):
        self.skip_without_leveldb()
        self.write_cifar("in", 3)
        for backend in ("lmdb", "leveldb"):
            self.run_program("convert_cifar_data", "in", ".", backend)
        self.assertIn("CURRENT", self.files("cifar10_train_leveldb/*"))
        self.assertEqual(
            self.channel_means("-backend=leveldb", "cifar10_train_leveldb"),
            self.channel_means("cifar10_train_lmdb"),
        )
        self.assert_fails(2, "leveldb", "convert_cifar_data", "in", ".", "rocksdb")

    def test_siamese_pairs_are_labelled_by_whether_they_match(self):
        labels = [index % 2 for index in range(200)]
        self.write("images", idx([200, 1, 1], [100 + label for label in labels]))
        self.write("labels", idx([200], labels))
        self.run_program("convert_mnist_siamese_data", "images", "labels", "db", "-backend=lmdb")
        # A Datum of 2x1x1, then its two pixels and its label.
        datum = rb"\x08\x02\x10\x01\x18\x01\x22\x02(..)\x28(.)"
        pairs = re.findall(datum, (self.folder / "db/data.mdb").read_bytes())
        self.assertEqual(
            set(pairs), {(b"dd", b"\1"), (b"de", b"\0"), (b"ed", b"\0"), (b"ee", b"\1")}
        )
        self.skip_without_leveldb()
        self.run_program("convert_mnist_siamese_data", "images", "labels", "default")
        self.assertIn("CURRENT", self.files("default/*"))

    def test_cifar_makes_neither_database_if_one_cannot_be_made(self):
        self.write_cifar("in", 2)
        self.write("cifar10_test_lmdb/precious", "")
        self.assert_fails(1, "already exists", "convert_cifar_data", "in", ".", "lmdb")
        self.write("in/test_batch.bin", "short")
        self.assert_fails(1, "test_batch.bin", "convert_cifar_data", "in", "in", "lmdb")
        self.assertEqual(self.files("**/cifar10_*"), ["cifar10_test_lmdb"])

    def test_an_existing_database_is_kept(self):
        self.run_program("convert_mnist_data", *self.write_idx("old", 3, 4), "db")
        before = (self.folder / "db/data.mdb").read_bytes()
        new = self.write_idx("new", 5, 4)
        self.assert_fails(1, "already exists", "convert_mnist_data", *new, "db")
        self.assertEqual((self.folder / "db/data.mdb").read_bytes(), before)

    def test_mistakes_are_explained_and_leave_nothing(self):
        images, labels = self.write_idx("train", 3, 4)
        for message, words in [
            ("not an IDX file of images", [labels, images, "db"]),
            ('cannot read "absent"', [images, "absent", "db"]),
            ('cannot create the database "absent/db"', [images, labels, "absent/db"]),
        ]:
            with self.subTest(message):
                self.assert_fails(1, message, "convert_mnist_data", *words)
                self.assertEqual(self.files(), [images.name, labels.name])

    def test_running_out_of_room_leaves_nothing(self):
        def limit_file_size():
            resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

        words = ["convert_mnist_data", *self.write_idx("train", 200, 28), "db"]
        self.assert_fails(1, 'cannot create the database "db"', *words, preexec_fn=limit_file_size)
        self.assertEqual(self.files("db*"), [])
        self.skip_without_leveldb()
        words.append("-backend=leveldb")
        self.assert_fails(1, 'cannot create the database "db"', *words, preexec_fn=limit_file_size)
        self.assertEqual(self.files("db*"), [])
