"""No run costs a file that is not its own, and no stale or foreign work gets into its output."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

import cascadekit
from cascadekit import ConfigError, InputError
from cascadekit.datasets import read_dataset
from cascadekit.formats import read_proposals
from cascadekit.runs import merge_files, propose_files
from tests.pictures import noise, save_picture


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.name != "lock"}


@pytest.fixture
def refused(shapes, capsys):
    def check(line, cause):
        before = snapshot()
        capsys.readouterr()
        assert shapes(line) == 1
        assert cause in capsys.readouterr().err
        assert snapshot() == before

    return check


def write(name, content=""):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(content)


@pytest.mark.parametrize("out", ["o.csv", "o.proposals", "o --format detreg", "o --format yolo"])
def test_only_the_same_job_replaces_an_output_with_a_failed_image(shapes, refused, out):
    write("photos/c.png")
    for name in "ab":
        save_picture(Path(f"other/photos/{name}.png"))
    assert shapes(f"find photos --out {out}") == 1
    for other in ("other/photos", "other/photos --restart", "photos/a.png"):
        refused(f"find {other} --out {out}", "exists: pass --overwrite")
    Path("photos").rename("archived")
    shutil.copytree("other/photos", "photos")
    refused(f"find photos --out {out}", "exists: pass --overwrite")
    Path("archived/c.png").unlink()
    assert shapes(f"find archived --out {out}") == 0
    assert not list(Path().glob("*.partial"))


def test_another_shard_or_format_is_another_job(shapes, refused):
    write("photos/c.png")
    assert shapes("find photos --shard 1/2 --out o.proposals") == shapes("find photos --out o.csv") == 1
    refused("find photos --shard 2/2 --out o.proposals --restart", "exists: pass --overwrite")
    refused("find photos --out o.csv --format coco", "exists: pass --overwrite")


@pytest.mark.parametrize("out", ["o.json", "o.proposals", "o --format opencv"])
def test_an_output_never_gives_way_to_a_less_complete_one(shapes, capsys, out):
    path, whole = out.split()[0], Path("photos/a.png").read_bytes()
    assert shapes(f"find photos --out {out}") == 0
    write("photos/a.png")
    assert shapes(f"find photos --out {out} --confidence 0 --overwrite") == 1
    assert "is left as it was" in capsys.readouterr().err
    assert len(read_proposals(path)["a"]) == 2
    assert (
        shapes("find photos --out failed.proposals") == shapes(f"convert failed.proposals --out {out} --overwrite") == 1
    )
    assert len(read_proposals(path)["a"]) == 2
    Path("photos/a.png").write_bytes(whole)
    assert shapes(f"find photos --out {out} --confidence 0 --overwrite") == 0
    assert len(read_proposals(path)["a"]) == 3


@pytest.mark.parametrize("name", ["o/embeddings.npy", "o/a.npy", "o/.notes", "o/sub/x.npy"])
def test_a_folder_is_replaced_only_while_all_in_it_is_as_written(shapes, refused, name):
    line = "propose photos --format detreg --out o --overwrite"
    write(name, "mine")
    refused(line, "never replaced")
    shutil.rmtree("o")
    assert shapes(line) == shapes(line) == 0
    write(name, "mine")
    refused(line, "never replaced")


@pytest.mark.parametrize("name", ["job.run", "job.partial", "job.partial/new", "job.partial/journal"])
def test_a_users_files_beside_the_output_stay(refused, name):
    write(name, "mine")
    refused("propose photos --format detreg --out job --overwrite", "move it")


def test_no_file_of_a_dataset_is_replaced_and_no_picture_joins_it(shapes, refused):
    for format in ("voc", "yolo", "coco-dataset"):
        assert shapes(f"find photos --format {format} --out {format}") == 0
    for line in [
        "voc --split train --out voc/ImageSets/Main/train.txt",
        "yolo --out yolo/data.yaml",
        "photos --out coco-dataset/instances.json",
        "yolo/images --out yolo/labels/a.txt",
    ]:
        refused(f"propose {line} --format csv --overwrite", "replace")
    shutil.copy("yolo/labels/a.txt", "photos")
    for line in [
        "yolo --draw yolo/images",
        "yolo/images --crops yolo/images/crops",
        "voc --draw voc/JPEGImages",
        "yolo --format yolo --out yolo/more",
        "photos --crops photos/crops",
    ]:
        refused(f"find {line}", "would count as")
    refused("find photos --format yolo --out new --draw new/drawn", "inside the output")


def test_pictures_of_other_jobs_and_of_people_stay(shapes, refused):
    save_picture(Path("other/a.png"))
    assert (
        shapes("find photos --draw d --crops c --confidence 0")
        == shapes("find photos --draw d --crops c --confidence 0")
        == 0
    )
    for line in ("other --draw d", "other --crops c", "photos --crops c"):
        refused(f"find {line}", "not from this job")
    assert shapes("find photos --draw d --crops c --overwrite", "boxes.model") == 0
    assert sorted(path.name for path in Path("c").iterdir()) == ["a.crop000.jpg", "a.crop001.jpg"]
    refused("find photos d/a.boxes.jpg --draw d --overwrite", "would replace the input")
    save_picture(Path("c/a.crop007.jpg"))
    refused("find photos --crops c --overwrite", "never replaced")


def test_what_a_run_writes_among_its_inputs_is_no_input_next_time(shapes):
    for _ in range(2):
        line = "find photos --draw photos --crops photos/c --format label-studio --out photos/o --overwrite"
        assert shapes(line) == 0
    assert len(json.loads(Path("photos/o/tasks.json").read_text())) == 2


def test_an_unfinished_run_of_other_images_is_not_discarded(bench):
    bench.propose(out := bench.folder / "first.proposals")
    (bench.images / "05.png").write_text("")
    bench.propose(out, overwrite=True)  # held back, and so unfinished
    out.unlink()
    with pytest.raises(ConfigError, match="unfinished run with other images"):
        bench.propose(out, bench.images / "00.png")
    assert bench.propose(out).resumed == bench.count - 1


@pytest.fixture
def reranker(shapes):
    shutil.copy("photos/a.png", "photos/b.png")
    assert shapes("propose photos --out boxes.json") == 0
    return cascadekit.build_cascade({"sources": {"file": {"path": "boxes.json"}}, "layers": [{}]})


def test_the_file_behind_a_setting_is_an_input_and_counts_by_content(shapes, reranker):
    with pytest.raises(ConfigError, match="would replace the input"):
        propose_files(reranker, "photos", "boxes.json", overwrite=True)
    moved = cascadekit.build_cascade(
        {"sources": {"file": {"path": shutil.copy("boxes.json", "b.json")}}, "layers": [{}]}
    )
    propose_files(reranker, "photos", "1.proposals", shard=(1, 2))
    propose_files(moved, "photos", "2.proposals", shard=(2, 2))
    assert merge_files(["1.proposals", "2.proposals"], "merged.csv").images == 2
    write("photos/c.png")
    propose_files(reranker, "photos", "o.csv")
    assert propose_files(reranker, "photos", "o.csv").resumed == 2
    assert shapes("propose photos/a.png photos/b.png --top 1 --out boxes.json --overwrite") == 0
    with pytest.raises(ConfigError, match="other settings"):
        propose_files(reranker, "photos", "o.csv")


PLUGIN = """
from pathlib import Path
import numpy as np
from cascadekit import Windows, hookimpl

class Corner:
    def generate(self, scene):
        return Windows(np.float32([[0, 0, 9, int(Path(__file__).with_name("side.txt").read_text())]]))

@hookimpl
def cascadekit_register(registry):
    registry.add("source", "corner", Corner)
"""


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [("corner.py", PLUGIN + "# another version", "other code"), ("side.txt", "8", "no longer gives")],
    ids=["code", "data"],
)
def test_a_run_does_not_resume_after_its_plugin_has_changed(bench, monkeypatch, name, content, cause):
    monkeypatch.chdir(bench.folder)
    monkeypatch.delitem(sys.modules, "corner", raising=False)
    for own in [("corner.py", PLUGIN), ("side.txt", "7"), ("images/05.png", "")]:
        write(*own)
    write("gate-1.dist-info/entry_points.txt", "[cascadekit]\ngate = corner\n")
    cascadekit.installed.cache_clear()
    bench.cascade = cascadekit.build_cascade({"sources": {"corner": {}}, "layers": [{}]})
    assert [bench.propose().resumed for _ in range(2)] == [0, bench.count - 1]
    write(name, content)
    with pytest.raises(ConfigError, match=cause):
        bench.propose()
    assert bench.propose(restart=True).resumed == 0


def test_shards_of_other_images_with_the_same_names_are_refused(bench):
    parts = [bench.folder / f"{name}.proposals" for name in "abc"]
    for seed, video in enumerate(("videoA", "videoB")):
        for number in range(4):  # all files have one length
            save_picture(bench.folder / f"{video}/frames/{number}.bmp", noise(number or seed))
    bench.propose(parts[0], bench.folder / "videoA", shard=(1, 2))
    bench.propose(parts[1], bench.folder / "videoB", shard=(2, 2))
    with pytest.raises(InputError, match="different images"):
        merge_files(parts[:2], bench.out)


def test_a_repaired_image_needs_only_its_own_shard_again(bench):
    parts, bad = [bench.folder / f"{name}.proposals" for name in "ab"], bench.images / "05.png"
    whole = bad.read_bytes()
    bad.write_bytes(whole[:500])
    for number, part in enumerate(parts, 1):
        bench.propose(part, shard=(number, 2))
    bad.write_bytes(whole)
    bench.propose(parts[1], shard=(2, 2))
    merge_files(parts, bench.out)
    assert bench.out.read_bytes() == bench.expected()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
@pytest.mark.parametrize("out", ["o.json", "o.csv", "o.proposals", "o --format voc", "o --format label-studio"])
def test_long_and_undecodable_names(shapes, out):
    for name in ("x" * 250, "x" * 249 + "y", os.fsdecode(b"caf\xe9"), "line\nbreak & <more>"):
        shutil.copy("photos/a.png", f"photos/{name}.png")
    assert shapes(f"find photos --out {out} --draw d --crops c") == 0
    assert [len(list(Path(folder).iterdir())) for folder in "dc"] == [6, 10]
    if "." in out:
        assert len(read_proposals(shutil.copy(out, f"copy{out}"))["caf%E9"]) == 2
    elif "voc" in out:
        assert [len(example.boxes) for example in read_dataset("o")] == [2, 0, 2, 2, 2, 2]
