"""convert_imageset."""

import re

from harness import ProgramTest


def ppm(width, height, red, green, blue):
    return f"P6 {width} {height} 255\n".encode() + bytes([red, green, blue]) * width * height


class Imageset(ProgramTest):
    def setUp(self):
        super().setUp()
        self.write("in/first one.ppm", ppm(4, 2, 100, 40, 0))
        self.write("in/second.ppm", ppm(3, 3, 200, 60, 20))
        self.write("list", "first one.ppm 5\nsecond.ppm 7\n")

    def convert(self, database, *flags):
        """Returns the database's file."""
        self.run_program("convert_imageset", *flags, "in/", "list", database)
        return (self.folder / database / "data.mdb").read_bytes()

    def means(self, database):
        log = self.run_program("compute_image_mean", database).stderr
        return [float(mean) for mean in re.findall(r"channel \[\d\]: (\S+)", log)]

    def test_images_are_resized_and_stored_as_planes_of_bgr(self):
        stored = self.convert("db", "--resize_height=1", "-resize_width", "2", "-check_size")
        self.assertIn(b"00000000_first one.ppm", stored)
        self.assertIn(bytes([0, 0, 40, 40, 100, 100]), stored)
        self.assertEqual(self.means("db"), [10, 50, 150])

    def test_grey_and_encoded(self):
        size = ("-resize_height=8", "-resize_width=8")
        self.assertIn(b"\x89PNG", self.convert("png", *size, "-gray=true", "-encode_type=png"))
        self.assertEqual(self.means("png"), [75])
        self.assertIn(b"JFIF", self.convert("jpg", *size, "--nogray", "-encode_type=JPG"))
        for mean, expected in zip(self.means("jpg"), [10, 50, 150], strict=True):
            self.assertAlmostEqual(mean, expected, delta=2)
        self.assertIn(ppm(3, 3, 200, 60, 20), self.convert("own", "-encoded"))

    def test_shuffling_changes_the_order_alone(self):
        names = [f"{'./' * count}second.ppm" for count in range(20)]
        self.write("list", "".join(f"{name} 0\n" for name in names))
        keys = sorted(
            set(re.findall(rb"(\d{8})_([./]*second.ppm)", self.convert("db", "-shuffle")))
        )
        stored = [name.decode() for _, name in keys]
        self.assertCountEqual(stored, names)
        self.assertNotEqual(stored, names)

    def test_an_unreadable_image_is_skipped(self):
        self.write("in/second.ppm", "no image")
        log = self.run_program("convert_imageset", "in", "list", "db").stderr
        self.assertRegex(log, 'warning: cannot read "in/second.ppm": .*skipping it')
        self.assertEqual(self.means("db"), [0, 40, 100])

    def test_a_format_that_only_caffe_reads_is_not_skipped(self):
        self.write("in/second.ppm", b"\0\0\0\x0cjP  \r\n\x87\n")
        self.assert_fails(1, "but JPEG 2000; convert it", "convert_imageset", "in", "list", "db")
        self.assertEqual(self.files("db*"), [])

    def test_a_jpeg_that_is_cut_short_gives_the_same_pixels_when_encoded(self):
        stored = self.convert("jpg", "-resize_height=64", "-resize_width=64", "-encode_type=jpg")
        start = stored.index(b"\xff\xd8\xff")
        self.write("in/cut.jpg", stored[start : stored.index(b"\xff\xd9", start) - 20])
        self.write("list", "cut.jpg 0\n")
        self.convert("raw")
        self.convert("encoded", "-encoded")
        self.assertEqual(self.means("encoded"), self.means("raw"))

    def test_mistakes_are_explained_and_leave_nothing(self):
        for status, message, words in [
            (1, "[3, 3, 3] and the first image has [3, 2, 4]", ["-check_size", "in/", "list"]),
            (1, 'none of the 2 images could be read: cannot read "out/', ["out/", "list"]),
            (1, 'cannot read "absent"', ["in/", "absent"]),
            (2, "as png or jpg", ["-encode_type=gif", "in/", "list"]),
        ]:
            with self.subTest(message):
                self.assert_fails(status, message, "convert_imageset", *words, "db")
                self.assertEqual(self.files("db*"), [])
