"""The bins that a campaign's observations and fits use, and the smallest grid that holds them."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np

from eorhpc.campaign.sections import Statistics
from eorhpc.statistics.bins import Grid
from eorhpc.statistics.bispectrum import Bispectrum, checked_k1_edges
from eorhpc.statistics.modes import Modes
from eorhpc.statistics.power import PowerSpectrum

Spectrum = TypeVar("Spectrum", PowerSpectrum, Bispectrum)


@dataclass(frozen=True)
class ObservedBins:
    """They are the first of the campaign's bins. Edges are in 1/Mpc."""

    grid: Grid
    k_edges: np.ndarray
    k1_edges: np.ndarray
    all_k_edges: np.ndarray
    all_k1_edges: np.ndarray

    @classmethod
    def of(cls, bins: Statistics, grid: Grid) -> Self:
        all_k = np.array(bins.k_edges or grid.default_k_edges())
        all_k1 = checked_k1_edges(grid, bins.k1_edges)
        k, k1 = _up_to(all_k, bins, "observed_k"), _up_to(all_k1, bins, "observed_k1")
        if bins.observed_k or bins.observed_k1:
            # The Nyquist frequency then lies clear of the last edge.
            cells = 2 * math.floor(max(k[-1], k1[-1]) / grid.fundamental + 1.001)
            grid = Grid((min(cells, grid.shape[0]),) * 3, grid.box_size)
        return cls(grid, k, k1, all_k, all_k1)

    @property
    def as_settings(self) -> dict[str, Any]:
        """These bins, as keys of [statistics]."""
        return {"k_edges": tuple(self.k_edges.tolist()), "k1_edges": tuple(self.k1_edges.tolist())}

    def crop(self, modes: Modes) -> Modes:
        """Those that lie on this grid, from any finer grid of the same box."""
        if modes.grid == self.grid:
            return modes
        half = self.grid.shape[0] // 2
        places = np.r_[:half, -half:0]
        return replace(
            modes, grid=self.grid, values=modes.values[places[:, None], places, : half + 1]
        )

    def among_all(self, spectrum: Spectrum) -> Spectrum:
        """With the campaign's other bins after these, empty."""
        name = "k_edges" if isinstance(spectrum, PowerSpectrum) else "k1_edges"
        edges, arrays = getattr(self, f"all_{name}"), vars(spectrum).items()
        binned = {key: padded(a, len(edges) - 1) for key, a in arrays if not key.endswith("_edges")}
        return replace(spectrum, **binned, **{name: edges})


def padded(values: np.ndarray, bins: int) -> np.ndarray:
    """With empty bins after them, along the first axis."""
    widths = [(0, bins - len(values))] + [(0, 0)] * (values.ndim - 1)
    return np.pad(values, widths, constant_values=np.nan if values.dtype.kind == "f" else 0)


def _up_to(edges: np.ndarray, bins: Statistics, setting: str) -> np.ndarray:
    middles, limit = (edges[1:] + edges[:-1]) / 2, getattr(bins, setting) or np.inf
    if limit < middles[0]:
        raise ValueError(
            f"statistics.{setting} leaves no bin: the first has its middle at {middles[0]:.3g}/Mpc."
        )
    return edges[: np.sum(middles <= limit) + 1]
