"""What a run asks of its model."""

import logging
from dataclasses import dataclass, replace

from cascadekit.arrays import Pixels
from cascadekit.core.cascade import Cascade, check_confidence, check_min_size
from cascadekit.core.proposals import Proposals
from cascadekit.formats.records import Key

NOTABLE_SHRINKING = 2


@dataclass(eq=False)
class Search:
    """The `top` proposals of each image or, without that, its objects of at least some `confidence`."""

    cascade: Cascade
    top: int | None
    confidence: float | None
    min_size: float | None

    def __post_init__(self) -> None:
        check_confidence(self.confidence)
        check_min_size(self.min_size)
        # A run's record must not tell 16 from 16.0.
        self.top = None if self.top is None else int(self.top)
        self.confidence, self.min_size = (x if x is None else float(x) for x in (self.confidence, self.min_size))
        parts = self.cascade.components(nested=True)
        self._unwanted = {name for _, _, part in parts for name in getattr(part, "working_columns", ())}

    def warn_if_shrunk(self, size: tuple[int, int]) -> bool:
        """Tell the user, and the caller, if an image of this size is shrunk enough to lose small objects."""
        cascade = self.cascade
        if self.min_size is not None or max(size) <= NOTABLE_SHRINKING * cascade.max_side:
            return False
        if (smallest := cascade.smallest_object(size)) <= NOTABLE_SHRINKING * cascade.min_share * cascade.max_side:
            return False
        message = "Images of %d×%d are shrunk, so objects under about %d pixels may be missed: --min-size looks closer."
        logging.getLogger("cascadekit").warning(message, *size, smallest)
        return True

    def __call__(self, pixels: Pixels, id: Key) -> Proposals:
        """Return an image's results, without the columns that components name as their `working_columns`."""
        if self.top is None:
            found = self.cascade.find(pixels, self.confidence, id=id, min_size=self.min_size)
        else:
            found = self.cascade.propose(pixels, self.top, id=id, min_size=self.min_size)
        return replace(found, columns={name: own for name, own in found.columns.items() if name not in self._unwanted})
