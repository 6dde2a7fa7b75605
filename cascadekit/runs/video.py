"""Reads and writes video files, with PyAV."""

from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from cascadekit.arrays import Pixels
from cascadekit.errors import InputError
from cascadekit.files import open_regular
from cascadekit.images.orientation import STEPS, turned_pixels
from cascadekit.images.sizes import MAX_PIXELS

# FFmpeg's name for each container. Others are refused: a playlist, whatever its suffix, would open further files.
CONTAINERS = {
    "mov": (".mp4", ".m4v", ".mov", ".3gp"),
    "matroska": (".mkv", ".webm"),
    "avi": (".avi",),
    "mpegts": (".mts", ".m2ts", ".ts"),
    "mpeg": (".mpg", ".mpeg"),
    "asf": (".wmv",),
    "flv": (".flv",),
    "ogg": (".ogv",),
}
SUFFIXES = frozenset(chain.from_iterable(CONTAINERS.values()))
TICK = Fraction(1, 90_000)  # seconds; of the videos that are written
USUAL_RATE = 25
ROUNDING = 0.1  # seconds by which a whole Matroska file may fall short of its stated length


@dataclass(frozen=True)
class Frame:
    """A decoded frame. Its number counts from 0, and `pixels()` gives it as RGB, with or without its orientation."""

    number: int
    seconds: float
    orientation: int
    is_damaged: bool
    pixels: Callable[[bool], Pixels]


class VideoEndError(InputError):
    """A video cannot be read from the frame `number` on."""

    def __init__(self, path: str, number: int, cause: str) -> None:
        super().__init__(f"cannot read the video {path} from frame {number} on: {cause}")
        self.number = number


def frames_of(path: str) -> Generator[Frame]:
    """Yield a video's frames in order. Those before a `VideoEndError` are the ones that the whole file has."""
    import av
    from av.video.reformatter import VideoReformatter

    number, orientation, converter = 0, 1, VideoReformatter()
    try:
        with _opened(path) as container:
            still = av.stream.Disposition.attached_pic
            if (stream := next((one for one in container.streams.video if not one.disposition & still), None)) is None:
                raise EOFError("it has no pictures")
            if stream.codec_context is None:
                raise EOFError("there is no decoder for its codec")
            stream.codec_context.thread_count = 1
            stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
            interval = 1 / float(stream.guessed_rate or USUAL_RATE)
            for frame in _decoded(container, stream, interval):
                orientation = orientation if number else _orientation(frame)
                seconds = number * interval if frame.time is None else frame.time
                yield Frame(
                    number, seconds, orientation, frame.is_corrupt, partial(_rgb, converter, frame, orientation)
                )
                number += 1
            if not number:
                raise EOFError("it has no frames")
    except av.InvalidDataError as error:
        raise VideoEndError(path, number, "it is truncated or damaged" + ", or no video" * (not number)) from error
    except (av.FFmpegError, EOFError, OSError, InputError) as error:
        raise VideoEndError(path, number, getattr(error, "strerror", None) or str(error)) from error


def comment_of(path: Path) -> str:
    """Return a video's comment, or nothing if it cannot be read."""
    import av

    try:
        with _opened(str(path)) as container:
            return str(container.metadata.get("comment", ""))
    except av.FFmpegError, OSError, InputError:
        return ""


def write_video(pictures: Iterable[tuple[float, Image.Image]], path: Path, comment: str) -> None:
    """Write pictures, each with its time in seconds, as H.264 in MP4, which browsers play."""
    import av

    with av.open(str(path), "w", format="mp4") as container:
        container.metadata["comment"] = comment
        stream = container.add_stream("h264", options={"preset": "veryfast", "crf": "20"})
        codec = stream.codec_context
        stream.time_base, codec.time_base, codec.max_b_frames = TICK, TICK, 0
        start, tick, step = None, -1, int(1 / TICK / USUAL_RATE)
        for seconds, picture in pictures:
            if start is None:
                start = seconds
                codec.width, codec.height = (side + side % 2 for side in picture.size)  # its colours need even sides
            frame = av.VideoFrame.from_ndarray(np.asarray(picture), "rgb24")
            frame.pts, frame.time_base = round((seconds - start) / TICK), TICK
            if frame.pts <= tick:  # the clock of a broadcast may jump back
                frame.pts = tick + step
            tick = frame.pts
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def _opened(path: str) -> Any:
    import av

    open_regular(Path(path)).close()
    options = {"format_whitelist": ",".join(CONTAINERS), "protocol_whitelist": "file"}
    return av.open(f"file:{path}", container_options=options)


def _decoded(container: Any, stream: Any, interval: float) -> Iterator[Any]:
    import av

    last = None
    try:
        for packet in _whole_packets(container, stream, interval):
            try:
                for last in stream.decode(packet):
                    yield last
            except av.InvalidDataError:
                if last is not None:  # a recording may start between two key frames
                    raise
    except av.FFmpegError, EOFError:
        # The decoder still holds a few frames. Those after a gap would get the numbers of the frames that are lost.
        for frame in stream.decode(None):
            if last is not None and not 0 < (frame.time or 0) - (last.time or 0) < 1.5 * interval:
                break
            yield (last := frame)
        raise
    yield from stream.decode(None)


def _whole_packets(container: Any, stream: Any, interval: float) -> Iterator[Any]:
    """FFmpeg takes a truncated file for one that ends there, so compare what came with what the file states."""
    count, ticks, seconds, doubtful = 0, 0, 0.0, None
    for packet in container.demux():
        if packet.size and packet.pts is not None:
            seconds = max(seconds, (packet.pts + (packet.duration or 0)) * float(packet.time_base))
        if packet.size and packet.stream is stream:
            if doubtful is not None:  # it was not the file's end, so the decoder may judge
                yield doubtful
            count, ticks, doubtful = count + 1, (packet.dts or 0) + 1, packet if packet.is_corrupt else None
            if doubtful is None:
                yield packet
    kind, is_short = container.format.name.partition(",")[0], False
    if kind == "mov":
        is_short = count < sum(entry.size > 0 for entry in stream.index_entries)
    elif kind == "avi":
        is_short = (stream.frames - ticks) * float(stream.time_base) > 0.9 * interval
    elif kind == "matroska":
        is_short = seconds < (container.duration or 0) / 1e6 - max(ROUNDING, 1.5 * interval)
    if is_short or doubtful is not None:
        raise EOFError("it is truncated")


def _orientation(frame: Any) -> int:
    """Return the EXIF orientation that does what the display matrix says."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 1
    a, b, _, c, d = np.frombuffer(matrix, np.int32, 5).tolist()
    steps = (True, c < 0, b < 0) if abs(b) > abs(a) else (False, a < 0, d < 0)
    return next(orientation for orientation, own in STEPS.items() if own == steps)


def _rgb(converter: Any, frame: Any, orientation: int, exif: bool) -> Pixels:
    pixels = np.ascontiguousarray(converter.reformat(frame, format="rgb24", threads=1).to_ndarray())
    return turned_pixels(pixels, orientation if exif else 1)
