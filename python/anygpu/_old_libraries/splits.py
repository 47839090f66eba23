"""The splitters of `sklearn.cross_validation`, which were iterables of index pairs."""

from typing import Any

import numpy as np
from sklearn import model_selection

Splits = list[tuple[Any, Any]]


def KFold(n: int, n_folds: int = 3, shuffle: bool = False, random_state: Any = None) -> Splits:
    seed = random_state if shuffle else None
    return list(model_selection.KFold(n_folds, shuffle=shuffle, random_state=seed).split(range(n)))


def StratifiedKFold(
    y: Any, n_folds: int = 3, shuffle: bool = False, random_state: Any = None
) -> Splits:
    seed = random_state if shuffle else None
    folds = model_selection.StratifiedKFold(n_folds, shuffle=shuffle, random_state=seed)
    return list(folds.split(np.zeros(len(y)), y))


def ShuffleSplit(
    n: int, n_iter: int = 10, test_size: Any = 0.1, train_size: Any = None, random_state: Any = None
) -> Splits:
    options = {"test_size": test_size, "train_size": train_size, "random_state": random_state}
    return list(model_selection.ShuffleSplit(n_iter, **options).split(range(n)))


def StratifiedShuffleSplit(
    y: Any, n_iter: int = 10, test_size: Any = 0.1, train_size: Any = None, random_state: Any = None
) -> Splits:
    options = {"test_size": test_size, "train_size": train_size, "random_state": random_state}
    return list(
        model_selection.StratifiedShuffleSplit(n_iter, **options).split(np.zeros(len(y)), y)
    )
