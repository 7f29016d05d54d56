"""Lays modes out for the triangle kernel, and sums every closed triangle into shape bins.

A triangle's bin depends only on its side lengths, which the box's symmetries preserve. So k1 runs
over one wedge of k space, and each mode's record holds all its images.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import permutations, product, zip_longest

import numpy as np
from pyfftw import empty_aligned

from eorhpc.checks import power_of_two_scale
from eorhpc.kernels import kernel
from eorhpc.statistics.bins import TOLERANCE, Grid, bin_mean, shape_thresholds
from eorhpc.statistics.contractions import contractions
from eorhpc.statistics.modes import Modes
from eorhpc.threads import split, thread_ranges

# Records are scaled up to this, which leaves a product of three squares the most room in float32.
LARGEST_RECORD = 2.0**16
#: A piece of the work has about this many look-ups at most, unless that makes too many pieces.
PIECE_LOOKUPS = 1e8
MOST_PIECES = 4096
NO_RUN = (0, 0, 0)


@dataclass(frozen=True)
class TriangleSums:
    """Indexed [k1, n, cos]. Each triangle has the product w of its modes' weights."""

    weight: np.ndarray  # Σ w
    product: np.ndarray  # Σ w Re(Δ1 Δ2 Δ3)
    contracted: np.ndarray  # the same, with each triangle's share of the variance: m/2
    k1: np.ndarray  # Σ w k1, 1/Mpc
    n: np.ndarray  # Σ w n
    variance: np.ndarray  # of `product`, for a Gaussian field


@dataclass(frozen=True)
class _Layout:
    reach: np.ndarray  # the highest frequency along each axis
    wavevectors: np.ndarray  # every mode within the highest k1, z varying fastest; zeros around
    lengths: np.ndarray  # in fundamentals
    columns: np.ndarray  # [x, y]: the mode at z = 0, or -1
    strides: np.ndarray  # [image, axis]: steps through the flattened cube of those modes
    groups: list[tuple[int, np.ndarray]]  # a k1 bin, and a part of its wedge with one x


def triangles_below(grid: Grid, k1: np.ndarray) -> np.ndarray:
    """About how many triangles have a longest side under `k1`."""
    # For each k1, k2 fills a spherical cap of volume 5π k1³/24.
    return 5 * np.pi**2 / 72 * k1**6 * (grid.volume / (2 * np.pi) ** 3) ** 2


def record_bytes(grid: Grid, k1: float) -> float:
    """About how much memory one field's modes take, laid out for triangles up to `k1`."""
    count = k1**3 * grid.volume / (6 * np.pi**2)
    return count * (8 * max(len(symmetries(grid)), 8) + 120)


@lru_cache(maxsize=4)
def symmetries(grid: Grid) -> np.ndarray:
    """The box's symmetries as matrices, one from each pair ±M: the field is real."""
    return np.array(
        [
            np.diag((1, *signs)) @ np.eye(3, dtype=np.int64)[list(axes)]
            for axes in permutations(range(3))
            if all(grid.box_size[a] == grid.box_size[b] for a, b in enumerate(axes))
            for signs in product((1, -1), repeat=2)
        ]
    )


@lru_cache(maxsize=2)
def _layout(grid: Grid, k1_edges: tuple[float, ...]) -> _Layout:
    thresholds = grid.thresholds(np.array(k1_edges))
    # A little past the last k1, because the kernel takes sides within TOLERANCE for equal.
    limit = thresholds[-1] * (1 + 4 * TOLERANCE)
    reach = np.sqrt(limit / grid.axis_scales).astype(np.int64)
    x, y, z = (s * np.arange(-r, r + 1) ** 2 for s, r in zip(grid.axis_scales, reach, strict=True))
    squares = x[:, None, None] + y[:, None] + z
    inside = squares <= limit
    margin = kernel("triangles").MARGIN
    squares = np.pad(squares[inside], margin)
    wavevectors = np.ascontiguousarray(np.pad(np.argwhere(inside) - reach, [(margin,) * 2, (0, 0)]))
    heights = inside.sum(axis=2)
    middles = margin + heights.cumsum().reshape(heights.shape) - (heights + 1) // 2
    columns = np.where(heights, middles, -1)

    images = symmetries(grid)
    strides = np.array([len(y) * len(z), len(z), 1]) @ images
    bins = np.searchsorted(thresholds, squares, side="right") - 1
    wedge = np.flatnonzero((bins >= 0) & (bins < len(thresholds) - 1) & (squares > 0))
    for a in range(3):
        wedge = wedge[wavevectors[wedge, a] >= 0]
        for b in range(a):
            if grid.box_size[a] == grid.box_size[b]:
                wedge = wedge[wavevectors[wedge, b] >= wavevectors[wedge, a]]
    # A mode on a face or edge of the wedge is its own image more than once.
    places = np.abs(wavevectors[wedge] @ strides.T)
    orbits = 2 * len(images) // (places == places[:, :1]).sum(axis=1)
    sides = _halved_by_mirrors(np.column_stack([wavevectors[wedge], wedge, orbits]), grid)
    wedge = sides[:, 3]
    costs = squares[wedge] ** 1.5 / np.sqrt(grid.axis_scales.prod()) * 5 * np.pi / 24
    limit = max(PIECE_LOOKUPS, costs.sum() / MOST_PIECES)
    keys = bins[wedge] * len(x) + sides[:, 0]
    order = np.argsort(-keys, kind="stable")
    groups = [
        (bins[wedge[plane[0]]], sides[plane[start:stop]])
        for plane in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
        if len(plane)
        for start, stop in split(len(plane), int(costs[plane].sum() / limit) + 1)
    ]
    return _Layout(reach, wavevectors, np.sqrt(squares), columns, strides, groups)


def _halved_by_mirrors(sides: np.ndarray, grid: Grid) -> np.ndarray:
    """Where k1 lies on a mirror, take k2 on one side of it twice, and k2 on it once."""
    (x, y, z), (width, depth, height) = sides.T[:3], grid.box_size
    mirror = np.select(
        [z == 0, (z == y) & (depth == height), (y == x) & (width == depth)], [1, 2, 3]
    )
    rows = np.repeat(np.column_stack([sides, mirror, 0 * mirror]), 1 + (mirror > 0), axis=0)
    below, on = np.flatnonzero(rows[:, 5]).reshape(-1, 2).T
    rows[below, 4] *= 2
    rows[on, 6] = 1
    return rows


def _centred(half: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """The modes within `reach` of k = 0, from the half-grid of a real field, with k = 0 zeroed."""
    x, y = (np.arange(-r, r + 1) for r in reach[:2])
    upper = half[x[:, None], y, : reach[2] + 1]
    cube = np.concatenate([upper[::-1, ::-1, :0:-1].conj(), upper], axis=2)
    cube[tuple(reach)] = 0
    return cube


def _records(cube: np.ndarray, layout: _Layout, threads: int, apart: bool) -> np.ndarray:
    """Each mode's images of a centred complex cube, as whole cache lines of float32."""
    flat, count = cube.astype(np.complex64, copy=False).ravel(), len(layout.wavevectors)
    records = empty_aligned((count, 2 * max(len(layout.strides), 8)), np.float32, n=64)
    gather = kernel("triangles").gather_images
    thread_ranges(
        lambda a, b: gather(flat, layout.wavevectors[a:b], layout.strides, records[a:b], apart),
        count,
        threads,
    )
    return records


def _scaled(cube: np.ndarray) -> tuple[np.ndarray, float]:
    scale = LARGEST_RECORD * power_of_two_scale(float(np.abs(cube).max()))
    return cube * scale, scale


def _even_runs(edges: np.ndarray) -> list[tuple[float, float, int]]:
    """Rising edges as runs of even spacing, each as the kernel's slope, offset and count."""
    runs = []
    while len(edges):
        even = np.abs(np.diff(edges, 2)) < TOLERANCE / 1000
        count = min(len(edges), 2 + int(even.cumprod().sum()))
        slope = (count - 1) / (edges[count - 1] - edges[0]) if count > 1 else 1
        runs.append((slope, 1 - slope * edges[0], count))
        edges = edges[count:]
    return runs


def _shape_tests(*edges: np.ndarray) -> tuple[np.ndarray, tuple[int, int], int]:
    """The kernel's runs of n and cos edges, its slots' shape, and the lowest slot."""
    n, cos = starts = [np.sqrt(shape_thresholds(values)) for values in edges]
    runs = [_even_runs(values[(values > 0.5) & (values < np.inf)]) for values in starts]
    table = np.array([*zip_longest(*runs, fillvalue=NO_RUN)] or [(NO_RUN, NO_RUN)], float)
    lowest = int(np.sum(n <= 0.5) * (len(cos) + 1) + np.sum(cos <= 0.5))
    return table, (len(n) + 1, len(cos) + 1), lowest


def _lay_out(
    field: Modes, weights: np.ndarray | None, layout: _Layout
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray, float]:
    """A field's records, weight records and summaries, and the factor from a record to Δ."""
    cube = _centred(field.values, layout.reach)
    cube, scale = _scaled(cube if weights is None else cube * weights)
    records, pairs = _records(cube, layout, field.threads, apart=True), None
    summaries = np.ones((len(records), 8), np.float32)
    summaries[:, 2] = layout.lengths
    summaries[len(records) // 2] = 0  # k = 0 closes no triangle
    if weights is None:
        # The mean over a mode's images estimates the spectrum there.
        power = np.einsum("ij,ij->i", records, records) / len(layout.strides)
        summaries[:, 3] = summaries[:, 7] = power
    else:
        pairs = _records(weights + 1j * np.abs(cube) ** 2, layout, field.threads, apart=False)
    return records, pairs, summaries, field.unit / scale


def sum_triangles(
    modes: Modes,
    k1_edges: np.ndarray,
    n_edges: np.ndarray,
    cos_edges: np.ndarray,
    name: str = "triangles",
) -> TriangleSums:
    layout, tests = _layout(modes.grid, tuple(k1_edges)), _shape_tests(n_edges, cos_edges)
    images, scales = len(layout.strides), modes.grid.axis_scales
    weights, weight_scale = None, 1.0
    if modes.weights is not None:
        weights, weight_scale = _scaled(_centred(modes.weights, layout.reach))
    fields = [_lay_out(field, weights, layout) for field in modes.fields]
    records, pairs, summaries, units = zip(*(fields[role] for role in modes.roles), strict=True)

    def sum_group(piece: int) -> np.ndarray:
        return kernel("triangles").sum_triangles(
            layout.groups[piece][1], layout.columns, layout.reach[2], records,
            None if weights is None else pairs, summaries, scales, *tests, TOLERANCE,
        )[:, :, 1:-1, 1:-1]  # fmt: skip

    totals = np.zeros((len(k1_edges) - 1, 2, 2, len(n_edges) - 1, len(cos_edges) - 1, 5))
    results = modes.pieces(name, sum_group, len(layout.groups))
    for (k1_bin, _), sums in zip(layout.groups, results, strict=True):
        totals[k1_bin] += sums
    # The orbit sizes count each image, and its negative, once for every symmetry.
    totals[..., 1:] *= images if weights is None else 1
    products, *moments, variance = totals.transpose(5, 0, 3, 4, 1, 2) / (2 * images)
    weight, k1, n = np.sum(moments, axis=(-2, -1)) / weight_scale**3
    k1, unit = k1 * modes.grid.fundamental, np.prod(units) / weight_scale**3
    mean_k1, mean_n = np.nan_to_num([bin_mean(k1, weight), bin_mean(n, weight)])
    shares = contractions(modes, mean_k1, mean_k1 * mean_n) / 2
    return TriangleSums(
        weight=weight,
        product=products.sum(axis=(-2, -1)) * unit,
        contracted=np.sum(products * shares, axis=(-2, -1)) * unit,
        k1=k1,
        n=n,
        variance=np.sum(variance * shares, axis=(-2, -1)) * unit**2,
    )
