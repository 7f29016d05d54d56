"""The delay spectrum of plain arrays."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from eorhpc.errors import InputError
from eorhpc.visibilities.arrays import real_dot
from eorhpc.visibilities.estimator import (
    Estimator,
    FittedEstimator,
    Normalisation,
    Taper,
    WindowKind,
    taper_values,
)
from eorhpc.visibilities.gaps import GapFiller, shared_gap_gain
from eorhpc.visibilities.products import Streams
from eorhpc.visibilities.weighting import Weighting


@dataclass(frozen=True)
class DelaySpectrum:
    """Band powers in the data's units squared, with no correction for signal loss."""

    power: np.ndarray
    _estimator: Estimator = field(repr=False)
    _fitted: FittedEstimator | None = field(default=None, repr=False)

    @property
    def delays(self) -> np.ndarray:
        """Cycles a channel, rising. Divide by the channel width in Hz for seconds."""
        return np.fft.fftshift(np.fft.fftfreq(self.power.size))

    @property
    def window(self) -> np.ndarray:
        """[delay, delay], rows summing to 1: the mean of `power` is this times the true powers."""
        return self._fitted.window if self._fitted else self._estimator.window_without_data()

    @property
    def depends_on_data(self) -> bool:
        """Whether the weights came from these data. If so, `power` alone is no upper limit."""
        return self._estimator.weighting.depends_on_data


def _spectra(name: str, values: ArrayLike) -> np.ndarray:
    spectra = np.asarray(values)
    if spectra.dtype.kind not in "iufc" or spectra.ndim != 2 or not spectra[:, 1:].size:
        raise InputError(
            f"{name} must be numbers of shape (times, channels), with two or more channels, "
            f"but it is {spectra.dtype} of shape {spectra.shape}."
        )
    return spectra.astype(complex, copy=False)


def _gaps(left: ArrayLike, right: ArrayLike, flags: ArrayLike | None) -> np.ndarray | None:
    """[time, channel], or None if nothing is flagged or masked."""
    marks = [values.mask for values in (left, right) if isinstance(values, np.ma.MaskedArray)]
    if flags is None and not marks:
        return None
    shape = np.shape(left)
    if flags is not None:
        if np.shape(flags) not in (shape, shape[1:]):
            raise InputError(f"flags has shape {np.shape(flags)}. Give {shape} or {shape[1:]}.")
        marks.append(np.asarray(flags, bool))
    gaps = np.any([np.broadcast_to(mark, shape) for mark in marks], axis=0)
    return gaps if gaps.any() else None


def _streams(
    data: np.ndarray, gaps: np.ndarray | None, half_width: float | None, taper: np.ndarray
) -> Streams:
    _require_finite(data if gaps is None else data[..., ~gaps])
    if gaps is None:
        return Streams(data, np.ones(data.shape[:3]), same_baseline=True)
    filler = GapFiller.fit(data, np.broadcast_to(gaps, data.shape), half_width)
    weights = filler.usable.astype(float)
    if not weights.any():
        raise InputError("More than half the channels are flagged at every time. Narrow the band.")
    streams = Streams(filler(data), weights, True, filler.mean_matrix(weights))
    return streams.holding(streams.data / np.sqrt(shared_gap_gain(streams, filler.flags, taper)))


def _require_finite(values: np.ndarray) -> None:
    if not np.isfinite(values.sum()):
        raise InputError("left or right holds NaN or infinity. Mark those samples in flags=.")


def delay_spectrum(
    left: ArrayLike,
    right: ArrayLike,
    weighting: str | Weighting = "uniform",
    taper: Taper = None,
    *,
    normalisation: Normalisation = "diagonal",
    window: WindowKind = "modes",
    flags: ArrayLike | None = None,
    foreground_delay: float | None = 0.1,
) -> DelaySpectrum:
    """The cross power of two (times, channels) arrays, averaged over time. `left` is conjugated.

    With uniform weighting, white noise of variance s² given as both inputs reads s².
    Samples that are True in `flags`, or masked, are never read. They are filled with a model
    that is smooth within `foreground_delay` cycles a channel, or with zeros if that is None.
    """
    first, second = _spectra("left", left), _spectra("right", right)
    if first.shape != second.shape:
        raise InputError(f"left has shape {first.shape} and right {second.shape}. They must match.")
    if foreground_delay is not None and not 0 < foreground_delay <= 0.5:
        raise InputError(
            f"foreground_delay is {foreground_delay}. Give cycles a channel, up to 0.5: "
            "the delay in seconds times the channel width in Hz."
        )
    rule, gaps = Weighting.parse(weighting), _gaps(left, right, flags)
    estimator = Estimator(rule, taper_values(taper, first.shape[1]), normalisation, window)
    if gaps is None and rule.name == "uniform" and normalisation == "diagonal":
        # M is a constant here, and on small arrays finding it would take most of the time.
        power = real_dot(estimator.to_delays(first), estimator.to_delays(second)) / len(first)
        _require_finite(power)
        return DelaySpectrum(power, estimator)
    data = np.array([first] if left is right else [first, second], complex, order="C")[:, None]
    fitted = estimator.fit(_streams(data, gaps, foreground_delay, estimator.taper))
    return DelaySpectrum(fitted.power, estimator, fitted)
