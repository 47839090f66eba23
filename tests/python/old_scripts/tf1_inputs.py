"""Datasets, queues, files, images, summaries and checkpoints, one small case for each argument."""

import functools
import gzip
import os
import struct
import tempfile
import zlib
from pathlib import Path

import numpy as np
from recording import numbers, record
from tf1_models import all_of, outcome

CASES = {}
IMAGES = Path(__file__).resolve().with_name("images")


def case(function, name=None):
    """It runs in an empty folder."""

    def in_a_folder(tf, session):
        before = Path.cwd()
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            try:
                return function(tf, session)
            finally:
                os.chdir(before)

    CASES[name or function.__name__] = in_a_folder


def text(*items):
    return np.array([repr(each) for each in items], object)


def written(name, content):
    Path(name).write_bytes(content)
    return name


def elements(tf, session, dataset):
    return all_of(tf, session, dataset.make_one_shot_iterator().get_next())


def refilling():
    buffer = np.zeros(2, "float32")
    for i in range(5):
        buffer[:] = i
        yield buffer


def _captured_noise(tf, data):
    noise = tf.random_uniform([])
    return data.range(4).map(lambda _: noise).batch(4).map(lambda x: tf.reduce_all(x <= x[::-1]))


def _same_shuffling(tf, data):
    mixed = data.range(20).shuffle(20, 1)
    return data.zip((mixed, mixed)).map(tf.equal).batch(20)


def _ended_by_python(tf, data):
    items = iter(np.arange(5))
    return data.range(9).map(lambda _: tf.py_func(lambda: next(items), [], tf.int64)).batch(2)


def _files():
    return [written("a", b"1\n2\n3\n"), written("b", b""), written("c", b"4\n"), "a"]


for _name, _build in {
    "a generator that refills its buffer": lambda tf, data: (
        data.from_generator(refilling, tf.float32).cache().map(tf.identity).batch(2).prefetch(3)
    ),
    "a generator's floats become integers": lambda tf, data: data.from_generator(
        lambda: [1.5], tf.int32
    ),
    "a generator of another shape": lambda tf, data: data.from_generator(
        lambda: [[1, 2]], tf.int32, [3]
    ),
    "a py_func that ends the data": _ended_by_python,
    "two branches with one seed": _same_shuffling,
    "interleaving": lambda tf, data: data.from_tensor_slices(np.int64([1, 4, 0, 3, 2])).interleave(
        lambda n: data.from_tensors(n).repeat(n), 2, 2
    ),
    "a batch of 0": lambda tf, data: data.range(3).batch(0),
    "shuffling by 0": lambda tf, data: data.range(3).shuffle(0),
    "a shard past the end": lambda tf, data: data.range(3).shard(2, 2),
    "a filter by numbers": lambda tf, data: data.range(3).filter(lambda x: x),
    "concatenating other types": lambda tf, data: data.range(3).concatenate(data.from_tensors(1.0)),
    "flat_map to a tensor": lambda tf, data: data.range(1).flat_map(lambda x: x),
    "padding to less": lambda tf, data: data.from_generator(
        lambda: [[1, 2]], tf.int32, [None]
    ).padded_batch(1, [1]),
    "padding to another rank": lambda tf, data: data.from_tensors([1]).padded_batch(1, []),
    "a captured element": lambda tf, data: data.range(2).flat_map(
        lambda i: data.range(2).map(lambda j: i * 10 + j)
    ),
    "lines": lambda tf, _: tf.data.TextLineDataset(
        written("a", b"\xef\xbb\xbfa\r\nb\rc\r\r\n\n\xe9")
    ),
    "files in parallel": lambda tf, _: tf.data.TextLineDataset(_files(), None, None, 2),
    "compressed records": lambda tf, _: tf.data.FixedLengthRecordDataset(
        written("a", gzip.compress(b"h1122f")), 2, 1, 1, None, "GZIP"
    ),
    "records with a remainder": lambda tf, _: tf.data.FixedLengthRecordDataset(
        written("a", b"11223"), 2
    ),
}.items():
    case(lambda tf, s, build=_build: elements(tf, s, build(tf, tf.data.Dataset)), _name)


@case
def a_captured_tensor_is_computed_once(tf, session):
    iterator = _captured_noise(tf, tf.data.Dataset).make_initializable_iterator()
    session.run(iterator.initializer)
    return session.run(iterator.get_next())


@case
def a_generator_is_not_read_ahead(tf, session):
    requests = [1]
    data = tf.data.Dataset.from_generator(lambda: iter(lambda: requests[-1], 0), tf.int32, [])
    answer = data.map(lambda x: x * 2).make_one_shot_iterator().get_next()
    for _ in range(3):
        requests.append(session.run(answer))
    return np.int32(requests)


@case
def an_error_comes_after_the_elements_before_it(tf, session):
    data = tf.data.Dataset.from_tensor_slices(["1", "2", "x"])
    data = data.map(lambda line: tf.decode_csv(line, [[0]])[0])
    element = data.make_one_shot_iterator().get_next()
    return [session.run(element), session.run(element)]


@case
def a_cache_in_a_file_outlasts_its_source(tf, session):
    rows = [tf.data.Dataset.from_tensor_slices((x, [b"a\0", b""])) for x in ([1, 2], [3, 4])]
    return [elements(tf, session, each.cache("./cache")) for each in rows]


@case
def an_iterator_refuses_other_shapes(tf, session):
    iterator = tf.data.Iterator.from_structure(tf.int64, [2])
    iterator.make_initializer(tf.data.Dataset.range(3))


def started(tf, session, *results):
    session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
    tf.train.start_queue_runners(session)
    return [all_of(tf, session, each) for each in results]


def files(tf, *names):
    return tf.train.string_input_producer(list(names), 1, False)


@case
def one_reader_with_two_queues(tf, session):
    reader, (first, _, second, _) = tf.TextLineReader(), _files()
    reads = reader.read(files(tf, second)), reader.read(files(tf, first))
    return started(tf, session, *reads)


@case
def the_keys_of_readers(tf, session):
    with tf.io.TFRecordWriter("records") as writer:
        writer.write(b"abc")
        writer.write(b"")
    return started(
        tf,
        session,
        tf.TFRecordReader().read(files(tf, "records")),
        tf.FixedLengthRecordReader(3, 1, 0, 2).read(files(tf, written("f", b"h1234567"))),
        tf.TextLineReader(1).read_up_to(files(tf, *_files()), 5),
    )


@case
def shuffling_loses_nothing_at_the_end(tf, session):
    lines = tf.TextLineReader().read_up_to(files(tf, *_files()), 2)[1]
    batch = tf.train.shuffle_batch([lines], 2, 9, 4, 1, None, True, None, True)
    return np.sort(np.concatenate(started(tf, session, batch)[0]))


@case
def shuffling_what_python_gives(tf, session):
    items = iter(np.arange(41))
    item = tf.py_func(lambda: next(items), [], tf.int64)
    batch = tf.train.shuffle_batch([item], 4, 30, 20, shapes=[[]], allow_smaller_final_batch=True)
    found = np.concatenate(started(tf, session, batch)[0])
    return [np.sort(found), (np.diff(found) > 0).all()]


@case
def slices_follow_a_variable(tf, session):
    v = tf.Variable([1, 2, 3])
    (item,) = tf.train.slice_input_producer([v], 1, False)
    started(tf, session)
    return [session.run(each) for each in (item, v.assign([4, 5, 6]), item)]


@case
def producers_in_tensorflows_order(tf, session):
    rows = tf.train.input_producer(numbers(2, 3), [3], 2, False).dequeue()
    batch = tf.train.batch({"b": rows, "a": rows[0]}, 3, shapes=[[], [3]])
    return started(tf, session, batch)


@case
def a_closed_queue_keeps_what_is_too_few(tf, session):
    queue = tf.FIFOQueue(5, [tf.int32, tf.string], [[], []], ["n", "s"])
    session.run(queue.enqueue_many({"n": [1, 2, 3], "s": ["a", "b", "c"]}))
    session.run(queue.close())
    parts = queue.dequeue_many(2), queue.dequeue()
    return [session.run(queue.size()), *(all_of(tf, session, each) for each in parts)]


@case
def an_empty_batch_of_a_queue(tf, session):
    return session.run(tf.FIFOQueue(5, tf.int32, [2]).dequeue_many(0))


@case
def a_queue_checks_shapes(tf, session):
    x = tf.placeholder(tf.int32)
    session.run(tf.FIFOQueue(5, tf.int32, [2]).enqueue(x), {x: [1]})


@case
def an_empty_queue_times_out(tf, session):
    session.run(tf.FIFOQueue(5, tf.int32).dequeue(), options=tf.RunOptions(timeout_in_ms=10))


for _line, _defaults, _options in [
    (' 1 ,"2.5",,"a""b"', [[0], [0.0], [7], [""]], {}),
    (
        '1;"a;NA',
        [[0], [""], [9.0]],
        {"field_delim": ";", "use_quote_delim": False, "na_value": "NA"},
    ),
    ("a,1,b,2,c", [[0], [0]], {"select_cols": [1, 3]}),
    (['"a\nb",\0', "é,"], [[""], ["d"]], {}),
    (['"a', 'b"'], [[""]], {}),
    ('a"b', [[""]], {}),
    ("1.5", [[0]], {}),
    ("1_0", [[0.0]], {}),
    ("3000000000", [[0]], {}),
    ("", [[0]], {}),
    (",1", [[], [0]], {}),
]:
    case(
        lambda tf, s, x=_line, d=_defaults, o=_options: s.run(tf.decode_csv(x, d, **o)),
        f"decode_csv {_line!a}".replace(", ", ","),
    )


def parsed(tf, session, dtype, **content):
    features = tf.train.Features(feature={"x": tf.train.Feature(**content)})
    record = tf.train.Example(features=features).SerializeToString()
    return session.run(tf.parse_example([record], {"x": tf.FixedLenFeature([], dtype, 7)}))


case(lambda tf, s: parsed(tf, s, tf.int64), "a feature without values")
case(
    lambda tf, s: parsed(tf, s, tf.int64, float_list=tf.train.FloatList(value=[1])),
    "a feature of another type",
)


def png(depth, colour_type, *chunks):
    """Of 4 by 2 random pixels. The first is black."""

    def chunk(kind, data):
        check = struct.pack(">I", zlib.crc32(kind + data))
        return struct.pack(">I", len(data)) + kind + data + check

    pixel = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[colour_type] * depth
    rows = np.random.RandomState(0).randint(0, 256, (2, 1 + -(-4 * pixel // 8))).astype("uint8")
    rows[:, 0] = rows[0, 1 : 1 + pixel // 8] = 0
    header = struct.pack(">IIBBBBB", 4, 2, depth, colour_type, 0, 0, 0)
    parts = [(b"IHDR", header), *chunks, (b"IDAT", zlib.compress(rows.tobytes())), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*part) for part in parts)


def exact(arrays):
    return text(*((x.dtype.name, x.shape, zlib.crc32(x.tobytes())) for x in arrays))


PALETTE = b"PLTE", bytes(range(7, 55))
for _name, _content in {
    **{f"{bits}-bit type {kind}": png(bits, kind) for bits in (8, 16) for kind in (0, 2, 4, 6)},
    "1-bit": png(1, 0),
    "2-bit with a transparent grey": png(2, 0, (b"tRNS", b"\0\2")),
    "16-bit with a transparent colour": png(16, 2, (b"tRNS", bytes(6))),
    "palette": png(4, 3, PALETTE),
    "transparent palette": png(4, 3, PALETTE, (b"tRNS", bytes(range(16)))),
    "sRGB": png(8, 2, (b"sRGB", b"\0")),
}.items():

    def _decoded(tf, session, content=_content):
        types = tf.uint8, tf.uint16
        images = [tf.image.decode_png(content, n, kind) for n in (0, 1, 3, 4) for kind in types]
        return exact(session.run(images))

    case(_decoded, f"PNG {_name}")


def image(name):
    return (IMAGES / name).read_bytes()


def jpeg(tf, name, *arguments):
    return tf.image.decode_jpeg(image(name), *arguments, dct_method="INTEGER_ACCURATE")


for _name, _build in {
    "JPEG": lambda tf: [
        jpeg(tf, name, n) for name in ("colour.jpg", "grey.jpg") for n in (0, 1, 3)
    ],
    "JPEG in CMYK": lambda tf: [jpeg(tf, "cmyk.jpg")],
    "JPEG at half its size": lambda tf: [jpeg(tf, "colour.jpg", 3, 2)],
    "JPEG without smoothing": lambda tf: [tf.image.decode_jpeg(image("colour.jpg"), 3, 1, False)],
    "JPEG with 4 channels": lambda tf: [jpeg(tf, "colour.jpg", 4)],
    "JPEG that is cut off": lambda tf: [tf.image.decode_jpeg(image("colour.jpg")[:-30])],
    "BMP": lambda tf: [tf.image.decode_bmp(image(name)) for name in ("colour.bmp", "alpha.bmp")],
    "GIF": lambda tf: [
        tf.image.decode_image(image("two_frames.gif"), expand_animations=x) for x in (True, False)
    ],
    "GIF as a PNG": lambda tf: [tf.image.decode_png(image("two_frames.gif"))],
    "images as other types": lambda tf: [
        tf.image.decode_image(png(16, 2), 3, tf.uint16),
        tf.image.decode_image(image("colour.bmp"), dtype=tf.uint16),
        tf.to_int32(tf.round(tf.image.decode_image(png(16, 0), dtype=tf.float32) * 65535)),
    ],
    "encoding 16 bits": lambda tf: [
        tf.image.decode_png(
            tf.image.encode_png(tf.constant([[[300, 7]]], tf.uint16)), dtype=tf.uint16
        )
    ],
}.items():
    case(lambda tf, session, build=_build: exact(session.run(build(tf))), _name)


@case
def gfile(tf, session):
    name, found = written("a", b"x\r\ny"), []
    with tf.gfile.GFile(name, "w") as file:
        found += [tf.gfile.GFile(name).read(), tf.gfile.GFile(name, "rb").readlines()]
        file.write("é")
    tf.gfile.Copy(oldpath=name, newpath=written(".b", b""), overwrite=True)
    found += [tf.gfile.GFile(".b").read(), tf.gfile.Glob("./*b"), tf.gfile.Exists("")]
    return text(*found, tf.gfile.IsDirectory(""))


case(lambda tf, _: tf.gfile.MkDir("a/b"), "a folder without a parent")
case(lambda tf, _: tf.gfile.Copy(written("a", b""), written("b", b"")), "a copy onto a file")


def summary(tf, session, tensor):
    return tf.Summary.FromString(session.run(tensor)).value


@case
def histograms(tf, session):
    with tf.name_scope("s"):
        (value,) = summary(tf, session, tf.summary.histogram("a b", [-2, 0, 1, 1, 1e9], family="f"))
    found = value.histo
    moments = [found.min, found.max, found.num, found.sum, found.sum_squares]
    return [text(value.tag, list(found.bucket)), np.arcsinh(found.bucket_limit), moments]


@case
def image_summaries(tf, session):
    images = np.float32([[-1, 0.5, np.nan], [0, 0.25, 2], [0, 0, 1e-7]])[:, None, :, None]
    values = summary(tf, session, tf.summary.image("i", np.repeat(images, 3, 3)))
    return exact(session.run([tf.image.decode_png(x.image.encoded_image_string) for x in values]))


case(lambda tf, s: s.run(tf.summary.histogram("h", [1, np.nan])), "a histogram with NaN")
case(lambda tf, s: s.run(tf.summary.scalar("s", [1, 2])), "a scalar summary of a vector")


def saver(tf, session, **options):
    if not tf.global_variables():
        session.run(tf.Variable(1).initializer)
    return tf.train.Saver(**options)


def stored(tf, folder):
    state = tf.train.get_checkpoint_state(folder)
    on_disk = sorted({each.name.split(".")[0] for each in Path(folder).iterdir()})
    return text(on_disk, state.model_checkpoint_path, list(state.all_model_checkpoint_paths))


@case
def a_save_deletes_at_most_one_checkpoint(tf, session):
    generous, strict = saver(tf, session), saver(tf, session, max_to_keep=1)
    strict.recover_last_checkpoints([generous.save(session, "./run/m", i) for i in range(3)])
    strict.save(session, "./run/m", 3)
    return stored(tf, "./run")


@case
def a_save_without_state_deletes_none(tf, session):
    strict = saver(tf, session, max_to_keep=1, pad_step_number=True)
    strict.save(session, "./m", 0)
    strict.save(session, "./m", 1, None, "meta", False, False)
    return stored(tf, ".")


@case
def a_saver_without_limit(tf, session):
    unlimited = saver(tf, session, max_to_keep=None)
    return [text(*(unlimited.save(session, "./m", i) for i in (0, 1))), stored(tf, ".")]


case(lambda tf, s: saver(tf, s).restore(s, "./nothing"), "restoring what is not there")


@case
def hooks(tf, session):
    calls = []

    class Listener(tf.train.CheckpointSaverListener):
        def after_save(self, session, step):
            calls.append(int(step))
            return step >= 4

    step = tf.train.get_or_create_global_step().assign_add(1)
    iterator = tf.data.Dataset.range(9).make_initializable_iterator()
    element = iterator.get_next()
    tf.add_to_collection(tf.GraphKeys.TABLE_INITIALIZERS, iterator.initializer)
    tf.add_to_collection(tf.GraphKeys.SAVERS, tf.train.Saver(max_to_keep=2))
    last = tf.train.LoggingTensorHook(
        ["global_step:0"], None, None, True, lambda x: str(calls.append(len(x)))
    )
    saving = tf.train.CheckpointSaverHook("./run", None, 2, None, "m", None, [Listener()])
    with tf.train.MonitoredSession(hooks=[saving, last]) as monitored:
        while not monitored.should_stop():
            calls.append(-int(monitored.run([step, element])[1]))
    return [text(calls), stored(tf, "./run")[1:]]


@case
def a_hook_that_feeds_the_same(tf, session):
    x = tf.placeholder(tf.int32)
    with tf.train.MonitoredSession(hooks=[tf.train.FeedFnHook(lambda: {x: 1})]) as monitored:
        return monitored.run(x, {x: 2})


if __name__ == "__main__":
    import tensorflow

    record(CASES, functools.partial(outcome, tensorflow), __file__)
