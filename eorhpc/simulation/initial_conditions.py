"""A seed's Gaussian field, and second-order Lagrangian displacements from it.

Long waves take noise keyed by wavevector, so a seed has the same large-scale structure at every
resolution. Short waves take noise keyed by position, so that any region can be made alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from eorhpc import fourier
from eorhpc.cosmology import Cosmology
from eorhpc.kernels import kernel
from eorhpc.simulation.linear import linear_power
from eorhpc.streams import stream_key
from eorhpc.threads import thread_map

#: Long-wave noise gives way to short-wave noise between these multiples of the fundamental.
#: Changing them changes every seed's field.
HANDOVER = (48, 192)

#: Adds, to the values given, minus the derivative along some axes of a potential that a periodic
#: field lacks. It is told the Lagrangian order, the axes, and the mean of that order's source.
Beyond = Callable[[np.ndarray, int, tuple[int, ...], float], None]


@dataclass(frozen=True)
class LinearField:
    """The linear overdensity at `redshift`, as the `rfftn` of its values on the lattice."""

    modes: np.ndarray
    box_size: float  # Mpc
    redshift: float

    @property
    def size(self) -> int:
        return len(self.modes)


class SquaredLengths:
    """A cubic half-grid's modes by integer squared length, for filters that depend only on |k|."""

    def __init__(self, size: int, box_size: float) -> None:
        self.signed = fourier.frequencies(size)
        self.half = fourier.frequencies(size, half=True)
        self._slab = self.signed[:, None] ** 2 + self.half**2
        #: |k| in 1/Mpc at each squared length.
        self.k = np.sqrt(np.arange(3 * (size // 2) ** 2 + 1)) * 2 * np.pi / box_size

    def of_slab(self, index: int) -> np.ndarray:
        """The squared lengths of the modes at one x, or at one y."""
        return self._slab + self.signed[index] ** 2

    def transfer(self, factors: np.ndarray) -> fourier.Transfer:
        table = factors.astype(np.float32)
        return lambda y: table[self.of_slab(y)]


def _gaussian_plane(key: int, x: int, ys: np.ndarray, zs: np.ndarray) -> np.ndarray:
    plane = np.empty((len(ys), 2 * len(zs)), np.float32)
    kernel("noise").gaussian_pairs(key, x, ys, zs, plane)
    return plane


def short_noise(seed: int, x: int, ys: np.ndarray, zs: np.ndarray) -> np.ndarray:
    """Unit Gaussians at the lattice sites (x, ys, zs). `zs` run in pairs from even numbers."""
    return _gaussian_plane(stream_key(seed, "short waves"), x, ys, zs[::2] // 2)[:, : len(zs)]


def long_noise(seed: int, x: int, ys: np.ndarray, zs: np.ndarray) -> np.ndarray:
    """Complex Gaussians of variance 2 at the integer frequencies (x, ys, zs). `zs` start at 0."""
    key = stream_key(seed, "long waves")
    noise = _gaussian_plane(key, x, ys, zs).view(np.complex64)
    # The plane kz = 0 holds both k and -k, which must be conjugates.
    mirror = _gaussian_plane(key, -x, -ys, zs[:1])
    noise[:, :1] = (noise[:, :1] + mirror.view(np.complex64).conj()) / np.sqrt(2)
    return noise


def noise_filters(
    k: np.ndarray, size: int, side: float, box_size: float, redshift: float, cosmology: Cosmology
) -> tuple[np.ndarray, np.ndarray]:
    """What turns long noise, and the transform of short noise, into the modes of a field.

    The field has `size`³ values in a cube of `side` Mpc, which may be part of the box.
    """
    handed = np.interp(k * box_size / (2 * np.pi), HANDOVER, (0, 1))
    angle = np.pi / 2 * np.sin(np.pi / 2 * handed) ** 2
    amplitude = np.sqrt(linear_power(k, redshift, cosmology) / side**3) * size**3
    long = amplitude * np.cos(angle) * (handed < 1) / np.sqrt(2)
    return long.astype(np.float32), (amplitude * np.sin(angle) / size**1.5).astype(np.float32)


def short_noise_modes(seed: int, places: Sequence[np.ndarray], threads: int) -> np.ndarray:
    """The transform of the short noise on a cube of the lattice, given each axis's sites."""
    xs, ys, zs = places
    modes = fourier.empty_modes((len(xs),) * 3)
    white = fourier.field_in(modes, len(xs))

    def fill(x: int) -> None:
        white[x] = short_noise(seed, xs[x], ys, zs)

    thread_map(fill, range(len(xs)), threads)
    return fourier.forward(white, threads, out=modes)


def drop_nyquist(modes: np.ndarray) -> np.ndarray:
    """A Nyquist wave has no direction to displace along."""
    half, odd = divmod(len(modes), 2)
    if not odd:
        modes[half] = modes[:, half] = modes[:, :, half] = 0
    return modes


def linear_field(
    seed: int, size: int, box_size: float, redshift: float, cosmology: Cosmology, threads: int
) -> LinearField:
    shells = SquaredLengths(size, box_size)
    modes = short_noise_modes(seed, [np.arange(size, dtype=np.int64)] * 3, threads)
    long_filter, short_filter = noise_filters(
        shells.k, size, box_size, box_size, redshift, cosmology
    )

    def mix(x: int) -> None:
        squares = shells.of_slab(x)
        long = long_noise(seed, shells.signed[x], shells.signed, shells.half)
        modes[x] = modes[x] * short_filter[squares] + long * long_filter[squares]

    thread_map(mix, range(size), threads)
    return LinearField(drop_nyquist(modes), box_size, redshift)


def second_order_source(tide: Callable[[int, int], np.ndarray], threads: int) -> np.ndarray:
    """Minus the divergence of the second-order displacement.

    `tide(i, j)` is a second derivative of the first-order potential. It may overwrite the last
    one of the same j, and `tide(0, 0)` becomes the result.
    """
    source, second, third = (tide(axis, axis) for axis in range(3))

    def multiply_stretches(x: int) -> None:
        source[x] = 3 / 7 * (source[x] * (second[x] + third[x]) + second[x] * third[x])

    def subtract_square(shear: np.ndarray) -> None:
        def plane(x: int) -> None:
            source[x] -= 3 / 7 * shear[x] ** 2

        thread_map(plane, range(len(source)), threads)

    thread_map(multiply_stretches, range(len(source)), threads)
    for i, j in combinations(range(3), 2):
        subtract_square(tide(i, j))
    return source


def lagrangian_displacements(
    field: LinearField, threads: int, beyond: Beyond = lambda values, order, axes, mean: None
) -> tuple[np.ndarray, np.ndarray]:
    """First- and second-order displacements in Mpc at the field's redshift, each (size³, 3)."""
    size, shells = field.size, SquaredLengths(field.size, field.box_size)
    fundamental = np.float32(2 * np.pi / field.box_size)
    signed, half = ((fundamental * f).astype(np.float32) for f in (shells.signed, shells.half))
    slab_squares = signed[:, None] ** 2 + half**2
    # Reused, because fresh pages cost a good part of a transform.
    scratch = [np.empty_like(field.modes) for _ in range(3)]

    def k(axis: int, y: int) -> np.ndarray:
        return (signed[:, None], signed[y], half)[axis]

    def descent(modes: np.ndarray, order: int, *axes: int) -> np.ndarray:
        """Minus a derivative of the potential whose Laplacian has these modes."""

        def transfer(y: int) -> np.ndarray:
            slope = k(axes[0], y) * (1j if len(axes) == 1 else -k(axes[1], y))
            return slope * (1 / np.maximum(slab_squares + signed[y] ** 2, fundamental**2))

        values = fourier.inverse(modes, size, threads, transfer, scratch[axes[-1]])
        beyond(values, order, axes, float(modes[0, 0, 0].real) / size**3)
        return values

    def displacements(modes: np.ndarray, order: int) -> np.ndarray:
        parts = [descent(modes, order, axis) for axis in range(3)]
        whole = np.empty((size, size, size, 3), np.float32)
        thread_map(lambda x: np.stack([p[x] for p in parts], -1, whole[x]), range(size), threads)
        return whole.reshape(-1, 3)

    source = second_order_source(lambda i, j: descent(field.modes, 1, i, j), threads)
    second_modes = fourier.forward(source, threads)
    return displacements(field.modes, 1), displacements(second_modes, 2)
