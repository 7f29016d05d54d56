"""Visibilities sorted into redundant groups on one grid of LST and frequency."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from eorhpc.errors import InputError
from eorhpc.visibilities.fringe import SECONDS_PER_LST_HOUR, zenith_rate

FEWEST_CHANNELS = 3
# The signal evolves across a wider band than this.
WIDEST_DEFAULT_BAND, DEFAULT_BAND = 16e6, 10e6


@dataclass(frozen=True)
class Group:
    """Baselines that see one sky. Arrays are [dataset, baseline, time, channel]."""

    antennas: list[tuple[int, int]]  # in the order that points along `vector`
    vector: np.ndarray  # east, north and up, in metres
    data: np.ndarray
    exposure: np.ndarray  # sample count × integration time in s, and 0 where flagged
    noise_variance: np.ndarray | None = None  # from autocorrelations

    @property
    def length(self) -> float:
        return float(np.linalg.norm(self.vector))

    def part(self, baselines: slice | np.ndarray, channels: slice = slice(None)) -> "Group":
        noise = self.noise_variance
        return Group(
            [self.antennas[index] for index in np.arange(len(self.antennas))[baselines]],
            self.vector,
            self.data[:, baselines, :, channels],
            self.exposure[:, baselines, :, channels],
            None if noise is None else noise[:, baselines, :, channels],
        )


@dataclass(frozen=True)
class Observation:
    telescope: str
    latitude: float  # rad
    polarisation: str
    units: str  # "Jy" or "K str"
    frequencies: np.ndarray  # Hz, rising
    channel_width: float  # Hz
    lst: np.ndarray  # hours, rising, so past 24 if the range wraps
    integration_time: float  # s
    groups: list[Group]
    dish_diameter: float | None = None  # m
    beam_integrals: tuple[float, float] | None = None  # Ω_p and Ω_pp in sr, if known
    fringe_sign: int = 1  # −1 if the data are the conjugate of what pyuvdata expects
    notes: tuple[str, ...] = ()

    @property
    def seconds(self) -> np.ndarray:
        return (self.lst - self.lst[0]) * SECONDS_PER_LST_HOUR

    @property
    def cadence(self) -> float:
        steps = np.diff(self.seconds)
        return float(np.median(steps)) if steps.size else self.integration_time

    def fringes_backwards(self) -> bool:
        """Whether phases clearly turn against `fringe_sign` from one time to the next."""
        agreement = at_full_speed = chance = 0.0
        adjacent = np.diff(self.seconds) < 1.5 * self.cadence
        for group in self.groups:
            rates = zenith_rate(self.fringe_sign * group.vector, self.latitude, self.frequencies)
            expected = np.sin(2 * np.pi * rates * self.cadence)
            measured = np.where(group.exposure > 0, group.data, 0)
            turns = (measured[:, :, 1:] * measured[:, :, :-1].conj())[:, :, adjacent]
            agreement += np.sum(turns.imag * expected)
            chance += np.sum((turns.imag * expected) ** 2)
            at_full_speed += np.abs(turns.sum(axis=(0, 1, 2))) @ expected**2
        return bool(-agreement > max(0.2 * at_full_speed, 5 * np.sqrt(chance)))

    def _measured(self) -> np.ndarray:
        """The number of unflagged samples in each channel."""
        return np.sum([np.count_nonzero(g.exposure, axis=(0, 1, 2)) for g in self.groups], axis=0)

    def default_band(self) -> tuple[float, float]:
        """MHz: every usable channel, or the least flagged and most central 10 MHz of them."""
        measured = self._measured()
        usable = self.frequencies[measured > 0] if measured.any() else self.frequencies
        low, high = usable[[0, -1]]
        if high - low > WIDEST_DEFAULT_BAND:
            spacing = np.median(np.diff(self.frequencies))
            count = min(max(round(DEFAULT_BAND / spacing), FEWEST_CHANNELS), measured.size)
            totals = np.convolve(measured, np.ones(count), "valid")
            best = np.flatnonzero(totals >= 0.995 * totals.max())
            middles = self.frequencies[best + count // 2]
            start = best[np.abs(middles - (low + high) / 2).argmin()]
            low, high = self.frequencies[[start, start + count - 1]]
        return (low - 1) / 1e6, (high + 1) / 1e6

    def in_band(self, low: float, high: float) -> "Observation":
        """The channels from `low` to `high` MHz, less those at the ends that hold no data."""
        inside = (self.frequencies >= low * 1e6) & (self.frequencies <= high * 1e6)
        usable = np.flatnonzero(inside & (self._measured() > 0))
        if usable.size < FEWEST_CHANNELS:
            raise InputError(
                f"The band {low:g} to {high:g} MHz holds {inside.sum()} channels, and "
                f"{usable.size} have unflagged data with a sample count above 0. "
                f"Choose a band with at least {FEWEST_CHANNELS}."
            )
        channels = slice(usable[0], usable[-1] + 1)
        steps = np.diff(self.frequencies[channels])
        if np.ptp(steps) > 1e-3 * steps[0]:
            raise InputError(
                f"The channels from {low:g} to {high:g} MHz are not evenly spaced, as a delay "
                "transform needs. Choose a band within one spectral window."
            )
        return self.with_channels(self.frequencies[channels])

    def with_channels(self, frequencies: np.ndarray) -> "Observation":
        """Only a run of the channels."""
        start = int(np.searchsorted(self.frequencies, frequencies[0]))
        channels = slice(start, start + frequencies.size)
        groups = [group.part(slice(None), channels) for group in self.groups]
        return replace(self, frequencies=self.frequencies[channels], groups=groups)


def redundant_groups(vectors: np.ndarray, tolerance: float) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each group, shortest first: its rows of `vectors`, and which of them point backwards."""
    count = len(vectors)
    tree = KDTree(np.concatenate([vectors, -vectors]))
    free, groups = np.ones(count, bool), []
    for first in np.argsort(np.linalg.norm(vectors, axis=1), kind="stable"):
        if not free[first]:
            continue
        east, north, _ = vectors[first]
        sign = np.sign(east if abs(east) > tolerance else north) or 1
        near = tree.query_ball_point(sign * vectors[first], tolerance)
        # Centre on the neighbours, so that an outlying first member does not split its group.
        near = np.union1d(near, tree.query_ball_point(tree.data[near].mean(axis=0), tolerance))
        near = near[free[near % count]]
        members, once = np.unique(near % count, return_index=True)
        free[members] = False
        groups.append((members, near[once] >= count))
    return groups
