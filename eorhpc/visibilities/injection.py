"""Adding a known sky to the data, and seeing what comes out (Cheng et al. eqs. 15 to 19)."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from eorhpc.checks import real_array
from eorhpc.errors import InputError
from eorhpc.parallel.tasks import map_tasks
from eorhpc.parallel.world import World
from eorhpc.streams import stream
from eorhpc.visibilities.arrays import complex_noise
from eorhpc.visibilities.estimator import Estimator, FittedEstimator, delay_transform
from eorhpc.visibilities.products import Streams
from eorhpc.visibilities.transfer import Transfer, injection_levels
from eorhpc.visibilities.weighting import Weighting

TERMS = ("data", "signal", "cross")


def input_power(sky: np.ndarray, taper: np.ndarray) -> np.ndarray:
    """Eq. 16: the uniformly weighted power of a [time, channel] sky."""
    return np.mean(np.abs(delay_transform(sky * taper)) ** 2, axis=0) / np.mean(taper**2)


def input_window(taper: np.ndarray) -> np.ndarray:
    """[delay, delay]: the mean of `input_power` is this times the sky's true powers."""
    return Estimator(Weighting.parse("uniform"), taper).window_without_data()


@dataclass(frozen=True, kw_only=True)
class _Injected(Streams):
    """The data, but with the covariances of data + amplitude × signal.

    A covariance is a quadratic in the amplitude (eq. 20), so its three coefficients are found
    once and kept in `expansions` for every level.
    """

    signal: np.ndarray
    amplitude: float
    expansions: dict[str, np.ndarray]

    def _expanded(self, key: str, statistic: Callable[[Streams], np.ndarray]) -> np.ndarray:
        if key not in self.expansions:
            # At the data's own brightness, the difference below loses few digits.
            scale = np.linalg.norm(self.data) / np.linalg.norm(self.signal)
            parts = self.data, scale * self.signal, self.data + scale * self.signal
            data, signal, total = (statistic(Streams(part, self.weights)) for part in parts)
            self.expansions[key] = np.array(
                [data, (total - data - signal) / scale, signal / scale**2]
            )
        data, mixed, signal = self.expansions[key]
        return data + self.amplitude * (mixed + self.amplitude * signal)

    def covariance(self, times: slice = slice(None)) -> np.ndarray:
        return self._expanded(str(times), lambda streams: streams.covariance(times))

    def pooled_covariances(self, cuts: tuple[int, ...]) -> np.ndarray:
        return self._expanded(str(cuts), lambda streams: streams.pooled_covariances(cuts))


def _terms(
    fitted: FittedEstimator, data: np.ndarray, signal: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    """[term, level, delay] under fixed weights, from weighted data and signal."""
    modes = np.empty((2, *data.shape), complex)
    fitted.modes(data, out=modes[0])
    fitted.modes(signal, out=modes[1])
    powers = fitted.streams.pair_sums(modes) @ fitted.normaliser.T
    terms = np.array([powers[0, 0], powers[1, 1], powers[0, 1] + powers[1, 0]])
    return np.array([np.ones(levels.size), levels, np.sqrt(levels)])[..., None] * terms[:, None]


def inject(fitted: FittedEstimator, signal: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The three terms of eq. 19 as [term, level, delay], for `signal` at each level of power.

    They sum to P_r. `signal` has been through the same linear steps as the data.
    """
    data, estimator = fitted.streams, fitted.estimator
    estimator = replace(estimator, weighting=estimator.weighting.guarded(data))
    sky = data.holding(signal)
    if not estimator.weighting.depends_on_data:
        return _terms(fitted, data.weighted, sky.weighted, levels)

    layout = data.data, data.weights, data.same_baseline, data.gap_filling
    expansions: dict[str, np.ndarray] = {}
    terms = []
    for level in levels:
        total = _Injected(*layout, signal=signal, amplitude=np.sqrt(level), expansions=expansions)
        refitted = estimator.fit(total, check=False)
        terms.append(_terms(refitted, data.weighted, sky.weighted, np.array([level])))
    return np.concatenate(terms, axis=1)


def checked_sky(sky: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """What a user's `signal` returned, if it can be injected."""
    if np.shape(sky) != shape or not (np.any(sky) and np.isfinite(sky).all()):
        raise InputError(
            f"signal must return finite visibilities of shape {shape}, not all zero, "
            f"but it returned shape {np.shape(sky)}."
        )
    return sky


def _default_levels(spectra: np.ndarray, power: np.ndarray) -> np.ndarray:
    """The data's median sets the scale, because samples that a pipeline flags can hold anything."""
    amplitudes = np.abs(np.ma.masked_invalid(spectra).compressed())
    if not (amplitudes.any() and power.any()):
        raise InputError("The data or their band powers are all zero. Give levels to inject.")
    total = np.median(amplitudes[amplitudes > 0]) ** 2 * power.size
    sizes = np.abs(power[power != 0])
    return injection_levels(sizes.min() * power.size / spectra.size, max(total, sizes.max()), 30)


def noise_cross_term(
    fitted: FittedEstimator, signal: np.ndarray, levels: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Eq. 19's cross term for fixed weights, had the data held no sky: [level, delay]."""
    noise, sky = fitted.streams.without_sky(rng), fitted.streams.holding(signal)
    return _terms(fitted, noise.weighted, sky.weighted, levels)[TERMS.index("cross")]


def audit_pipeline(
    pipeline: Callable[[np.ndarray], ArrayLike],
    data: ArrayLike,
    levels: ArrayLike | None = None,
    *,
    signal: Callable[[np.random.Generator], np.ndarray] | None = None,
    realisations: int = 20,
    seed: int = 0,
    world: World | None = None,
) -> Transfer:
    """Measure the signal loss of any function from visibilities to band powers.

    `data` is [..., time, channel], and every leading index (baseline, dataset) gets the same sky.
    A masked array keeps its mask.
    `pipeline` returns one power for each delay, in rising order, scaled as `delay_spectrum`'s are.
    `signal(rng)` draws a [time, channel] sky, white by default, and `levels` multiply its power.
    """
    spectra = (
        data.astype(complex) if isinstance(data, np.ma.MaskedArray) else np.asarray(data, complex)
    )
    if spectra.ndim < 2 or realisations < 20:
        raise InputError("An audit needs data of shape [..., time, channel] and 20 realisations.")
    shape = spectra.shape[-2:]

    def run(values: np.ndarray) -> np.ndarray:
        power = real_array("The pipeline's result", np.real(pipeline(values)))
        if power.shape != shape[1:] or not np.isfinite(power).all():
            raise InputError(
                f"The pipeline must return {shape[1]} finite band powers, one for each delay, "
                f"but it returned shape {power.shape} with {np.isfinite(power).sum()} finite."
            )
        return power

    power = run(spectra.copy())
    scales = (
        _default_levels(spectra, power)
        if levels is None
        else np.unique(real_array("levels", levels))
    )
    if not (scales.size and np.all((scales > 0) & np.isfinite(scales))):
        raise InputError("levels are the injected powers, and must be positive and finite.")

    def realise(sample: int) -> tuple[np.ndarray, np.ndarray]:
        rng = stream(seed, "audit", sample)
        sky = checked_sky(signal(rng), shape) if signal else complex_noise(rng, shape)
        outputs = [run(spectra + amplitude * sky) for amplitude in np.sqrt(scales)]
        return input_power(sky, np.ones(shape[1])), np.array(outputs)

    inputs, outputs = zip(*map_tasks(world or World(), realise, realisations), strict=True)
    return Transfer(power, np.outer(scales, np.mean(inputs, axis=0)), np.array(outputs))
