"""A TIFF page that is decoded a few rows at a time, for one whose values would not fit in memory beside its pixels."""

from typing import Any

import numpy as np

PLAIN_ROWS = 3  # of an uncompressed page that are read at once


class PageRows:
    """Gives rows of a page's (H, W, C) values. It keeps the last strip, or row of tiles, that it decoded."""

    def __init__(self, page: Any) -> None:
        self._page = page
        self._planes, _, height, width, samples = page.shaped
        self.shape: tuple[int, ...] = (height, width, self._planes * samples)
        self.dtype: np.dtype = page.dtype
        self._step = PLAIN_ROWS if page.is_final else page.tilelength or page.rowsperstrip
        self._kept = -1, np.empty(0)

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        numbers = np.arange(self.shape[0])[rows]
        values = np.empty((len(numbers), *self.shape[1:]), self.dtype)
        for index, (strip, row) in enumerate(zip(*np.divmod(numbers, self._step), strict=True)):
            if strip != self._kept[0]:
                planes = [self._strip(plane, int(strip)) for plane in range(self._planes)]
                self._kept = strip, planes[0] if len(planes) == 1 else np.dstack(planes)
            values[index] = self._kept[1][row]
        return values

    def _strip(self, plane: int, number: int) -> np.ndarray:
        page, file, (height, width, _) = self._page, self._page.parent.filehandle, self.shape
        top, samples = number * self._step, page.shaped[-1]
        count = min(self._step, height - top)
        if page.is_final:
            file.seek(page.dataoffsets[0] + (plane * height + top) * width * samples * self.dtype.itemsize)
            stored = file.read_array(page.parent.byteorder + self.dtype.char, count * width * samples)
            return np.reshape(stored, (count, width, samples))
        across = -(-width // (page.tilewidth or width))
        first = (plane * -(-height // self._step) + number) * across
        values = np.full((count, width, samples), page.nodata, self.dtype)  # GDAL leaves out empty tiles
        for index in range(first, first + across):
            file.seek(page.dataoffsets[index])
            content = file.read(page.databytecounts[index]) if page.dataoffsets[index] else None
            part, (*_, left, _), _ = page.decode(content or None, index, jpegtables=page.jpegtables)
            if part is not None:
                values[:, left : left + part.shape[2]] = part[0, :count, : width - left]
        return values
