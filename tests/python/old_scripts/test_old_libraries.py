"""What old scripts need of other libraries. It changes the process, so each case has its own."""

import subprocess
import sys

import pytest

CASES = {
    "images": """
from scipy.misc import imread, imresize, imsave
import caffe, numpy as np, skimage.transform
imsave("ramp.png", np.array([[-1, 0, 1.0]]))
assert imread("ramp.png").tolist() == [[0, 128, 255]]
assert imread("ramp.png", mode="RGB").shape == (1, 3, 3)
image = np.zeros((10, 20, 3))
shapes = [imresize(image, size).shape[:2] for size in (50, 2.0, (4, 5))]
assert shapes == [(5, 10), (20, 40), (4, 5)]
assert skimage.transform.rescale(image, 2).shape == (20, 40, 3)""",
    "arrays": """
import tensorflow, numpy as np, pickle, pytest, scipy.stats
assert np.fromstring(b"ab", np.uint8).tolist() == np.fromstring("97 98", sep=" ").tolist()
assert np.array([[1], [2, 3]]).tolist() == [[1], [2, 3]]
assert np.asarray([(np.ones(3), np.ones(2))] * 4).shape == (4, 2)
assert np.array([np.ones((2, 3)), np.ones((2, 4))]).shape == (2,)
assert pickle.loads(pickle.dumps(np.array)) is np.array
pytest.raises(ValueError, np.array, [[1], [2, 3]], float)
pytest.raises(ValueError, scipy.stats.rankdata, [[1], [2, 3]])""",
    "pickles": """
import tensorflow, pickle
with open("text.pkl", "w") as file:
    pickle.dump([1.5], file, 2)
assert pickle.load(open("text.pkl")) == [1.5]""",
    "moved modules": """
from scipy.sparse.linalg.eigen.arpack import eigsh
from sklearn.cross_validation import KFold, ShuffleSplit, StratifiedKFold, StratifiedShuffleSplit
import scipy.sparse.linalg
assert eigsh is scipy.sparse.linalg.eigsh
assert [test.tolist() for _, test in KFold(4, n_folds=2)] == [[0, 1], [2, 3]]
assert [test.tolist() for _, test in StratifiedKFold([0, 0, 1, 1], 2)] == [[0, 2], [1, 3]]
assert [len(test) for _, test in ShuffleSplit(10, 2, 0.3)] == [3, 3]
assert sorted(StratifiedShuffleSplit([0, 0, 1, 1], 1, 0.5)[0][1] // 2) == [0, 1]""",
}


def run(code, folder):
    command = [sys.executable, "-m", "anygpu", "run", "-c", code]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("name", CASES)
def test_it_works_again(name, tmp_path):
    done = run(CASES[name], tmp_path)
    assert done.returncode == 0, done.stderr


def test_an_array_as_a_number_names_the_numpy_that_took_it(tmp_path):
    assert "numpy<2.4" in run("import tensorflow, numpy; int(numpy.ones(1))", tmp_path).stderr
