"""Which statistics `eorhpc stats` takes of a cube, in which bins, and at what cost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np

from eorhpc import checks
from eorhpc.errors import InputError
from eorhpc.statistics.bins import Grid
from eorhpc.statistics.bispectrum import (
    Bispectrum,
    bispectrum_of,
    check_memory,
    checked_edges,
    checked_k1_edges,
    exact_seconds,
    quick_edges,
)
from eorhpc.statistics.modes import Modes, Spread, Weights, transform
from eorhpc.statistics.power import multipoles_of, spherical_power_of
from eorhpc.statistics.rebinning import rebinned_k1_edges
from eorhpc.statistics.shells import (
    checked_shell_edges,
    shell_bispectrum_of,
    shell_seconds,
    thin_shells,
)
from eorhpc.statistics.subvolumes import scatter_error, subvolumes
from eorhpc.statistics.taper import Taper, windows

Edges = Sequence[float] | None
#: Each result's attributes, by their names in the file.
COLUMNS = {
    "power": {n: n for n in ("k", "n_modes", "power", "delta2", "delta2_error")}
    | {"power_error": "error"},
    "multipoles": {"multipoles": "power", "multipoles_error": "error"},
    "shapes": {n: n for n in ("k1", "n", "n_triangles", "delta3", "delta3_error")}
    | {"bispectrum": "value", "bispectrum_error": "error"},
}


@dataclass(frozen=True)
class Request:
    """Edges are in 1/Mpc, and None takes the default."""

    bispectrum: Literal["exact", "shells", "none"] = "exact"
    k_edges: Edges = None
    k1_edges: Edges = None
    n_edges: Edges = None
    cos_edges: Edges = None
    shell_edges: Edges = None
    multipoles: bool = False
    los_axis: int = 2
    taper: Taper = None
    subvolumes: int | None = None
    observation: str | None = None  # whose weights are used

    def checked(self, grid: Grid, copies: int) -> Self:
        """With every default filled in, for a machine that holds `copies` of a cube's modes."""
        if self.shell_edges is not None and self.bispectrum != "shells":
            raise InputError("--shell-edges needs --bispectrum shells.")
        if self.subvolumes is not None:
            subvolumes(grid.shape, grid.box_size, self.subvolumes)
        if self.taper is not None:
            windows(self.taper, grid.shape)
        k_edges = grid.default_k_edges() if self.k_edges is None else self.k_edges
        edges, k1_edges = {"k_edges": checks.bin_edges("k_edges", k_edges)}, self.k1_edges
        if self.bispectrum == "shells":
            shells = self.shell_edges
            if shells is None and k1_edges is not None:
                shells = thin_shells(grid, checked_k1_edges(grid, k1_edges)).tolist()
            edges["shell_edges"] = checked_shell_edges(grid, shells, "shell_edges")
            k1_edges = rebinned_k1_edges(grid, edges["shell_edges"], k1_edges).tolist()
        if self.bispectrum != "none":
            shapes = checked_edges(grid, k1_edges, self.n_edges, self.cos_edges)
            edges |= zip(("k1_edges", "n_edges", "cos_edges"), shapes, strict=True)
        if self.bispectrum == "exact":
            check_memory(grid, edges["k1_edges"], copies * (1 + (self.observation is not None)))
        filled: dict[str, Any] = dict.fromkeys(("k1_edges", "n_edges", "cos_edges"))
        return replace(self, **filled | {name: values.tolist() for name, values in edges.items()})

    def seconds(self, grid: Grid) -> float:
        """Roughly, for one cube's bispectrum on one core."""
        exact, weighted = self.exact_edges(grid), self.observation is not None
        seconds = exact_seconds(grid, exact, weighted) if len(exact) else 0
        return seconds + (
            shell_seconds(grid, np.array(self.shell_edges)) if self.shell_edges else 0
        )

    def measure(
        self,
        cubes: list[np.ndarray],
        box_size: checks.Triple,
        weights: Weights,
        threads: int,
        spread: Spread | None = None,
    ) -> dict[str, np.ndarray]:
        """The datasets of one cube, or of two or three crossed."""
        estimate = partial(self._estimate, weights=weights, threads=threads)
        whole = estimate(cubes, box_size, spread)
        record = {
            name: getattr(whole[estimator], attribute)
            for estimator in COLUMNS.keys() & whole.keys()
            for name, attribute in COLUMNS[estimator].items()
        }
        if shells := whole.get("shells"):
            filled = shells.n_triangles > 0
            record |= {"shells/k": shells.k, "shells/index": np.argwhere(filled)}
            for name, attribute in COLUMNS["shapes"].items():
                if name not in ("k1", "n"):
                    record[f"shells/{name}"] = getattr(shells, attribute)[filled]
        if self.subvolumes:
            cuts, sides = subvolumes(cubes[0].shape, box_size, self.subvolumes)
            parts = [
                estimate([cube[cut] for cube in cubes], sides, spread and _within(spread, index))
                for index, cut in enumerate(cuts)
            ]
            ratio = float(np.prod(box_size) / sides.prod())
            errors = {
                name: scatter_error(whole[name], [part[name] for part in parts], ratio)
                for name in COLUMNS.keys() & whole.keys()
            }
            for name, scaled in (("power", "delta2"), ("shapes", "delta3")):
                if name in errors:
                    record[f"{scaled}_subvolume_error"] = errors[name] * whole[name].normalisation
            if self.multipoles:
                record["multipoles_subvolume_error"] = errors["multipoles"]
        return dict(sorted(record.items()))

    def _estimate(
        self,
        cubes: list[np.ndarray],
        box_size: Any,
        spread: Spread | None,
        weights: Weights,
        threads: int,
    ) -> dict[str, Any]:
        modes = transform(
            cubes[0], box_size, weights, self.los_axis, threads, cubes[1:], self.taper
        )
        # An observation weighs each mode once in a triangle, and so twice in the power.
        squared = None if modes.weights is None else modes.weights**2
        pair, modes = (
            replace(modes, weights=squared, cross=modes.cross[:1]),
            replace(modes, spread=spread),
        )
        results: dict[str, Any] = {"power": spherical_power_of(pair, self.k_edges)}
        if self.multipoles:
            results["multipoles"] = multipoles_of(pair, self.k_edges)
        edges = self.k1_edges, self.n_edges, self.cos_edges
        if self.bispectrum == "exact":
            results["shapes"] = bispectrum_of(modes, *edges)
        elif self.bispectrum == "shells":
            results["shells"] = shell_bispectrum_of(modes, self.shell_edges)
            rebinned = results["shells"].rebinned(*edges)
            results["shapes"] = _with_exact_bins(modes, rebinned, self.exact_edges(modes.grid))
        return results

    def exact_edges(self, grid: Grid) -> np.ndarray:
        """The k1 edges of the bins that are summed exactly, and not rebinned from shells."""
        edges = np.array(self.k1_edges or [])
        return quick_edges(grid, edges) if self.bispectrum == "shells" else edges


def _with_exact_bins(modes: Modes, shapes: Bispectrum, k1_edges: np.ndarray) -> Bispectrum:
    """Rebinning blurs shapes most at low k1, which is where the exact sum is quick."""
    if len(k1_edges) < 2:
        return shapes
    exact = bispectrum_of(modes, k1_edges, shapes.n_edges, shapes.cos_edges)
    joined = {
        name: np.concatenate([values, vars(shapes)[name][len(values) :]])
        for name, values in vars(exact).items()
        if not name.endswith("_edges")
    }
    return replace(shapes, **joined)


def _within(spread: Spread, subvolume: int) -> Spread:
    return lambda name, work, count: spread(f"subvolume {subvolume + 1} {name}", work, count)
