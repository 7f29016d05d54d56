"""The bispectrum in shells of (k1, k2, k3), which reaches the Nyquist frequency."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from eorhpc import checks
from eorhpc.errors import InputError
from eorhpc.statistics.bins import TOLERANCE, Grid, bin_mean
from eorhpc.statistics.bispectrum import Bispectrum, shape_widths
from eorhpc.statistics.contractions import contractions
from eorhpc.statistics.modes import Modes, Weights, transform
from eorhpc.statistics.rebinning import rebin
from eorhpc.statistics.shell_sums import shells_of
from eorhpc.statistics.taper import Taper, Window

MOST_SHELLS = 256
PRODUCTS_PER_SECOND = 2.5e10
#: A default shell's width is the greater of these: in fundamentals, and as a fraction of its k.
DEFAULT_WIDTHS = (0.5, 0.04)


@dataclass(frozen=True)
class ShellBispectrum:
    """Indexed by the shells [k1, k2, k3], with k1 ≥ k2 ≥ k3. Units are for a cube in mK.

    Any other bin, and one in which no triangle closes, holds NaN and a count of 0.
    """

    value: np.ndarray  # mK³ Mpc⁶
    n_triangles: np.ndarray  # ordered triples of modes; a triple and its negative count once
    error: np.ndarray  # of `value`, for a Gaussian field with this spectrum
    weight: np.ndarray  # of those triangles together
    k: np.ndarray  # mean |k| of each shell's modes, 1/Mpc
    k_edges: np.ndarray
    grid: Grid
    window: Window

    @property
    def delta3(self) -> np.ndarray:
        """k1³k2³B/(2π²)² in mK³."""
        return self.value * self.normalisation

    @property
    def delta3_error(self) -> np.ndarray:
        return self.error * self.normalisation

    @property
    def normalisation(self) -> np.ndarray:
        """Δ³/B."""
        return np.outer(self.k**3, self.k**3)[:, :, None] / (2 * np.pi**2) ** 2

    def rebinned(
        self,
        k1_edges: ArrayLike | None = None,
        n_edges: ArrayLike | None = None,
        cos_edges: ArrayLike | None = None,
    ) -> Bispectrum:
        """In the bins of `eorhpc.bispectrum`, which it approaches as the shells get thinner.

        `k1_edges` defaults to ten logarithmic bins from the fundamental to the last shell's edge.
        """
        uncoupled = self.error / self.window.error_factor(3, *np.ix_(*[np.diff(self.k_edges)] * 3))
        columns = (self.value, uncoupled, self.weight, self.n_triangles)
        shapes = rebin(self.grid, self.k_edges, columns, k1_edges, n_edges, cos_edges)
        edges = shapes.k1_edges, shapes.n_edges, shapes.cos_edges
        k1, *others = shape_widths(shapes.k1, shapes.n, *edges)
        # A shape reaches into the shells on both sides of it.
        reach = np.sqrt(2) * np.interp(shapes.k1, self.k_edges[1:], np.diff(self.k_edges))
        coupling = self.window.error_factor(3, k1, *(np.hypot(width, reach) for width in others))
        return replace(shapes, error=shapes.error * coupling)


def shell_bispectrum(
    cube: ArrayLike,
    box_size: ArrayLike,
    k_edges: ArrayLike | None = None,
    *,
    weights: Weights = None,
    los_axis: int = 2,
    cross: ArrayLike | None = None,
    taper: Taper = None,
    threads: int | None = None,
) -> ShellBispectrum:
    """The bispectrum of a periodic cube, over every closed triangle with its sides in three shells.

    `k_edges`, in 1/Mpc, bounds the shells [low, high) and may reach the Nyquist frequency. The
    default does, in shells thin enough for `.rebinned()`. The cost grows as the cube of both their
    number and the last edge. The other arguments are those of `bispectrum`.
    """
    modes = transform(cube, box_size, weights, los_axis, threads, cross, taper, isotropic=True)
    return shell_bispectrum_of(modes, k_edges)


def shell_bispectrum_of(modes: Modes, k_edges: ArrayLike | None = None) -> ShellBispectrum:
    grid, edges = modes.grid, checked_shell_edges(modes.grid, k_edges)
    shells, shape = shells_of(grid, tuple(edges)), (len(edges) - 1,) * 3
    weights = None if modes.weights is None else shells.gather(modes.weights)
    mirrored = weights is None or bool(np.all(weights == weights[0, 0]))

    def sum_real(name: str, fields: list[np.ndarray], roles: tuple = (0, 0, 0)) -> np.ndarray:
        """In float64, because these sums cancel to a small part of their terms."""
        expand = shells.cosine_amplitudes if mirrored else shells.amplitudes
        amplitudes = [expand(values.astype(float)) for values in fields]
        return shells.sum_triples(name, amplitudes, roles, modes) / 2

    values = [shells.gather(field.values) for field in modes.fields]
    if weights is None:
        weights = np.ones((1, 1, 1))
        if shells.counts is None:
            shells.counts = np.rint(sum_real("counts", [weights]))
        count = weight = shells.counts
    else:
        values = [field * weights for field in values]
        count = np.rint(sum_real("counts", [weights > 0]))
        weight = np.where(count > 0, sum_real("weights", [weights]), 0)
    products = shells.sum_triples("products", [*map(shells.amplitudes, values)], modes.roles, modes)
    variance = sum_real(
        "variance", [np.abs(field).astype(float) ** 2 for field in values], modes.roles
    )

    mode_weights = shells.cosine_amplitudes(weights)[0]
    k = grid.fundamental * bin_mean(
        *np.add.reduceat([mode_weights * shells.lengths, mode_weights], shells.starts, axis=1)
    )
    first, second, third = shells.bins
    known = np.nan_to_num(k)
    shares = contractions(modes, known, known)
    variance *= shares[second, (first == second) * 1, (second == third) * 1] / 2
    unit = np.prod([modes.fields[r].unit for r in modes.roles]) / grid.volume / modes.window.signal

    def placed(values: np.ndarray, empty: float) -> np.ndarray:
        dense = np.full(shape, empty, values.dtype)
        dense[*shells.numbers[shells.bins]] = values
        return dense

    every_k = np.full(shape[0], np.nan)
    every_k[shells.numbers] = k
    error = np.sqrt(np.maximum(variance, 0))
    error *= modes.window.error_factor(3, *np.diff(edges)[shells.numbers[shells.bins]])
    return ShellBispectrum(
        placed(bin_mean(products / 2, weight) * unit, np.nan),
        placed(count.astype(np.int64), 0),
        placed(bin_mean(error, weight) * unit, np.nan),
        placed(weight, 0),
        every_k,
        edges,
        grid,
        modes.window,
    )


def thin_shells(grid: Grid, k1_edges: np.ndarray) -> np.ndarray:
    """Edges from the lowest mode to the last of `k1_edges`, which they include."""
    lowest, (width, fraction) = grid.fundamental, DEFAULT_WIDTHS
    edges = [lowest]
    for top in k1_edges[k1_edges > lowest * (1 + TOLERANCE)]:
        step = max(width * lowest, fraction * (edges[-1] + top) / 2)
        edges += np.linspace(edges[-1], top, int(np.ceil((top - edges[-1]) / step)) + 1)[
            1:
        ].tolist()
    return np.array(edges)


def shell_seconds(grid: Grid, edges: np.ndarray) -> float:
    """Roughly how long one core takes."""
    return shells_of(grid, tuple(edges)).products / PRODUCTS_PER_SECOND


def checked_shell_edges(grid: Grid, k_edges: ArrayLike | None, name: str = "k_edges") -> np.ndarray:
    given = thin_shells(grid, grid.default_k_edges()) if k_edges is None else k_edges
    edges = checks.bin_edges(name, given, "1/Mpc")
    grid.check_below_nyquist(name, edges)
    if len(edges) > MOST_SHELLS + 1:
        raise InputError(f"{name} has {len(edges) - 1} shells. Use at most {MOST_SHELLS}.")
    if not len(shells_of(grid, tuple(edges)).numbers):
        raise InputError(
            f"{name} hold no mode. The lowest is at {grid.fundamental:.9g}/Mpc; widen the shells."
        )
    return edges
