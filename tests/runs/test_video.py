import json
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from cascadekit.datasets import read_dataset
from cascadekit.formats import read_proposals, read_run
from cascadekit.runs import find_files
from cascadekit.runs.video import VideoEndError, frames_of
from tests.runs.shapes import model

COUNT = 30
CODECS = {"mp4": "h264", "mkv": "h264", "ts": "h264", "avi": "mjpeg", "webm": "vp8", "mov": "mpeg4"}


def box(number):
    return [2 * number, 8, 2 * number + 16, 32]


def save_video(name, turn=None, times=range(COUNT), sound=0):
    """A white block that moves right, on a dark ground whose noise makes every frame take room."""
    Path(name).parent.mkdir(exist_ok=True)
    suffix = name.rpartition(".")[2]
    with av.open(name, "w", options={"movflags": "faststart"} if suffix in ("mp4", "mov") else {}) as container:
        stream = container.add_stream(CODECS[suffix], 10, width=96, height=64, bit_rate=400_000)
        stream.codec_context.pix_fmt = "yuvj420p" if suffix == "avi" else "yuv420p"
        audio = container.add_stream("mp2", 16_000, layout="mono") if sound else None
        if turn:
            stream.set_display_rotation(turn[0], hflip=turn[1])
        for number, time in enumerate(times):
            pixels = np.random.default_rng(number).integers(0, 20, (64, 96, 3), np.uint8)
            pixels[8:32, 2 * number : 2 * number + 16] = 255
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = time, Fraction(1, 10)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if sound:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 16_000 * sound), np.int16), "s16", "mono")
            silence.sample_rate, silence.pts = 16_000, 0
            container.mux([*audio.encode(silence), *audio.encode()])
    return Path(name)


def boxes_in(path):
    return {id: found.boxes.tolist() for id, found in read_proposals(path).items()}


def test_frames_are_ids(shapes, capsys):
    save_video("clip.mp4")
    assert shapes("find clip.mp4 --every 7") == 0
    results = json.loads(capsys.readouterr().out)
    assert [(one["image_id"], one["bbox"][0]) for one in results] == [(n, 2 * n) for n in range(0, COUNT, 7)]
    save_video("photos/other.avi")
    assert shapes("find photos --out a.csv") == shapes("find photos clip.mp4 --every 20 --out b.csv") == 0
    assert "videos left out" in capsys.readouterr().err
    assert list(boxes_in("a.csv")) == ["a", "b"]
    assert list(boxes_in("b.csv")) == ["a", "b", "other/000000", "other/000020", "clip/000000", "clip/000020"]


def test_workers_and_shards_give_the_same_bytes(shapes):
    save_video("clips/a.mp4"), save_video("clips/b.mkv")
    for options in ("--out o", "--jobs 2 --out jobs", "--shard 1/2 --out 1", "--shard 2/2 --out 2"):
        assert shapes(f"find clips --every 2 {options}.proposals") == 0
    assert shapes("merge 1.proposals 2.proposals --out merged.proposals") == 0
    assert len({Path(f"{name}.proposals").read_bytes() for name in ("o", "jobs", "merged")}) == 1
    assert boxes_in("o.proposals")["b/000028"] == [box(28)]
    assert {"av", "onnxruntime"} <= set(read_run("o.proposals").libraries)


def test_an_interrupted_run_resumes_and_draws_the_whole_video(shapes):
    save_video("clips/a.mp4"), save_video("clips/b.mp4", times=[*range(20), *range(30, 40)])
    cascade, seen = model(), []

    def find(pixels, *arguments, id, **options):
        seen.append(id)
        if seen.count("b/000012") == 1 and id == "b/000012":
            raise KeyboardInterrupt
        return type(cascade).find(cascade, pixels, *arguments, id=id, **options)

    cascade.find = find
    with pytest.raises(KeyboardInterrupt):
        find_files(cascade, "clips", "o.proposals", every=3, draw="clips")
    report = find_files(cascade, "clips", "o.proposals", every=3, draw="clips")
    assert (report.images, report.resumed, seen.count("b/000009")) == (20, 14, 1)
    find_files(cascade, "clips", "clean.proposals", every=3)
    assert Path("o.proposals").read_bytes() == Path("clean.proposals").read_bytes()
    drawn = list(frames_of("clips/b.boxes.mp4"))
    np.testing.assert_allclose([frame.seconds for frame in drawn], [0, 0.3, 0.6, 0.9, 1.2, 1.5, 1.8, 3.1, 3.4, 3.7])
    assert all(np.ptp(frame.pixels(True)[27, 6 * frame.number + 8]) > 30 for frame in drawn)  # the mask's tint


@pytest.mark.parametrize("suffix", CODECS)
def test_a_truncated_video_gives_the_frames_before_its_end(tmp_path, suffix):
    path = save_video(str(tmp_path / f"clip.{suffix}"))
    content, whole = path.read_bytes(), [frame.pixels(True) for frame in frames_of(str(path))]
    with av.open(path) as container:
        starts = [packet.pos for packet in container.demux() if packet.size]
    assert len(whole) == COUNT
    # A transport stream states no length, so only a cut inside a frame shows.
    for cut in [start + inside for start in starts[14:19] for inside in (0, 400)[suffix == "ts" :]]:
        path.write_bytes(content[:cut])
        frames, end = [], None
        try:
            frames.extend(frames_of(str(path)))
        except VideoEndError as error:
            end = error.number
        assert end == len(frames) or any(frame.is_damaged for frame in frames)
        assert 10 <= len(frames) <= 19
        assert all(one.is_damaged or np.array_equal(one.pixels(True), whole[one.number]) for one in frames)


@pytest.mark.parametrize("suffix", ["mkv", "mp4", "avi"])
def test_longer_sound_and_uneven_times_are_no_truncation(tmp_path, suffix):
    path = save_video(str(tmp_path / f"clip.{suffix}"), times=[0, 1, 2, 9, 10, 30], sound=5)
    assert len(list(frames_of(str(path)))) == 6


def test_a_run_names_the_frame_where_a_video_ends_and_keeps_the_rest(shapes, capsys):
    whole = (path := save_video("clip.avi")).read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    assert shapes("find clip.avi --out o.json --draw d") == 1
    (end,) = read_proposals("o.json").failures
    assert f"clip.avi from frame {end} on: it is truncated" in capsys.readouterr().err
    assert boxes_in("o.json") == {**{str(number): [box(number)] for number in range(int(end))}, end: []}
    assert len(list(frames_of("d/clip.boxes.mp4"))) == int(end) > 8


@pytest.mark.parametrize("content", [b"", b"no video" * 99, b"ffconcat version 1.0\nfile real.mp4\n"])
def test_what_is_no_video_gets_one_line(shapes, capsys, content):
    save_video("real.mp4")
    Path("clip.mp4").write_bytes(content)
    assert shapes("find clip.mp4 --out o.json") == 1
    assert capsys.readouterr().err.count("\n") == 1
    assert not list(Path().glob("o.json*"))


@pytest.mark.parametrize("degrees", [90, 180, -90])
def test_a_video_is_turned_as_players_turn_it(shapes, degrees):
    save_video("clip.mp4", (degrees, False))
    assert (
        shapes("find clip.mp4 --every 99 --out a.csv")
        == shapes("find clip.mp4 --every 99 --out b.csv --exif ignore")
        == 0
    )
    x, y, width, height = cv2.boundingRect((cv2.VideoCapture("clip.mp4").read()[1][..., 0] > 128).view(np.uint8))
    assert boxes_in("a.csv")["0"] == [[x, y, x + width, y + height]] != [box(0)] == boxes_in("b.csv")["0"]


def test_a_mirrored_video_with_an_odd_name_and_title(shapes):
    path = save_video("clip.mp4", (0, True))
    Path("a:b%d.mp4").write_bytes(path.read_bytes().replace(b"Lavf", b"\xe9\xff\xfe "))
    assert shapes("find a:b%d.mp4 --every 99 --out a.csv") == 0
    assert boxes_in("a.csv") == {"0": [[80, 8, 96, 32]]}


def test_frames_become_a_dataset_and_crops(shapes):
    save_video("clip.mp4")
    assert shapes("find clip.mp4 --every 10 --out o.proposals --crops c", "boxes.model") == 0
    assert shapes("convert o.proposals --format yolo --out o --images clip.mp4") == 0
    dataset = read_dataset("o")
    assert [example.path.name for example in dataset] == [f"clip_0000{n}0.jpg" for n in range(3)]
    np.testing.assert_allclose(dataset[2].boxes, [box(20)], atol=1e-3)
    assert dataset[2].image()[8:32, 40:56].min() > 200
    assert read_proposals("o.proposals", dataset=dataset)[dataset[2].id].boxes.tolist() == [box(20)]
    assert sorted(path.name for path in Path("c").iterdir()) == [f"clip_0000{n}0.crop000.jpg" for n in range(3)]
    assert Image.open("c/clip_000010.crop000.jpg").size == (16, 24)
