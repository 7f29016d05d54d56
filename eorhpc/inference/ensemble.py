"""The `ensemble` error model: covariance and cosmic mean from independent realisations.

Each realisation is simulated at the same few anchor models. A fit takes its covariance from the
anchors near its best fit. The emulator learnt one realisation, so its difference from the
ensemble's mean is interpolated between anchors and added to it. A cheaper simulation that stands
in for the emulator's gives no such offset, so a fit to data then gains one box's sample variance.

A survey's bands are separate volumes, so their sample variance and noise are independent. The
emulators' realisation is the same in all, so the errors of its offset and theirs are not.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from eorhpc.inference.anchors import Places
from eorhpc.inference.band import Band, Look
from eorhpc.inference.likelihood import Likelihood
from eorhpc.inference.model import Data, Emulated
from eorhpc.inference.prior import Prior

#: Gas at the CMB's temperature has no signal. Errors are never taken for one fainter than this.
FAINTEST = 1e-9


@dataclass(frozen=True)
class Ensemble:
    """Of hot gas."""

    anchors: np.ndarray  # (anchors, parameters), or (anchors, bands, parameters)
    signal: np.ndarray  # (realisations, anchors, data vector), each for one box
    noise: np.ndarray  # what a draw of thermal noise added to that
    stands_in: bool = False  # whether a cheaper simulation than the emulators' made them


class EnsembleErrors:
    """`design` is that of hot gas.

    `noise_gain(parameters)` rescales each bin of the ensemble's noise to the data's.
    """

    def __init__(
        self,
        emulated: Emulated,
        ensemble: Ensemble,
        design: Prior,
        components: int,
        noise_gain: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> None:
        self.emulated, self._hot, self.noise_gain = emulated, emulated.of_hot_gas(), noise_gain
        self._ensemble, self._components, self._bins = ensemble, components, emulated.bins
        self._places = Places(design, emulated.neutral_fraction is not None)
        self._bands: dict[int, Band] = {}

    def _band(self, band: int) -> Band:
        if band not in self._bands:
            ensemble, bins = self._ensemble, self._bins[band]
            anchors = ensemble.anchors.reshape(len(ensemble.anchors), len(self._bins), -1)[:, band]
            vectors, looks = self._looks(anchors, bins)
            boxes = ensemble.signal[..., bins], ensemble.noise[..., bins]
            predicted = None if ensemble.stands_in else vectors
            self._bands[band] = Band(looks[band], predicted, *boxes, self._places, self._components)
        return self._bands[band]

    def _looks(self, parameters: np.ndarray, bins: np.ndarray) -> tuple[np.ndarray, list[Look]]:
        """Hot gas's `bins`, and its look in each band."""
        hot, power_bins = parameters[:, : len(self._places.design.names)], self._hot.power_bins
        vectors = self._hot.predict(hot, np.append(np.arange(power_bins), bins))
        spectra, neutral = (
            np.hsplit(vectors[:, :power_bins], len(self._bins)),
            self._hot.neutral(hot),
        )
        return vectors[:, power_bins:], [
            Look(hot, *pair) for pair in zip(spectra, neutral.T, strict=True)
        ]

    def _by_band(self, bins: np.ndarray) -> tuple[dict[int, np.ndarray], np.ndarray]:
        """Each band's own numbers for its share of `bins`, and `bins` in that order."""
        chosen = {band: np.flatnonzero(np.isin(own, bins)) for band, own in enumerate(self._bins)}
        chosen = {band: own for band, own in chosen.items() if len(own)}
        return chosen, np.concatenate([self._bins[band, own] for band, own in chosen.items()])

    def _mean(
        self, bins: np.ndarray, biases: dict[int, np.ndarray]
    ) -> Callable[[np.ndarray], np.ndarray]:
        chosen, ordered = self._by_band(bins)

        def mean(parameters: np.ndarray) -> np.ndarray:
            vectors, looks = self._looks(parameters, ordered)
            offsets = [
                self._band(band).offsets(looks[band], own, biases.get(band, 0))
                for band, own in chosen.items()
            ]
            return (vectors + np.hstack(offsets)) * self.emulated.spin_factors(parameters, ordered)

        return mean

    def cosmic_mean(self, parameters: np.ndarray, bins: np.ndarray) -> np.ndarray:
        """The emulator plus its offset, in the rising `bins`."""
        return self._mean(bins, {})(parameters)[:, self._by_band(bins)[1].argsort()]

    def likelihood(self, data: Data, bins: np.ndarray, near: np.ndarray) -> Likelihood:
        (chosen, ordered), every = self._by_band(bins), np.arange(self._bins.size)
        looks, volumes = (
            self._looks(near[None], ordered)[1],
            np.resize(data.volume, len(self._bins)),
        )
        # Dividing by the spin temperature's factor makes the data those of hot gas.
        factors = self.emulated.spin_factors(near[None], every)[0]
        factors = np.copysign(np.maximum(np.abs(factors), FAINTEST), factors)
        gain = (self.noise_gain(near) if self.noise_gain else 1) / np.abs(factors)
        own = None if data.covariance is None else np.diag(data.covariance) / factors**2
        parts = {
            band: self._band(band).errors(
                looks[band], mine, gain[placed], None if own is None else own[placed], len(chosen)
            )
            for band, mine in chosen.items()
            for placed in [self._bins[band, mine]]
        }
        compression = block_diag(*(p.compression for p in parts.values())) / factors[ordered, None]
        offset_root = np.hstack([part.offset_root for part in parts.values()])
        if self._ensemble.stands_in and data.is_mean:
            offset_root *= 0  # a forecast is of the survey, and not of the emulators' one box
        added = self.emulated.error_covariance(near, ordered)
        if len(self._bins) > 1:  # a fit of one such band alone is flagged instead
            ending = [self._band(b).ending_variance(looks[b], mine) for b, mine in chosen.items()]
            added += np.diag(np.concatenate(ending) * factors[ordered] ** 2)
        if data.covariance is not None:
            added += data.covariance[np.ix_(ordered, ordered)]
        covariance = block_diag(*(part.covariance / volumes[band] for band, part in parts.items()))
        covariance += offset_root.T @ offset_root + compression.T @ added @ compression
        mean = self._mean(bins, {band: part.bias for band, part in parts.items()})
        return Likelihood.of(mean, data.values[ordered], covariance, compression)
