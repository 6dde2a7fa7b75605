import numpy as np

from cascadekit.array_files import load_arrays, save_arrays

ARRAYS = {"table": np.arange(1, 7.0).reshape(2, 3).T, "step": np.array(7), "none": np.empty((0, 4), bool)}


def same(arrays):
    return arrays.keys() == ARRAYS.keys() and all(
        np.array_equal(arrays[name], array) and arrays[name].dtype == array.dtype for name, array in ARRAYS.items()
    )


def test_a_file_gives_its_arrays_or_nothing_wherever_it_is_damaged(tmp_path):
    save_arrays(ARRAYS, path := tmp_path / "arrays")
    assert same(load_arrays(path))
    whole = path.read_bytes()
    for at in range(len(whole)):
        for content in (whole[:at], whole[:at].ljust(len(whole), b"\0"), whole[:at] + b"3" + whole[at + 1 :]):
            path.write_bytes(content)
            assert (arrays := load_arrays(path)) is None or same(arrays)
