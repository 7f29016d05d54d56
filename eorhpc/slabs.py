"""Reads a caller's large array on several threads, whatever its type and layout."""

import numpy as np

from eorhpc import checks
from eorhpc.threads import split, thread_map

#: A slab of this many values stays in cache.
SLAB_VALUES = 2**17


def slabs(array: np.ndarray, axis: int = 0) -> list[slice]:
    return [slice(*ends) for ends in split(array.shape[axis], array.size // SLAB_VALUES)]


def finite_range(name: str, array: np.ndarray, threads: int) -> tuple[float, float]:
    """As `checks.finite_range`."""
    ordered = array.T if array.flags.f_contiguous else array
    ranges = thread_map(lambda at: (ordered[at].min(), ordered[at].max()), slabs(ordered), threads)
    return checks.finite_range(name, np.array(ranges) if np.isfinite(ranges).all() else array)


def is_transposed(cube: np.ndarray) -> bool:
    """Whether neighbours in memory lie along the first axis rather than the last."""
    return abs(cube.strides[0]) < abs(cube.strides[2])


def scale_part(out: np.ndarray, part: np.ndarray, scale: float, offset: float) -> None:
    """Set `out` to (part - offset) × scale, worked in float32 at least."""
    if part.dtype.itemsize < 4:
        part = part.astype(np.float32)
    np.multiply(part - offset if offset else part, scale, out=out, casting="unsafe")


def scale_into(
    out: np.ndarray, cube: np.ndarray, scale: float, threads: int, offset: float = 0
) -> None:
    """Set `out`, whose last axis is contiguous, to (cube - offset) × scale."""

    def rows(at: slice) -> None:
        scale_part(out[at], cube[at], scale, offset)

    def transposed(at: slice) -> None:
        # Through a compact copy, which turns in cache. Its odd stride spreads it over the cache.
        part = cube[:, at].T
        copy = np.empty((len(part), part[0].size + 16), np.float32)[:, :-16].reshape(part.shape)
        scale_part(copy, part, scale, offset)
        out[:, at] = copy.T

    if is_transposed(cube):
        thread_map(transposed, slabs(cube, 1), threads)
    else:
        thread_map(rows, slabs(cube), threads)
