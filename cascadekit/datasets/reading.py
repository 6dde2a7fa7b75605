"""One reading of a dataset: its options, and the notes on what was left out or mended."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

CASES_NAMED = 3


@dataclass
class Reading:
    """One call of `read_dataset`, whose arguments are described there."""

    images: Path | None
    origin: int | None
    keypoints: bool
    exif: bool | None
    crowds: bool | None
    scale: bool | None
    skip_missing: bool
    value_range: tuple[float, float] | None
    needs_objects: bool
    label_files: list[Path] = field(default_factory=list)
    _cases: dict[str, list[str]] = field(default_factory=dict)

    def note(self, fault: str, *cases: object) -> None:
        """Record cases of a fault that does not stop the reading."""
        if cases:
            self._cases.setdefault(fault, []).extend(map(str, cases))

    def notes(self) -> tuple[str, ...]:
        """Return a line for each kind of fault, with its count and first cases."""
        return tuple(f"{fault}: {len(cases)}, in {listing(cases)}" for fault, cases in self._cases.items())


def listing(cases: Iterable[object]) -> str:
    """Name the first few cases."""
    distinct = list(dict.fromkeys(map(str, cases)))
    return ", ".join(distinct[:CASES_NAMED]) + (", ..." if len(distinct) > CASES_NAMED else "")
