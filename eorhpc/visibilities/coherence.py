"""For how long visibilities stay correlated in time."""

import numpy as np
import scipy.fft

from eorhpc.visibilities.arrays import divide
from eorhpc.visibilities.products import Streams

UNCORRELATED = 0.1


def correlation_length(series: np.ndarray, draws: float = np.inf) -> int:
    """The last lag at which [time, mode] is still correlated along time.

    If the modes are so many random `draws`, a correlation that chance could give does not count.
    """
    times = len(series)
    spectrum = np.sum(np.abs(scipy.fft.fft(series, 2 * times, axis=0)) ** 2, axis=1)
    overlap = np.arange(times, 0, -1)
    correlation = np.abs(scipy.fft.ifft(spectrum)[:times]) / overlap
    correlation = divide(correlation, correlation[0])
    # Bartlett's formula: correlation at short lags adds to the scatter at long ones.
    chance = 2 * np.sqrt((2 * np.cumsum(correlation**2) - 1).clip(0) / (overlap * draws))
    below = np.flatnonzero(correlation <= np.clip(chance, UNCORRELATED, 0.5))
    if not below.size:
        return times
    lag = int(below[0])
    # A correlation that sank into chance early has a tail, taken to be Gaussian.
    if lag > 1 and correlation[lag] > UNCORRELATED:
        lag = round(lag * np.sqrt(np.log(UNCORRELATED) / np.log(correlation[lag])))
    return max(lag - 1, 0)


def quiet_modes(spectra: np.ndarray) -> np.ndarray:
    """The fainter half of the delay modes of [time, channel], each scaled to unit power."""
    channels = spectra.shape[1]
    modes = scipy.fft.fft(spectra * np.blackman(channels + 2)[1:-1])
    power = np.mean(np.abs(modes) ** 2, axis=0)
    quiet = np.argsort(power)[: max(channels // 2, 1)]
    return divide(modes[:, quiet], np.sqrt(power[quiet]))


def correlated_times(streams: Streams) -> int:
    """How many neighbouring times share a time's signal and noise.

    Foregrounds stay coherent for longer and do not count, so only the quieter delays are used.
    """
    modes = quiet_modes(streams.weighted.sum(axis=(0, 1)))
    return correlation_length(modes, draws=modes.shape[1] / 2)
