"""What each consumer calls an image."""

import re
from pathlib import Path

from cascadekit.errors import InputError
from cascadekit.formats.records import Key, Name, Run


def number_in(id: Key) -> int | None:
    """Return the number that an id spells. As in Python's `int`, 2008_000001 is 2008000001."""
    return int(id) if len(str(id)) < 256 and re.fullmatch(r"[0-9]+(_[0-9]+)*", str(id)) else None


def plain_id(name: Name, run: Run) -> Key:
    """The dataset's id as it is."""
    return name.id


def coco_id(name: Name, run: Run) -> Key:
    """A COCO file's id as it is; any other as an integer if it is all digits."""
    number = None if run.layout == "coco" or "_" in str(name.id) else number_in(name.id)
    return name.id if number is None else number


def pcl_id(name: Name, run: Run) -> Key:
    """The id in the COCO-style file that PCL reads, which for VOC images is their number."""
    number = None if run.layout == "coco" else number_in(name.id)
    return name.id if number is None else number


def wetectron_id(name: Name, run: Run) -> Key:
    """A number, which wetectron takes from a VOC image's name."""
    id = pcl_id(name, run)
    if isinstance(id, str) and run.layout != "coco":
        raise InputError(f"wetectron looks images up by number, but {name.file} has the id {id!r}: rename the images")
    return id


def folder_and_file(name: Name, run: Run) -> Key:
    """The file's name with its parent folder, joined by this system's separator."""
    return str(Path(name.file))


def stem(name: Name, run: Run) -> Key:
    """The file's name without its suffix."""
    return Path(name.file).stem


def before_first_dot(name: Name, run: Run) -> Key:
    """The file's name up to its first dot."""
    return Path(name.file).name.partition(".")[0]
