"""OUT.run: the JSON file beside an output that says how it was made, and shows whether it has changed since."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from cascadekit.errors import InputError
from cascadekit.files import checksum, fitted, printable, read_bytes
from cascadekit.formats.records import Habit, Run


class Description(msgspec.Struct):
    """What the file holds, besides the other fields of `Run`.

    Attributes:
        exif: Which way up the boxes are. None if that differs between images.
        checksums: Of each file by its path in a folder, or of a single file under ".".
        images: Each image's "parent folder/file name" by the format's key, also of those without boxes.
        failures: The cause for each image that could not be done, by the same keys.
    """

    format: str
    exif: Habit
    settings: dict[str, Any]
    checksums: dict[str, str] = {}
    images: dict[str, str] = {}
    failures: dict[str, str] = {}

    def encoded(self, run: Run) -> bytes:
        """Return the file's content."""
        fields = {"format": self.format, "exif": self.exif, **msgspec.to_builtins(run), **msgspec.to_builtins(self)}
        return msgspec.json.format(msgspec.json.encode(fields)) + b"\n"


def description_path(output: Path) -> Path:
    """Return where an output's description is."""
    return output.with_name(fitted(output.name) + ".run")


def description_beside(output: Path) -> Description | None:
    """Return the description, if cascadekit has written one. The output may have changed since."""
    with suppress(InputError, msgspec.MsgspecError, UnicodeError, RecursionError):
        return msgspec.json.decode(read_bytes(description_path(output)), type=Description)
    return None


def description_of(output: Path) -> Description | None:
    """Return the description, if the output is still the one that it describes."""
    description = description_beside(output)
    return description if description and description.checksums == checksums(output) else None


def checksums(output: Path) -> dict[str, str]:
    """Return the checksums of a file, or of all in a folder. Links are not followed, and have an empty one."""
    if not output.is_dir():
        return {".": checksum(output)}
    found = {}
    for parent, folders, files in os.walk(output):
        for path in map(Path(parent).joinpath, folders + files):
            if (is_link := path.is_symlink()) or not path.is_dir():
                name = printable(path.relative_to(output).as_posix())
                found[name] = checksum(path) if path.is_file() and not is_link else ""
    return dict(sorted(found.items()))
