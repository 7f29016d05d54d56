"""The data vector: Δ² by redshift and k, then Δ³ by redshift, size and shape; NaN where empty."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from eorhpc.emulation.emulator import Emulator


@dataclass(frozen=True)
class Data:
    values: np.ndarray
    volume: float | np.ndarray  # of the survey in simulation boxes, or of each of its bands
    covariance: np.ndarray | None = None  # its own, which replaces the sample variance and noise
    is_mean: bool = False  # whether the values are the model's own, as in a forecast
    cell_size: float | None = None  # Mpc, of the cube that they were measured in


def band_bins(bands: int, power_bins: int, all_bins: int) -> np.ndarray:
    """[band, bin]: where each band's own `power_bins` of Δ², and then its Δ³, lie in the vector."""
    parts = np.split(np.arange(bands * all_bins), [bands * power_bins])
    return np.hstack([part.reshape(bands, -1) for part in parts])


@dataclass(frozen=True)
class Emulated:
    """The emulators of one observation, whose `bands` are its redshifts."""

    delta2: Emulator
    delta3: Emulator
    neutral_fraction: Emulator | None
    bands: int = 1
    varies_spin: bool = False  # whether the last parameter is the spin temperature

    @property
    def power_bins(self) -> int:
        return len(self.delta2.varies)

    @property
    def bins(self) -> np.ndarray:
        """As `band_bins` gives."""
        size = self.power_bins + len(self.delta3.varies)
        return band_bins(self.bands, self.power_bins // self.bands, size // self.bands)

    def predict(self, parameters: np.ndarray, bins: np.ndarray | None = None) -> np.ndarray:
        """These `bins` of the data vector, or all of it, for each row of `parameters`."""
        parts = [self.delta2.predict(parameters)]
        if bins is None or bins.max() >= self.power_bins:
            parts.append(self.delta3.predict(parameters))
        vectors = np.hstack(parts)
        return vectors if bins is None else vectors[:, bins]

    def neutral(self, parameters: np.ndarray) -> np.ndarray:
        """[model, band], or NaN if the simulator gives none."""
        if self.neutral_fraction is None:
            return np.full((len(parameters), self.bands), np.nan)
        return self.neutral_fraction.predict(parameters).clip(0, 1)

    def error_covariance(self, near: np.ndarray, bins: np.ndarray) -> np.ndarray:
        blocks = (emulator.error_covariance(near) for emulator in (self.delta2, self.delta3))
        return block_diag(*blocks)[np.ix_(bins, bins)]

    def of_hot_gas(self) -> "Emulated":
        """The same emulators, without any spin temperature among their parameters."""
        if not self.varies_spin:
            return self
        neutral = self.neutral_fraction and self.neutral_fraction.without_spin()
        return Emulated(self.delta2.without_spin(), self.delta3.without_spin(), neutral, self.bands)

    def spin_factors(self, parameters: np.ndarray, bins: np.ndarray) -> np.ndarray:
        """[model, bin]: the signal over that of hot gas."""
        if not self.varies_spin:
            return np.ones((1, len(bins)))
        spins = filter(None, (self.delta2.spin, self.delta3.spin))
        return np.hstack([spin.factors(parameters) for spin in spins])[:, bins]
