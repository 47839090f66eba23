"""A save replaces the old file in one step, or not at all."""

import os
import stat

import keras
import numpy as np
import pytest
from keras import layers

SAVES = {
    "m.keras": lambda model, path: model.save(path),
    "m.h5": lambda model, path: model.save(path),
    "m.weights.h5": lambda model, path: model.save_weights(path),
    "m.weights.json": lambda model, path: model.save_weights(path, max_shard_size=1e-7),
}


def make_model(value):
    model = keras.Sequential([keras.Input((4,)), *(layers.Dense(4) for _ in range(3))])
    model.set_weights([np.full(each.shape, value) for each in model.weights])
    return model


def values_in(path):
    model = make_model(0)
    model.load_weights(path)
    return set(np.concatenate([each.ravel() for each in model.get_weights()]).tolist())


def files_in(folder):
    return {each: each.read_bytes() for each in folder.rglob("*") if each.is_file()}


def fail_at_last_weight(model, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    monkeypatch.setattr(model.weights[-1], "numpy", interrupt)


@pytest.mark.parametrize("name", SAVES)
def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch, name):
    SAVES[name](make_model(1), tmp_path / name)
    before, model = files_in(tmp_path), make_model(2)
    fail_at_last_weight(model, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        SAVES[name](model, tmp_path / name)
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("name", SAVES)
def test_permissions_and_links_stay(tmp_path, name):
    link, real = tmp_path / name, tmp_path / "elsewhere"
    SAVES[name](make_model(1), link)
    link.rename(real).chmod(0o640)
    link.symlink_to(real.name)
    names = set(tmp_path.iterdir())
    SAVES[name](make_model(2), str(link))
    assert (link.is_symlink(), stat.S_IMODE(real.stat().st_mode)) == (True, 0o640)
    assert (values_in(link), set(tmp_path.iterdir())) == ({2}, names)


def test_shards_are_all_old_or_all_new_at_every_moment(tmp_path, monkeypatch):
    index, seen, replace = tmp_path / "m.weights.json", [], os.replace
    SAVES[index.name](make_model(1), index)

    def replace_and_look(*paths):
        replace(*paths)
        seen.append(values_in(index))

    monkeypatch.setattr(os, "replace", replace_and_look)
    SAVES[index.name](make_model(2), index)
    assert seen == [{1}] * seen.count({1}) + [{2}] * seen.count({2})
    assert {1} in seen


def test_a_folder_keeps_its_files_until_all_are_written(tmp_path, monkeypatch):
    make_model(1).save(tmp_path / "m", zipped=False)
    before, model = files_in(tmp_path), make_model(2)
    with monkeypatch.context() as patches, pytest.raises(KeyboardInterrupt):
        fail_at_last_weight(model, patches)
        model.save(tmp_path / "m", zipped=False)
    assert files_in(tmp_path) == before
    model.save(tmp_path / "m", zipped=False)
    assert keras.saving.load_model(tmp_path / "m").get_weights()[-1].tolist() == [2] * 4


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"missing.m\.keras"):
        make_model(1).save(tmp_path / "missing/m.keras")


@pytest.mark.parametrize("double", [False, True])
def test_a_backup_survives_a_failure_in_the_next(tmp_path, monkeypatch, double):
    def fit(model, *others):
        model.compile("sgd", "mse")
        callbacks = [*others, keras.callbacks.BackupAndRestore(tmp_path, double_checkpoint=double)]
        return model.fit(np.eye(4), np.eye(4), epochs=4, verbose=0, callbacks=callbacks)

    def spoil(epoch, logs):
        if epoch == 2:
            fail_at_last_weight(model, monkeypatch)

    model = make_model(0.1)
    with pytest.raises(KeyboardInterrupt):
        fit(model, keras.callbacks.LambdaCallback(on_epoch_end=spoil))
    resumed = fit(make_model(0))
    assert resumed.epoch == [2, 3]
    assert resumed.history["loss"][0] == pytest.approx(model.history.history["loss"][1], 0.1)
