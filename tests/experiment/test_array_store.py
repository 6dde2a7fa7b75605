import os

import numpy as np
import pytest

from cascadekit.experiment.array_store import ArrayStore

ARRAYS = {"values": np.arange(250, dtype=np.float32)}


def kept(store, keys):
    return [key for key in keys if store.get(key) is not None]


def test_a_full_store_keeps_what_this_sweep_uses(tmp_path):
    store = ArrayStore(tmp_path, 4000, since=0)
    for key in "abcdef":
        store.put(key, ARRAYS)
    assert kept(store, "abcdef") == ["a", "b", "c"]
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 4000
    np.testing.assert_array_equal(store.get("a")["values"], ARRAYS["values"])


def test_the_longest_unused_make_room_and_other_files_stay(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for key in "abc":
        ArrayStore(tmp_path, 4000).put(key, ARRAYS)
    for age, path in enumerate(sorted(tmp_path.iterdir())):
        os.utime(path, (100 - age, 100 - age))
    store = ArrayStore(tmp_path, 4000)
    store.put("d", ARRAYS)
    assert kept(store, "abcd") == ["a", "b", "d"]
    assert (tmp_path / "notes.txt").exists()


@pytest.mark.parametrize("damage", [lambda b: b[:100], lambda b: b[:-400] + bytes(40) + b[-360:], lambda b: b""])
def test_a_damaged_entry_is_a_miss(tmp_path, damage):
    store = ArrayStore(tmp_path, 10**6)
    store.put("a", ARRAYS)
    (path,) = tmp_path.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert store.get("a") is None


def test_an_unusable_folder_only_costs_time(tmp_path):
    (tmp_path / "file").touch()
    store = ArrayStore(tmp_path / "file/cache", 10**6)
    store.put("a", ARRAYS)
    assert store.get("a") is None
