"""The spherical and cylindrical power spectrum, and its multipoles."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eorhpc import checks
from eorhpc.errors import InputError
from eorhpc.fourier import frequencies
from eorhpc.kernels import kernel
from eorhpc.statistics.bins import Grid, bin_mean
from eorhpc.statistics.modes import Modes, Weights, transform
from eorhpc.statistics.taper import Taper
from eorhpc.threads import split, thread_map

# Fixed, so that the order of summation does not depend on the number of threads.
RING_GROUPS = 16
#: (2ℓ + 1) times each Legendre polynomial, in falling powers of μ².
LEGENDRE = {0: [1.0], 2: [15 / 2, -5 / 2], 4: [315 / 8, -270 / 8, 27 / 8]}


@dataclass(frozen=True)
class BinnedPower:
    """An empty bin holds NaN and a count of 0. Units are for a cube in mK."""

    k: np.ndarray  # mean |k| of the bin's modes, 1/Mpc
    power: np.ndarray  # mK² Mpc³
    n_modes: np.ndarray  # k and -k count once
    error: np.ndarray  # of `power`, for a Gaussian field with this spectrum

    @property
    def delta2(self) -> np.ndarray:
        """k³P/2π² in mK²."""
        return self.power * self.normalisation

    @property
    def delta2_error(self) -> np.ndarray:
        return self.error * self.normalisation

    @property
    def normalisation(self) -> np.ndarray:
        """Δ²/P."""
        return self.k**3 / (2 * np.pi**2)


@dataclass(frozen=True)
class PowerSpectrum(BinnedPower):
    k_edges: np.ndarray


@dataclass(frozen=True)
class Multipoles(PowerSpectrum):
    """`power`, `delta2` and their errors are indexed [order, k]."""

    orders: tuple[int, ...] = tuple(LEGENDRE)


@dataclass(frozen=True)
class CylindricalPower(BinnedPower):
    """Indexed [k_perp, k_par]."""

    k_perp_edges: np.ndarray
    k_par_edges: np.ndarray


def power_spectrum(
    cube: ArrayLike,
    box_size: ArrayLike,
    k_edges: ArrayLike | None = None,
    *,
    weights: Weights = None,
    los_axis: int = 2,
    cross: ArrayLike | None = None,
    taper: Taper = None,
    threads: int | None = None,
) -> PowerSpectrum:
    """The power spectrum of a periodic cube, in spherical bins [low, high).

    `box_size` is one length or three, in Mpc. `k_edges`, in 1/Mpc, defaults to ten logarithmic
    bins from the fundamental to the Nyquist frequency. `weights` gives each mode a weight, 0 to
    remove it: an array laid out like the cube's `fftn` or `rfftn`, or a function of
    (k_perp, k_par), where k_par lies along `los_axis`. `cross` is a second cube, for their cross
    spectrum. `taper` is for a cube that is not periodic: a window as `scipy.signal.get_window`
    names it, or {axis: window}. `threads` defaults to every core.
    """
    modes = transform(cube, box_size, weights, los_axis, threads, cross, taper, isotropic=True)
    return spherical_power_of(modes, k_edges)


def multipoles(
    cube: ArrayLike,
    box_size: ArrayLike,
    k_edges: ArrayLike | None = None,
    *,
    weights: Weights = None,
    los_axis: int = 2,
    cross: ArrayLike | None = None,
    taper: Taper = None,
    threads: int | None = None,
) -> Multipoles:
    """As `power_spectrum`, for (2ℓ + 1)⟨P L_ℓ(μ)⟩ with ℓ = 0, 2 and 4, and μ along `los_axis`."""
    modes = transform(cube, box_size, weights, los_axis, threads, cross, taper)
    return multipoles_of(modes, k_edges)


def cylindrical_power(
    cube: ArrayLike,
    box_size: ArrayLike,
    k_perp_edges: ArrayLike | None = None,
    k_par_edges: ArrayLike | None = None,
    *,
    weights: Weights = None,
    los_axis: int = 2,
    cross: ArrayLike | None = None,
    taper: Taper = None,
    threads: int | None = None,
) -> CylindricalPower:
    """As `power_spectrum`, in bins of k across and along `los_axis`.

    Both default to the spherical edges, with a first bin added that starts at 0.
    """
    modes = transform(cube, box_size, weights, los_axis, threads, cross, taper)
    return cylindrical_power_of(modes, k_perp_edges, k_par_edges)


def spherical_power_of(
    modes: Modes, k_edges: ArrayLike | None = None, order: int = 0
) -> PowerSpectrum:
    edges = checks.bin_edges(
        "k_edges", modes.grid.default_k_edges() if k_edges is None else k_edges, "1/Mpc"
    )
    sums = _sum_modes(modes, edges, np.empty(0), np.empty(0), order)
    return PowerSpectrum(**_averages(modes, sums[0, 0, 1:-1], np.diff(edges)), k_edges=edges)


def multipoles_of(modes: Modes, k_edges: ArrayLike | None = None) -> Multipoles:
    spectra = [spherical_power_of(modes, k_edges, order) for order in LEGENDRE]
    stacked: dict[str, Any] = {
        name: np.stack([vars(s)[name] for s in spectra]) for name in ("power", "error")
    }
    return Multipoles(**vars(spectra[0]) | stacked)


def cylindrical_power_of(
    modes: Modes, k_perp_edges: ArrayLike | None = None, k_par_edges: ArrayLike | None = None
) -> CylindricalPower:
    is_needed = k_perp_edges is None or k_par_edges is None
    default = np.append(0, modes.grid.default_k_edges() if is_needed else [])
    across, along = (
        checks.bin_edges(name, default if edges is None else edges, "1/Mpc")
        for name, edges in (("k_perp_edges", k_perp_edges), ("k_par_edges", k_par_edges))
    )
    sums = _sum_modes(modes, np.empty(0), across, along)[1:-1, 1:-1, 0]
    averages = _averages(modes, sums, np.diff(across)[:, None], np.diff(along))
    return CylindricalPower(**averages, k_perp_edges=across, k_par_edges=along)


def _averages(modes: Modes, sums: np.ndarray, *widths: np.ndarray) -> dict[str, Any]:
    count, weight, k, power, variance = np.moveaxis(sums, -1, 0)
    unit = modes.unit * modes.fields[-1].unit / modes.grid.volume
    return {
        "k": bin_mean(k, weight) * modes.grid.fundamental,
        "power": bin_mean(power, weight) * unit,
        "n_modes": count.astype(np.int64) // 2,
        "error": bin_mean(np.sqrt(variance), weight) * unit * modes.window.error_factor(2, *widths),
    }


@lru_cache(maxsize=4)
def _rings(grid: Grid) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each (x, y) column's k_perp², the columns in rising order of it, and each ring's start."""
    x, y = (grid.axis_scales[axis] * frequencies(grid.shape[axis]) ** 2 for axis in range(2))
    across = np.add.outer(x, y).ravel()
    columns = np.argsort(across, kind="stable")
    return across, columns, np.flatnonzero(np.diff(across[columns], prepend=-1, append=-1))


def _sum_modes(
    modes: Modes,
    k_edges: np.ndarray,
    k_perp_edges: np.ndarray,
    k_par_edges: np.ndarray,
    order: int = 0,
) -> np.ndarray:
    """Sums over the full grid, indexed by how many k_perp, k_par and k edges a mode has reached."""
    if len(modes.cross) > 1:
        raise InputError("cross must be one cube for a power spectrum, not two.")
    grid, (nx, ny, nz) = modes.grid, modes.grid.shape
    across, columns, starts = _rings(grid)
    z = frequencies(nz, half=True)
    along, multiplicity = grid.axis_scales[2] * z**2, np.where(2 * z % nz == 0, 1.0, 2.0)
    shape = (len(k_perp_edges) + 1, len(k_par_edges) + 1, len(k_edges) + 1)

    def reached(edges: np.ndarray, squared: np.ndarray) -> np.ndarray:
        return np.searchsorted(grid.thresholds(edges), squared, side="right")

    values, *others = (f.values.view(np.float32).reshape(nx * ny, -1) for f in modes.fields)
    other, polynomial = others[0] if others else None, np.array(LEGENDRE[order]) if order else None
    weights = None if modes.weights is None else modes.weights.reshape(nx * ny, -1)
    z_offsets = reached(k_par_edges, along) * shape[2]

    def sum_group(group: tuple[int, int]) -> np.ndarray:
        sums, bounds = np.zeros((np.prod(shape), 5)), starts[group[0] : group[1] + 1]
        rings = across[columns[bounds[:-1]]]
        ring_offsets = reached(k_perp_edges, rings) * shape[1] * shape[2]
        kernel("rings").sum_rings(
            values, other, weights, columns, bounds, rings, along, multiplicity,
            grid.thresholds(k_edges), ring_offsets, z_offsets, polynomial, sums,
        )  # fmt: skip
        return sums.reshape(*shape, 5)

    sums = np.sum(thread_map(sum_group, split(len(starts) - 1, RING_GROUPS), modes.threads), axis=0)
    # A Nyquist mode that is its own negative appears once on the full grid, where others do twice.
    for x, y, last in product(*([0] if size % 2 else [0, size // 2] for size in grid.shape)):
        perp, par = across[x * ny + y], along[last]
        if perp + par > 0 and (weights is None or weights[x * ny + y, last] > 0):
            place = reached(k_perp_edges, perp), reached(k_par_edges, par)
            sums[*place, reached(k_edges, perp + par), 0] += 1
    return sums
