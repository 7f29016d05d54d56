"""The linear steps between one group's visibilities and the estimator.

Data, injected skies and simulated noise all take the same steps: gap filling, then the filter.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eorhpc.errors import InputError
from eorhpc.visibilities.arrays import complex_noise, divide
from eorhpc.visibilities.coherence import correlation_length, quiet_modes
from eorhpc.visibilities.fringe import DriftingSky, FringeFilter
from eorhpc.visibilities.gaps import GapFiller, shared_gap_gain
from eorhpc.visibilities.observation import Group
from eorhpc.visibilities.products import Streams


@dataclass(frozen=True)
class Chain:
    """`group` holds data and noise variance scaled so that their variance is P, in mK² × volume."""

    group: Group
    sky: DriftingSky
    filler: GapFiller
    taper: np.ndarray
    same_baseline: bool
    fringe_filter: FringeFilter | None = None
    earlier_filter: FringeFilter | None = None  # stands for one that the files have been through

    @cached_property
    def exposure(self) -> np.ndarray:
        """Seconds in each spectrum's unflagged channels, and 0 if it has too few of them."""
        samples = self.group.exposure
        mean = divide(samples.sum(axis=-1, dtype=float), np.count_nonzero(samples, axis=-1))
        return mean * self.filler.usable

    @cached_property
    def raw_weights(self) -> np.ndarray:
        """One weight a spectrum, since weights that vary with frequency spread foregrounds."""
        return divide(self.exposure, self.exposure.max())

    @cached_property
    def _layout(self) -> Streams:
        """The weights and products after filtering; its data are not yet prepared."""
        weights = self.raw_weights
        if self.fringe_filter:
            envelope = np.abs(self.fringe_filter.kernel)
            spread = self.fringe_filter.convolve(weights[..., None], envelope / envelope.sum())
            weights = spread[..., 0].real * (weights > 0)
        filling = self.filler.mean_matrix(self.raw_weights)
        return Streams(self.group.data, weights, self.same_baseline, filling)

    @cached_property
    def _filtered_sky(self) -> tuple[float, np.ndarray]:
        """The share of the sky's power that the filter passes, and the sky's modes after it."""
        modes = self.sky.time_modes()
        if not self.fringe_filter:
            return 1.0, modes
        passed = sum(
            self._layout.pair_sum(self._filter(part * self.raw_weights[..., None])).sum()
            for part in np.array_split(modes, -(-modes.shape[1] // self.taper.size), axis=1)
        )
        return passed / self._layout.pair_weights().sum(), self.fringe_filter.convolve(modes)

    def _filter(self, weighted: np.ndarray, kernel: np.ndarray | None = None) -> np.ndarray:
        assert self.fringe_filter
        return self.fringe_filter.convolve(weighted, kernel) * (self.raw_weights > 0)[..., None]

    @property
    def fringe_gain(self) -> float:
        """The share of the sky's power that the filter passes: the factor by which Ω_pp shrinks."""
        return self._filtered_sky[0] if self.fringe_filter else 1.0

    @cached_property
    def gain(self) -> float:
        """The share of a sky's power that is left, beyond what the estimator's response knows."""
        if self.fringe_filter:
            return self.fringe_gain
        return shared_gap_gain(self._layout, self.filler.flags, self.taper)

    @property
    def coherent_times(self) -> int:
        """How many neighbouring times see the same sky."""
        return correlation_length(self._filtered_sky[1])

    def sample_scatter(self, times: slice) -> float:
        """The fraction by which the sky's power at one delay, averaged over `times`, scatters."""
        modes = self._filtered_sky[1][times]
        weights = self._layout.pair_sum(self._layout.weights[:, :, None])[times]
        overlap = (modes.T.conj() * weights) @ modes
        return float(np.linalg.norm(overlap) / np.trace(overlap).real)

    def prepare(self, raw: np.ndarray) -> np.ndarray:
        """From anything that broadcasts to the data's shape to what the estimator takes."""
        filled = self.filler(raw)
        if self.fringe_filter:
            drift, weights = self.sky.drift, self._layout.weights[..., None]
            filtered = self._filter(filled * drift.conj() * self.raw_weights[..., None])
            filled = divide(filtered * drift, weights)
        filled /= np.sqrt(self.gain)
        return filled

    @property
    def has_products(self) -> bool:
        return bool(self._layout.pair_weights().any())

    @cached_property
    def streams(self) -> Streams:
        return self._layout.holding(self.prepare(self.group.data))

    @property
    def time_filter(self) -> FringeFilter | None:
        return self.fringe_filter or self.earlier_filter

    @property
    def noise_correlation(self) -> float:
        return self.time_filter.noise_correlation if self.time_filter else 1.0

    @property
    def independent_samples(self) -> float:
        filtered = self.time_filter
        return filtered.independent_samples if filtered else self.sky.seconds.size

    def summed_data(self) -> np.ndarray:
        """[time, channel]: the weighted sum of every stream, before any filter."""
        return np.sum(self.filler(self.group.data) * self.raw_weights[..., None], axis=(0, 1))

    @cached_property
    def _measured_filter(self) -> tuple[np.ndarray, np.ndarray]:
        """The files' own filter as time modes and their amplitudes, read from their noise."""
        streams = self.streams
        noise = np.hstack(
            [quiet_modes(s) for s in streams.weighted.reshape(-1, *streams.data.shape[2:])]
        )
        modes, amplitudes, _ = np.linalg.svd(noise, full_matrices=False)
        passed = amplitudes[:, None] * (modes.T.conj() @ self.sky.time_modes())
        return modes, amplitudes * np.sqrt(len(modes)) / np.linalg.norm(passed)

    def as_in_files(self, sky: np.ndarray) -> np.ndarray:
        """A [time, channel] sky, with its mean power kept, after any filter the files have had.

        Unfiltered, it would hold fringe rates that the data lack. A weighting taken from the data
        would pass those, and so seem to keep a signal that it removes.
        """
        if not self.earlier_filter:
            return sky
        modes, amplitudes = self._measured_filter
        return modes @ (amplitudes[:, None] * (modes.T.conj() @ sky))

    def weighted_noise_variance(self) -> np.ndarray:
        """The thermal variance of `streams.weighted`, before the filling of gaps."""
        assert self.group.noise_variance is not None
        variance, flags = self.group.noise_variance, self.filler.flags
        typical = divide(variance.sum(axis=-1, keepdims=True), (~flags).sum(axis=-1, keepdims=True))
        variance = np.where(flags, typical, variance) * self.raw_weights[..., None] ** 2
        if self.fringe_filter:
            variance = self._filter(variance, np.abs(self.fringe_filter.kernel) ** 2).real
        return variance / self.gain

    def draw_noise(self, rng: np.random.Generator) -> np.ndarray:
        """Raw thermal noise with the data's own sample counts."""
        assert self.group.noise_variance is not None
        datasets, baselines, times, channels = self.group.data.shape
        if not self.earlier_filter:
            return complex_noise(rng, self.group.data.shape) * np.sqrt(self.group.noise_variance)
        length = self.earlier_filter.kernel.size
        sums = complex_noise(rng, (datasets, baselines, times + length, channels)).cumsum(axis=2)
        return (sums[:, :, length:] - sums[:, :, :times]) * np.sqrt(
            self.group.noise_variance / length
        )


def check_fringe_direction(chains: list[Chain]) -> None:
    """With the other sign convention a filter removes the sky, and injection cannot see it."""
    passed = np.zeros(2)
    for chain in chains:
        if chain.fringe_filter:
            summed = chain.summed_data()
            both_ways = np.array([summed, summed.conj()]) * chain.sky.drift.conj()
            passed += np.sum(np.abs(chain.fringe_filter.convolve(both_ways)) ** 2, axis=(1, 2))
    if passed[1] > 2 * passed[0]:
        raise InputError(
            "The sky in these files fringes the opposite way to the convention in use, so a "
            "fringe-rate filter would remove it. Change fringe_sign, or drop the filter."
        )
