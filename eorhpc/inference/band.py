"""One redshift of the ensemble: the emulator's offset from the cosmic mean, and the covariance.

Everything here is for hot gas, and bins are counted within the band: its Δ², then its Δ³.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from eorhpc.inference.anchors import Places
from eorhpc.inference.compression import finite_sample_factor, leading_patterns
from eorhpc.inference.kriging import Kriging

#: An anchor's share of a covariance falls by a factor e for every this many that lie nearer.
POOLED_ANCHORS = 3
#: Amplitudes are never taken for less than this share of the anchors' typical one.
LEAST_AMPLITUDE = 1e-2
#: These barely affect a model of given neutral fraction, so noise in an offset that varied with
#: them would pass for a measurement of them.
LEVEL_IN = ("r_mfp", "redshift_slope")
#: Between these neutral fractions, a band turns from an upper limit into a measurement.
LAST_ISLANDS = (0.05, 0.2)


@dataclass(frozen=True)
class Look:
    """What the emulators say of some models in this band."""

    parameters: np.ndarray
    delta2: np.ndarray
    neutral_fraction: np.ndarray


@dataclass(frozen=True)
class BandErrors:
    compression: np.ndarray  # from the chosen bins to a few numbers
    bias: np.ndarray  # that it brings, as `offsets` takes it
    covariance: np.ndarray  # of those numbers, for one box; zero if the data bring their own
    #: R, with RᵀR the covariance of the offset's error. A row is one realisation in every band.
    offset_root: np.ndarray


class Band:
    """`signal` and `noise` are [realisation, anchor, bin]; `predicted` is the emulators' own.

    It is None if another simulation made them, whose mean says nothing of the emulators' offset.
    """

    def __init__(
        self,
        anchors: Look,
        predicted: np.ndarray | None,
        signal: np.ndarray,
        noise: np.ndarray,
        places: Places,
        components: int,
    ) -> None:
        self.places, self.realisations = places, len(signal)
        self.components = min(components, (self.realisations - 1) // 3)
        mean = signal.mean(axis=0)
        self._is_power = np.arange(mean.shape[1]) < anchors.delta2.shape[1]
        self._floor = LEAST_AMPLITUDE * np.median(mean[:, self._is_power], axis=0)
        filled = np.flatnonzero(np.isfinite(mean).all(axis=0))
        self._has_offset = predicted is not None
        if predicted is None:
            anchors, predicted = replace(anchors, delta2=mean[:, self._is_power]), mean
        scales = self._scales(anchors, np.arange(mean.shape[1]))
        # In units of each anchor's amplitude, so that neighbours can be pooled.
        self._mean, self._scatter = mean / scales, (signal - mean) / scales
        self._anchor_scales, self._noise = scales, noise
        #: The mean square of each bin at the least neutral anchor.
        self._last_signal = np.mean(signal[:, anchors.neutral_fraction.argmin()] ** 2, axis=0)
        with np.errstate(invalid="ignore"):
            draws = self._scatter[:, :, filled] / self._scatter[:, :, filled].std(axis=0)
        draws = np.nan_to_num(draws).transpose(0, 2, 1).reshape(-1, len(mean))
        self.kriging = Kriging.fit(self._places(anchors), draws)
        offsets = np.nan_to_num((mean - predicted) / scales)
        self._offset_weights = np.linalg.solve(self.kriging.among_anchors(), offsets)

    def _places(self, look: Look) -> np.ndarray:
        places = self.places(look.parameters, look.neutral_fraction)
        return places * [name not in LEVEL_IN for name in self.places.names]

    def _scales(self, look: Look, bins: np.ndarray) -> np.ndarray:
        """A smooth amplitude for each bin: Δ² itself, and a typical Δ² to the 3/2 for Δ³."""
        power = np.hypot(look.delta2, self._floor)
        typical = np.exp(1.5 * np.log(power[:, ~np.isnan(power[0])]).mean(axis=1, keepdims=True))
        return np.hstack([power, typical])[:, np.minimum(bins, power.shape[1])]

    def offsets(self, look: Look, bins: np.ndarray, bias: np.ndarray | float = 0) -> np.ndarray:
        """The cosmic mean less the emulator, and less any `bias`."""
        weights = self._offset_weights[:, bins] - bias
        return self._scales(look, bins) * (self.kriging.correlation(self._places(look)) @ weights)

    def ending_variance(self, near: Look, bins: np.ndarray) -> np.ndarray:
        """Of a band so ionized that a few islands, unlike any anchor, make its signal.

        All that it then says is that the signal is not much above the least neutral anchor's.
        """
        share = np.interp(near.neutral_fraction[0], LAST_ISLANDS, (1, 0)) ** 2  # of that signal
        return share**2 * self._last_signal[bins]

    def _compression(self, bins: np.ndarray, sigmas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The matrix that compresses each statistic in `bins`, and the bias that it brings.

        `sigmas` are the bins' typical errors over their amplitudes.
        """
        blocks, biases = [], []
        for chosen in filter(np.any, (self._is_power[bins], ~self._is_power[bins])):
            part, sigma = bins[chosen], sigmas[chosen]
            scales, scatter = self._anchor_scales[:, part], self._scatter[:, :, part]
            typical = np.median(scales, axis=0)
            # In a typical σ, with each anchor's overall brightness taken out.
            relative = scales / typical
            in_sigma = relative / np.exp(np.log(relative).mean(axis=1, keepdims=True)) / sigma
            patterns, bias = leading_patterns(
                self._mean[:, part] * in_sigma, scatter * in_sigma, self.components
            )
            blocks.append(patterns.T / (sigma * typical)[:, None])
            biases.append(bias / in_sigma)
        return block_diag(*blocks), np.linalg.solve(self.kriging.among_anchors(), np.hstack(biases))

    def errors(
        self,
        near: Look,
        bins: np.ndarray,
        gain: np.ndarray,
        own_variance: np.ndarray | None,
        bands: int,
    ) -> BandErrors:
        """With the noise times `gain`, or for data that have their `own_variance`.

        The fit's parameters are spread over its `bands`, so each has more numbers to spare.
        """
        place, scales = self._places(near), self._scales(near, bins)[0]
        scatter, noise = self._scatter[:, :, bins], self._noise[:, :, bins] * gain
        if own_variance is None:
            variances = np.mean((scatter + noise / self._anchor_scales[:, bins]) ** 2, axis=0)
        else:
            variances = scatter.var(axis=0) / self.realisations + own_variance / scales**2
        compression, bias = self._compression(bins, np.sqrt(np.median(variances, axis=0)))

        gaps = (self.kriging.anchors - place) * self.places.likeness
        order = np.argsort(np.square(gaps).sum(axis=1), kind="stable")
        shares = np.exp(-np.arange(len(order)) / POOLED_ANCHORS)
        shares /= shares.sum()
        signal = (scatter * scales @ compression)[:, order]
        covariance = np.zeros((compression.shape[1],) * 2)
        parameters = len(near.parameters[0]) / bands
        if own_variance is None:
            total = signal + ((noise - noise.mean(axis=0)) @ compression)[:, order]
            root = self._widened_root(total, shares, parameters)
            covariance = root.T @ root
        if not self._has_offset:  # the emulators lie a whole box's scatter from the cosmic mean
            offset_root = self._widened_root(signal, shares, parameters)
            return BandErrors(compression, np.zeros_like(bias), covariance, offset_root)
        # The offset is known only as well as the anchors predict it and their means are measured.
        unexplained = self.kriging.unexplained(place[0])
        share = unexplained + (1 - unexplained) / self.realisations
        offset_root = np.sqrt(share) * self._pooled_root(signal, shares)
        return BandErrors(compression, bias, covariance, offset_root)

    def _widened_root(
        self, residuals: np.ndarray, shares: np.ndarray, parameters: float
    ) -> np.ndarray:
        """R, with RᵀR their pooled covariance, widened for how few they are."""
        root = self._pooled_root(residuals, shares)
        samples = self._independent_samples(residuals, shares, root.T @ root)
        return root * np.sqrt(finite_sample_factor(samples, root.shape[1], parameters))

    def _pooled_root(self, residuals: np.ndarray, shares: np.ndarray) -> np.ndarray:
        weights = np.sqrt(shares / (self.realisations - 1))
        return (residuals * weights[:, None]).reshape(-1, residuals.shape[2])

    def _independent_samples(
        self, residuals: np.ndarray, shares: np.ndarray, covariance: np.ndarray
    ) -> float:
        """What the pooled anchors are worth, given that one realisation is alike at all of them."""
        sigma = np.sqrt(np.diag(covariance))
        scaled = residuals / sigma
        inverse = np.linalg.pinv(covariance / np.outer(sigma, sigma), hermitian=True)
        overlap = np.einsum("rai,rbi->ab", scaled @ inverse, scaled)
        overlap /= (self.realisations - 1) * len(covariance)
        return 1 + (self.realisations - 1) / min(shares @ overlap**2 @ shares, 1)
