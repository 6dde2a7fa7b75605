import json
import shutil

import pytest
from PIL import Image

from cascadekit import ConfigError, InputError
from cascadekit.formats import read_proposals, read_run
from cascadekit.formats.catalog import WRITABLE
from cascadekit.runs import merge_files
from tests.pictures import noise, save_picture


def content(path):
    return {file.name: file.read_bytes() for file in path.iterdir()} if path.is_dir() else path.read_bytes()


def test_a_run_gives_what_the_cascade_gives_and_records_how(bench):
    bench.propose(top=7)
    found = read_proposals(bench.out)
    assert list(found) == [f"{number:02}" for number in range(bench.count)]
    assert found["03"].boxes.tolist() == bench.cascade.propose(noise(3), 7).boxes.tolist()
    run = read_run(bench.out)
    assert (run.settings.top, run.settings.seed, run.config["sources"]) == (7, 0, [{"name": "gate"}])
    assert not list(bench.folder.glob("*.partial"))


@pytest.mark.parametrize("fork", [False, True])
def test_the_bytes_depend_on_neither_workers_nor_place(bench, fork):
    moved = shutil.copytree(bench.images, bench.folder / "élsewhere" / "images")
    bench.propose(paths=moved, jobs=2, fork=fork)
    assert len(set(bench.seen().values())) > 1
    assert bench.out.read_bytes() == bench.expected()


@pytest.mark.parametrize("format", WRITABLE)
def test_merged_shards_equal_a_direct_run(bench, format):
    save_picture(bench.images / "24.jpg", orientation=6)
    parts = [bench.folder / f"{number}.proposals" for number in (3, 1, 2)]
    for part in parts:
        bench.propose(part, shard=(int(part.stem), 3), top=5)
    merge_files(parts, bench.folder / "merged", format=format)
    bench.propose(bench.folder / "direct", format=format, top=5)
    assert content(bench.folder / "merged") == content(bench.folder / "direct")


def test_a_merge_notices_missing_repeated_and_foreign_shards(bench):
    first, second, other = (bench.folder / f"{name}.proposals" for name in "abc")
    bench.propose(first, shard=(1, 3))
    bench.propose(second, shard=(3, 3))
    bench.propose(other, shard=(2, 3), top=3)
    for parts, cause in [((first, second), "missing shards: 2/3"), ((first, first), "both"), ((first, other), "top")]:
        with pytest.raises(InputError, match=cause):
            merge_files(parts, bench.out)
    assert not bench.out.exists()


def test_a_bad_image_is_named_and_only_it_and_changed_ones_are_done_again(bench):
    bad = bench.images / "05.png"
    whole = bad.read_bytes()
    bad.write_bytes(whole[:500])
    (failure,) = bench.propose().failures
    assert "05.png" in failure
    assert [id for id, found in read_proposals(bench.out).items() if not len(found)] == ["05"]
    with pytest.raises(ConfigError, match=r"other settings \(top 1000 against 5\)"):
        bench.propose(top=5)
    bad.write_bytes(whole)
    save_picture(bench.images / "07.png", noise(7, (60, 40)))
    (bench.folder / "seen").unlink()
    assert not bench.propose().failures
    assert set(bench.seen()) == {"00", "05", "07"}  # the first shows that the plugin gives what it gave
    assert bench.out.read_bytes() == bench.expected()


def test_outputs_are_replaced_only_on_request_and_inputs_never(bench):
    bench.out.write_text("precious")
    with pytest.raises(ConfigError, match="--overwrite"):
        bench.propose()
    assert bench.out.read_text() == "precious"
    bench.propose(overwrite=True)
    (link := bench.folder / "link").symlink_to(bench.images / "00.png")
    for out, format in [(link, "coco"), (bench.images, "detreg"), (bench.folder, "detreg")]:
        with pytest.raises(ConfigError, match="would replace the input"):
            bench.propose(out, format=format, overwrite=True)
    with pytest.raises(ConfigError, match="would replace the input"):
        merge_files([bench.out], bench.out, overwrite=True)


def test_nested_folders_equal_names_and_stray_files(bench):
    folder, out = bench.folder / "фото, #1=é", bench.folder / "out.json"
    for name in ("a/x.JPG", "b/x.jpg", "007.webp", "same.png", "same.bmp", "猫.TIF"):
        save_picture(folder / name)
    for name in ("notes.txt", "a/._x.jpg", "settings.json", "a/x.xml"):
        (folder / name).write_text("{}")
    for _ in range(2):  # the first run's pictures are not the second's inputs
        bench.propose(out, folder, top=1, draw=folder / "drawn", overwrite=True)
    assert [row["image_id"] for row in json.loads(out.read_text())] == [7, "a/x", "b/x", "same.bmp", "same.png", "猫"]
    assert json.loads(out.with_name("out.json.run").read_text())["settings"]["top"] == 1
    with Image.open(folder / "drawn/a/x.boxes.jpg") as picture:
        assert picture.size == (80, 50)
    with pytest.raises(InputError, match=r"both a/x\.JPG .* and b/x\.jpg"):
        bench.propose(bench.folder / "cache", folder, format="detreg")
