"""Names for the kinds of array that cross the interfaces."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Indices = NDArray[np.intp]
Pixels = NDArray[np.uint8]
