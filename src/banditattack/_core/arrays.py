"""Array types, and the operations that NumPy would do slowly on short arrays or by allocating."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from banditattack._core.jit import jit_inline

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]


def get_readonly_view(values: Any) -> np.ndarray:
    """Return `values` as an array that cannot be written to."""
    view = np.asarray(values).view()
    view.flags.writeable = False
    return view


@jit_inline
def compute_dot_product(left: Any, right: Any) -> float:
    """Return the inner product of two vectors."""
    total = 0.0
    for index in range(len(right)):
        total += left[index] * right[index]
    return total


@jit_inline
def copy_array(source: Any, destination: Any) -> None:
    """Copy a vector to the start of `destination`."""
    for index in range(len(source)):
        destination[index] = source[index]
