"""Errors from the scatter between equal parts of one cube, which need not be Gaussian."""

from collections.abc import Callable
from itertools import product
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eorhpc import checks
from eorhpc.errors import InputError
from eorhpc.statistics.bins import bin_mean
from eorhpc.statistics.modes import checked_cubes

#: The fewest cells along a side of a subvolume.
SMALLEST = 4


def subvolume_error(
    estimator: Callable[..., Any],
    cube: ArrayLike,
    box_size: ArrayLike,
    divisions: int = 2,
    **options: Any,
) -> np.ndarray:
    """The error of the whole cube's `.power` or `.value`, from `divisions`³ subvolumes.

    `estimator` is `power_spectrum`, `bispectrum` or one of their kin, and gets the `options`.
    A bin that is empty in a subvolume holds NaN.
    """
    if not (options.get("weights") is None or callable(options["weights"])):
        raise InputError(
            "Subvolumes have other modes. Give weights as a function of k_perp, k_par."
        )
    cells, others = checked_cubes(cube, options.pop("cross", None))
    parts, sides = subvolumes(cells.shape, checks.box_sides(box_size), divisions)
    whole = estimator(cells, box_size, cross=others, **options)
    options |= {name: edges for name, edges in vars(whole).items() if name.endswith("_edges")}
    results = [
        estimator(cells[part], sides, cross=[other[part] for other in others], **options)
        for part in parts
    ]
    return scatter_error(whole, results, float(np.prod(checks.box_sides(box_size)) / sides.prod()))


def subvolumes(
    shape: tuple[int, ...], box_size: checks.Triple, divisions: int
) -> tuple[list[tuple[slice, ...]], np.ndarray]:
    """The cells of each, and their sides in Mpc. Cells that are left over are left out."""
    if not isinstance(divisions, Integral) or not 2 <= divisions <= min(shape) // SMALLEST:
        raise InputError(
            f"Subvolumes need at least 2 divisions a side and {SMALLEST} cells in each, not "
            f"{divisions!r} divisions of {shape} cells."
        )
    sizes = np.array(shape) // divisions
    cuts = [[slice(i * size, (i + 1) * size) for i in range(divisions)] for size in sizes]
    return list(product(*cuts)), sizes * (np.array(box_size) / shape)


def scatter_error(whole: Any, parts: list[Any], volume_ratio: float) -> np.ndarray:
    """Scaled as a Gaussian variance is: by 1/modes for power, and by V/triangles for B."""
    name, counts, factor = (
        ("power", "n_modes", 1)
        if hasattr(whole, "power")
        else ("value", "n_triangles", volume_ratio)
    )
    ratio = bin_mean(getattr(parts[0], counts) * float(factor), getattr(whole, counts))
    return np.std([getattr(part, name) for part in parts], axis=0, ddof=1) * np.sqrt(ratio)
