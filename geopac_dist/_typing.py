"""Names for the array types that the package passes around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int64]
Shorts: TypeAlias = NDArray[np.int16]
Bools: TypeAlias = NDArray[np.bool_]
Digits: TypeAlias = NDArray[np.uint8]

# A structured array, or one of its elements. Compiled code reads the fields as attributes.
Records: TypeAlias = Any
Record: TypeAlias = Any
