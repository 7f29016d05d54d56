"""The quadratic estimator P = M q, q = (R x)† Q (R x), of Cheng et al. eqs. 8 to 10.

Each Q has rank one, so with A = Fourier transform × taper × R the estimate is a product of the
delay modes A x, and the response to the sky is a product of the rows of A. No Q is ever built.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal, get_args

import numpy as np
import scipy.fft
import scipy.linalg

from eorhpc.errors import InputError
from eorhpc.visibilities.arrays import divide, real_dot
from eorhpc.visibilities.products import Streams
from eorhpc.visibilities.weighting import Weighting

Normalisation = Literal["diagonal", "inverse", "inverse-sqrt"]
WindowKind = Literal["modes", "bands"]
Taper = str | tuple | None
FFT_CHANNELS = 64  # with fewer, a matrix product is the faster transform


@lru_cache(maxsize=8)
def _scipy_window(taper: str | tuple, channels: int) -> np.ndarray:
    from scipy.signal import get_window  # slow to import, and often not needed

    return get_window(taper, channels, fftbins=False)


def taper_values(taper: Taper, channels: int) -> np.ndarray:
    """The symmetric window that scipy knows by this name."""
    if not isinstance(taper, Taper):
        raise InputError('Give the taper by name, as "blackmanharris" or ("tukey", 0.2).')
    if taper is None or taper == "none":
        return np.ones(channels)
    try:
        values = _scipy_window(taper, channels)
    except (ValueError, TypeError):
        raise InputError(
            f"The taper {taper!r} is not one of scipy's windows that need no parameter. "
            "Try blackmanharris, hann, hamming or none."
        ) from None
    if not values @ values > 1e-12:
        raise InputError(f"The taper {taper!r} leaves nothing of {channels} channels. Use none.")
    return values


def delay_transform(spectra: np.ndarray, axis: int = -1) -> np.ndarray:
    """The unitary transform from channels to delays, in rising order."""
    return scipy.fft.fftshift(scipy.fft.fft(spectra, axis=axis, norm="ortho"), axes=axis)


@lru_cache(maxsize=8)
def _fourier_matrix(channels: int) -> np.ndarray:
    return delay_transform(np.eye(channels), axis=0)


@dataclass(frozen=True)
class Estimator:
    """How to turn streams into band powers.

    A window's columns are the band's discrete Fourier `modes`, or `bands` of a spectrum that is
    continuous in delay, as the sky's is.
    """

    weighting: Weighting
    taper: np.ndarray
    normalisation: Normalisation = "diagonal"
    window: WindowKind = "bands"

    def __post_init__(self) -> None:
        for name, kind in (("normalisation", Normalisation), ("window", WindowKind)):
            if getattr(self, name) not in get_args(kind):
                raise InputError(
                    f"{name} is {getattr(self, name)!r}. Use one of {', '.join(get_args(kind))}."
                )

    @cached_property
    def unit_taper(self) -> np.ndarray:
        return self.taper * (self.taper.size / (self.taper @ self.taper)) ** 0.5

    @cached_property
    def transform(self) -> np.ndarray:
        return _fourier_matrix(self.taper.size) * self.unit_taper

    def to_delays(self, spectra: np.ndarray) -> np.ndarray:
        """Taper and transform [..., channel]."""
        if self.taper.size <= FFT_CHANNELS:
            return spectra @ self.transform.T
        return delay_transform(spectra * self.unit_taper)

    def window_without_data(self) -> np.ndarray:
        """For a weighting that takes nothing from the data, where they have no gaps."""
        anything = np.ones((1, 1, 1, self.taper.size), complex)
        return self.fit(Streams(anything, np.ones((1, 1, 1)), same_baseline=True)).window

    def fit(self, streams: Streams, check: bool = True) -> "FittedEstimator":
        """Fix the weights from `streams`; with `check`, refuse a singular covariance."""
        blocks = []
        for times, matrix in self.weighting.matrices(streams, check):
            rows = self.transform[None, None]
            if matrix is not None:
                rows = np.ascontiguousarray(self.to_delays(matrix.mT).mT)
                # Rows of equal length leave the weight of each stream to its sample count.
                rows *= divide(1.0, np.sqrt(np.vecdot(rows, rows).real))[..., None]
            blocks.append((times, rows))
        return FittedEstimator(self, streams, blocks)


@dataclass(frozen=True)
class FittedEstimator:
    """An estimator with its weights fixed, and so exactly quadratic in any data given to it."""

    estimator: Estimator
    streams: Streams
    blocks: list[tuple[slice, np.ndarray]]  # times, and A as [dataset, baseline, delay, channel]

    def modes(self, weighted: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """The delay modes A x of data that are already multiplied by the streams' weights."""
        out = np.empty(weighted.shape, complex) if out is None else out
        if self.estimator.weighting.name == "uniform":
            out[...] = self.estimator.to_delays(weighted)
            return out
        for times, rows in self.blocks:
            np.matmul(weighted[:, :, times], rows.mT, out=out[:, :, times])
        return out

    def power_of(self, modes: np.ndarray) -> np.ndarray:
        return self.normaliser @ self.streams.pair_sum(modes)

    @cached_property
    def data_modes(self) -> np.ndarray:
        return self.modes(self.streams.weighted)

    @cached_property
    def power(self) -> np.ndarray:
        return self.power_of(self.data_modes)

    @cached_property
    def sky_rows(self) -> list[tuple[slice, np.ndarray]]:
        """The blocks as the sky meets them: through the filling of gaps too."""
        filling = self.streams.gap_filling
        return [(t, rows if filling is None else rows @ filling) for t, rows in self.blocks]

    def _paired(self, times: slice, rows: np.ndarray) -> np.ndarray:
        """Σ over products of weight × Re conj(left rows) × right rows, element by element."""
        pairs = self.streams.pair_weights(times)
        left, right = rows[0], rows[-1]
        if len(left) == 1:
            return pairs.sum() * (left[0].conj() * right[0]).real
        right = np.ascontiguousarray(right).reshape(len(right), -1)
        partners = (pairs @ right.view(np.float64)).view(right.dtype)
        return real_dot(left.reshape(len(left), -1), partners).reshape(left.shape[1:])

    @cached_property
    def response(self) -> np.ndarray:
        """H: the mean of q in each band (rows) for unit power in each band (columns)."""
        size = self.estimator.taper.size
        points = size if self.estimator.window == "modes" else 2 * size
        response = sum(
            self._paired(times, scipy.fft.ifft(rows, points, norm="forward"))
            for times, rows in self.sky_rows
        )
        if self.estimator.window == "bands":
            # Averaging over a band of delay multiplies each lag in frequency by a sinc.
            lags = scipy.fft.fftfreq(points, 1 / points)
            averaged = scipy.fft.ifft(scipy.fft.fft(response) * np.sinc(lags / size))
            response = averaged.real[:, ::2]
        return scipy.fft.fftshift(response, axes=1) / size

    @cached_property
    def normaliser(self) -> np.ndarray:
        """M, scaled so that each row of the window sums to 1."""
        kind = self.estimator.normalisation
        if kind == "diagonal":
            white = sum(self._paired(times, rows).sum(axis=1) for times, rows in self.sky_rows)
            return np.diag(divide(1.0, np.asarray(white)))
        response = self.response
        if kind == "inverse-sqrt":
            response = scipy.linalg.sqrtm(response).real
        matrix = np.linalg.pinv(response, rcond=1e-10)
        return matrix / (matrix @ self.response.sum(axis=1))[:, None]

    @cached_property
    def window(self) -> np.ndarray:
        """W = M H: the mean estimate is W times the true band powers."""
        return self.normaliser @ self.response

    @cached_property
    def delay_correlation(self) -> np.ndarray:
        """The correlation between the q of two delays, for white noise."""
        overlap = np.sum(
            [np.mean(np.abs(rows @ rows.mT.conj()) ** 2, axis=(0, 1)) for _, rows in self.sky_rows],
            axis=0,
        )
        scale = np.sqrt(np.diag(overlap))
        return divide(overlap, np.outer(scale, scale))
