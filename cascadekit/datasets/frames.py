"""Decides which pixels an image's labels refer to: turned by its EXIF orientation or not, and at what scale."""

from collections.abc import Sequence
from typing import NamedTuple

from cascadekit.datasets.example import UNKNOWN_SIZE
from cascadekit.datasets.labels import Entry
from cascadekit.datasets.reading import Reading
from cascadekit.errors import InputError
from cascadekit.images.header import Header

Size = tuple[int, int]

OVERHANG = 0.02  # the share of a side by which boxes may leave a frame and still fit it
ASPECT_ERROR = 0.005  # beyond the rounding of each side to a pixel


class Frame(NamedTuple):
    """The size of the pixels to read, whether their orientation is applied, and the size that the boxes are for."""

    size: Size
    exif: bool
    labelled: Size


def frames_of(entries: Sequence[Entry], headers: Sequence[Header | None], reading: Reading) -> list[Frame]:
    """Return each image's frame. What one image's labels prove holds for the like images that cannot tell."""
    pairs = [(entry, header) for entry, header in zip(entries, headers, strict=True) if header is not None]
    signs = {entry: sign for entry, header in pairs if (sign := _shows_turn(entry, header)) is not None}
    of_stored = {signs[entry] for entry, header in pairs if entry in signs and _states(entry, header, turned=False)}
    of_all = set(signs.values())
    wrong_sizes = {(entry.size, header.stored_size) for entry, header in pairs if _outgrows(entry, header)}
    frames = []
    for entry, header in zip(entries, headers, strict=True):
        if header is None:
            size = entry.labelled_size or UNKNOWN_SIZE
            frames.append(Frame(size, reading.exif is not False, size))
            continue
        seen = {signs[entry]} if entry in signs else of_stored if _states(entry, header, turned=False) else of_all
        exif = _is_turned(entry, header, min(seen) if len(seen) == 1 else None, reading)
        frames.append(_frame(entry, header, exif, (entry.size, header.stored_size) in wrong_sizes, reading))
    return frames


def _outgrows(entry: Entry, header: Header) -> bool:
    """Tell whether boxes fit the image but not the smaller size that is stated for it."""
    size = entry.labelled_size
    if size is None or max(size) >= max(header.stored_size):
        return False
    ways = [(size, header.size(_states(entry, header, turned=True)))]
    if header.size(True) != header.stored_size:
        ways.append(((size[1], size[0]), header.size(not _states(entry, header, turned=True))))
    return not any(_fits(entry, stated) for stated, _ in ways) and any(_fits(entry, own) for _, own in ways)


def _shows_turn(entry: Entry, header: Header) -> bool | None:
    """Return whether the labels are for the turned image, if their size or their boxes prove it.

    The stored size proves nothing: some exporters state it beside boxes that were drawn on the turned image.
    """
    if header.size(True) == header.stored_size:
        return None
    if _states(entry, header, turned=True):
        return True
    stored = entry.labelled_size if entry.labelled_size and _states(entry, header, False) else header.stored_size
    fits_turned, fits_stored = _fits(entry, (stored[1], stored[0])), _fits(entry, stored)
    return fits_turned if fits_turned != fits_stored else None


def _is_turned(entry: Entry, header: Header, sign: bool | None, reading: Reading) -> bool:
    if header.orientation == 1:
        return reading.exif is not False
    if reading.exif is False and entry.objects and _states(entry, header, turned=True):
        reading.note("images turned in spite of --exif ignore, as their labels state the turned size", entry.image)
        return True
    if reading.exif is not None:
        return reading.exif
    if entry.is_upright or sign:
        return True
    states_stored = _states(entry, header, turned=False)
    if sign is None and states_stored and entry.objects:
        raise InputError(
            f"{entry.image} has an EXIF orientation, and its labels do not show which way up they were drawn: pass "
            "--exif apply if the labelling tool showed it upright, as current ones do, or else --exif ignore"
        )
    if sign is False or states_stored:
        reading.note("images labelled without their EXIF orientation, and so read without it", entry.image)
        return False
    if entry.objects:
        reading.note("images taken to be labelled with their EXIF orientation applied (see --exif)", entry.image)
    return True


def _frame(entry: Entry, header: Header, exif: bool, is_size_wrong: bool, reading: Reading) -> Frame:
    size, labelled = header.size(exif), entry.labelled_size
    if labelled is not None and _states(entry, header, turned=not exif):
        labelled = labelled[1], labelled[0]
    if labelled is None or labelled == size:
        return Frame(size, exif, size)
    case = f"{entry.image} (labelled {labelled[0]}×{labelled[1]}, is {size[0]}×{size[1]})"
    scale = reading.scale
    if scale is None:
        is_rounded = max(abs(labelled[0] - size[0]), abs(labelled[1] - size[1])) <= 1
        if not (is_rounded or _same_aspect(labelled, size)) and entry.objects and reading.needs_objects:
            raise InputError(
                f"{case} has another shape than its labels state: pass --labelled-size scale if it was stretched "
                "after labelling, or --labelled-size ignore if the boxes are in its own pixels"
            )
        scale = _same_aspect(labelled, size) and not (is_rounded or is_size_wrong)
    if scale:
        reading.note("images resized after labelling, whose boxes were scaled (see --labelled-size)", case)
    else:
        reading.note("images whose labelled size is wrong, and whose boxes are taken to be in their own pixels", case)
    return Frame(size, exif, labelled if scale else size)


def _states(entry: Entry, header: Header, turned: bool) -> bool:
    """Tell whether the labelled size has the shape of the turned image, or of the stored one, and not the other's."""
    size, own, other = entry.labelled_size, header.size(turned), header.size(not turned)
    if size is None or size == other:
        return False
    return size == own or (_same_aspect(size, own) and not _same_aspect(size, other))


def _same_aspect(first: Size, second: Size) -> bool:
    (width, height), (large_width, large_height) = sorted([first, second], key=max)
    error = abs(width * large_height - height * large_width)
    return error <= max(large_width, large_height) + ASPECT_ERROR * width * large_height


def _fits(entry: Entry, size: Size) -> bool:
    right, bottom = (side * (1 + OVERHANG) + 1 for side in size)
    return all(one.box[2] <= right and one.box[3] <= bottom for one in entry.objects if not one.is_relative)
