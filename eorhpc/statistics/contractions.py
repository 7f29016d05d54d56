"""How many ways a triangle's modes pair up in its Gaussian variance."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from eorhpc.statistics.bins import bin_mean
from eorhpc.statistics.modes import Modes
from eorhpc.statistics.power import spherical_power_of


def contractions(modes: Modes, k1: np.ndarray, k2: np.ndarray) -> np.ndarray:
    """A Gaussian triangle's variance over P1 P2 P3, indexed [..., k1 = k2, k2 = k3].

    Equal sides can change places, so far as their fields are correlated at that wavenumber.
    """
    a, b, c = modes.roles
    found = {pair: _correlation(modes, pair) for pair in {(a, b), (b, c), (a, c)}}
    ab, bc, ac = found[a, b], found[b, c], found[a, c]
    everything = 1 + ab(k1) ** 2 + bc(k1) ** 2 + ac(k1) ** 2 + 2 * ab(k1) * bc(k1) * ac(k1)
    factors = np.broadcast_arrays(1, 1 + bc(k2) ** 2, 1 + ab(k1) ** 2, everything)
    return np.stack(factors, axis=-1).reshape(*factors[0].shape, 2, 2)


def _correlation(modes: Modes, pair: tuple[int, int]) -> Callable[[np.ndarray], np.ndarray]:
    """The correlation coefficient of two of the fields, as a function of k."""
    if pair[0] == pair[1]:
        return np.ones_like
    left, right = (replace(modes.fields[index], cross=()) for index in pair)
    edges = np.geomspace(modes.grid.fundamental, 2 * modes.grid.nyquist, 17)
    both, *own = (
        spherical_power_of(m, edges) for m in (replace(left, cross=(right,)), left, right)
    )
    r = np.nan_to_num(bin_mean(both.power, np.sqrt(own[0].power) * np.sqrt(own[1].power)))
    filled = both.n_modes > 0
    return lambda k: np.interp(k, both.k[filled], r[filled]) if filled.any() else np.ones_like(k)
