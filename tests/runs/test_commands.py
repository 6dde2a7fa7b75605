import json
import re
import subprocess
import sys

import pytest
from PIL import Image

from cascadekit.cli import main
from cascadekit.cli.options import FORMATS_HELP
from cascadekit.formats.catalog import DATASETS, SUFFIXES, WRITABLE


def test_help_names_every_format_and_suffix():
    assert {*WRITABLE, *DATASETS} <= set(re.findall(r"[\w-]+", FORMATS_HELP))
    assert all(f"{name} ({suffix}" in FORMATS_HELP for suffix, name in SUFFIXES.items())


def test_results_go_to_standard_output_and_convert_gives_the_same(bench, capsys):
    common = ["propose", str(bench.images), "--top", "3", "--model", str(bench.model)]
    assert main(common) == 0
    direct = capsys.readouterr().out
    assert len(json.loads(direct)) == 3 * bench.count
    assert main([*common, "--out", str(bench.out)]) == main(["convert", str(bench.out)]) == 0
    assert capsys.readouterr().out == direct


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.jpg"], "missing.jpg does not exist"),
        (["gate-1.dist-info/METADATA", "--out", "x.json"], "not a JPEG"),
        (["images", "--format", "xml"], "known: coco, csv"),
        (["images", "--out", "x.pkl"], "--format"),
        (["images", "--jobs", "0"], "jobs"),
        (["images", "--shard", "3/2"], "no shard 3/2"),
        (["images", "--split", "val"], "not a dataset"),
        (["images", "--every", "2"], "frames of videos"),
        (["images", "--min-size", "0"], "min_size"),
        (["images", "--format", "yolo"], "--out"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(bench, capsys, monkeypatch, arguments, cause):
    monkeypatch.chdir(bench.folder)
    before = set(bench.folder.iterdir())
    assert main(["propose", *arguments, "--model", str(bench.model)]) == 1
    out, err = capsys.readouterr()
    assert (out, err.count("\n"), set(bench.folder.iterdir())) == ("", 1, before)
    assert cause in err


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits")
def test_a_huge_image_is_refused_under_a_memory_cap_and_nothing_heavy_is_imported(bench):
    import resource

    Image.new("1", (20_000, 20_000)).save(bench.images / "huge.png")
    script = "import sys; from cascadekit.cli import main; main(); print(*sys.modules)"
    process = bench.start(
        *("-c", script, "propose", bench.images, "--model", bench.model, "--out", bench.out),
        stdout=subprocess.PIPE,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30)),
    )
    modules, message = process.communicate(timeout=120)
    assert "huge.png: the image is 20000×20000, over the limit of 200 megapixels" in message
    assert bench.out.exists()
    assert not {"hydra", "matplotlib", "joblib", "torch", "lxml", "scipy.io", "tqdm", "av"} & set(modules.split())
