"""Three-dimensional real transforms in float32, one cache-sized slab at a time.

A slab's plan is estimated, never measured, and is the same on every thread. So the bits of a
result never vary, no time goes to planning, and the whole still beats one measured 3D plan.
"""

import threading
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import pyfftw
import scipy.fft

from eorhpc.slabs import is_transposed, scale_into, scale_part
from eorhpc.threads import thread_ranges

Shape = tuple[int, ...]
#: Gives the factors for the modes [:, y, :].
Transfer = Callable[[int], np.ndarray]


class _SlabPlans:
    def __init__(self, shape: Shape) -> None:
        nx, ny, nz = shape
        half = nz // 2 + 1
        padded = -(-half // 8) * 8  # whole cache lines

        self.plane = pyfftw.zeros_aligned((ny, nz), np.float32, n=64)
        self.plane_modes = pyfftw.zeros_aligned((ny, padded), np.complex64, n=64)[:, :half]
        source, target = pyfftw.zeros_aligned((2, nx, padded), np.complex64, n=64)
        self.source, self.target = source[:, :half], target[:, :half]
        self.plane_forward = _plan(self.plane, self.plane_modes, (ny, nz), "FORWARD")
        self.plane_inverse = _plan(self.plane_modes, self.plane, (ny, nz), "BACKWARD")
        self.x_forward = _plan(source, target, (nx,), "FORWARD")
        self.x_inverse = _plan(source, target, (nx,), "BACKWARD")


def _plan(source: np.ndarray, target: np.ndarray, sizes: Shape, sign: str) -> Callable[[], None]:
    """An unnormalised transform along the first axes, which have these `sizes` in real space."""
    axes = tuple(range(len(sizes)))
    if all(map(_suits_fftw, sizes)):
        return pyfftw.FFTW(source, target, axes, f"FFTW_{sign}", flags=["FFTW_ESTIMATE"]).execute
    if sign == "FORWARD":
        transform = scipy.fft.fftn if source.dtype == target.dtype else scipy.fft.rfftn
    else:
        transform = scipy.fft.ifftn if source.dtype == target.dtype else scipy.fft.irfftn
    norm = "backward" if sign == "FORWARD" else "forward"
    return lambda: np.copyto(target, transform(source, sizes, axes, norm, overwrite_x=True))


def _suits_fftw(size: int) -> bool:
    """On long odd or rough sizes, its estimated plans are up to five times slower than scipy."""
    return size <= 64 or (size % 4 == 0 and scipy.fft.next_fast_len(size, real=True) == size)


@lru_cache(maxsize=256)
def _plans(shape: Shape, thread: int) -> _SlabPlans:
    return _SlabPlans(shape)


def _each_slab(
    work: Callable[[_SlabPlans, int], None], shape: Shape, axis: int, threads: int
) -> None:
    def stretch(start: int, stop: int) -> None:
        plans = _plans(shape, threading.get_ident())
        for index in range(start, stop):
            work(plans, index)

    thread_ranges(stretch, shape[axis], threads)


def empty_modes(shape: Shape) -> np.ndarray:
    return np.empty((shape[0], shape[1], shape[2] // 2 + 1), np.complex64)


def field_in(modes: np.ndarray, depth: int) -> np.ndarray:
    """The real field of last side `depth` that shares the memory of `modes`."""
    return modes.view(np.float32)[:, :, :depth]


def frequencies(size: int, half: bool = False) -> np.ndarray:
    """The integer frequency at each place along an axis; `half` for the last axis."""
    places = np.arange(size // 2 + 1 if half else size, dtype=np.int64)
    return places if half else np.where(2 * places < size, places, places - size)


def forward(
    field: np.ndarray,
    threads: int,
    out: np.ndarray | None = None,
    offset: float = 0,
    scale: float = 1,
) -> np.ndarray:
    """`numpy.fft.rfftn((field - offset) * scale)`. In place if `field` is `field_in(out)`."""
    modes = empty_modes(field.shape) if out is None else out
    if is_transposed(field):
        scale_into(field_in(modes, field.shape[2]), field, scale, threads, offset)
        field, offset, scale = field_in(modes, field.shape[2]), 0, 1

    def planes(plans: _SlabPlans, x: int) -> None:
        scale_part(plans.plane, field[x], scale, offset)
        plans.plane_forward()
        modes[x] = plans.plane_modes

    def along_x(plans: _SlabPlans, y: int) -> None:
        plans.source[:] = modes[:, y]
        plans.x_forward()
        modes[:, y] = plans.target

    _each_slab(planes, field.shape, 0, threads)
    _each_slab(along_x, field.shape, 1, threads)
    return modes


def inverse(
    modes: np.ndarray,
    depth: int,
    threads: int,
    transfer: Transfer | None = None,
    out: np.ndarray | None = None,
) -> np.ndarray:
    """`numpy.fft.irfftn(modes * transfer)`, as `field_in(out)`. `out` may be `modes` itself."""
    shape = (*modes.shape[:2], depth)
    store = np.empty_like(modes) if out is None else out
    field, norm = field_in(store, depth), np.float32(1 / np.prod(shape, dtype=float))

    def along_x(plans: _SlabPlans, y: int) -> None:
        plans.source[:] = modes[:, y]
        if transfer:
            plans.source *= transfer(y)
        plans.x_inverse()
        store[:, y] = plans.target

    def planes(plans: _SlabPlans, x: int) -> None:
        plans.plane_modes[:] = store[x]
        plans.plane_inverse()
        np.multiply(plans.plane, norm, out=field[x])

    _each_slab(along_x, shape, 1, threads)
    _each_slab(planes, shape, 0, threads)
    return field
