"""What one named observation measures in a simulated box, and its Gaussian variance."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from eorhpc import fourier
from eorhpc.campaign.config import IDEAL, Config
from eorhpc.campaign.folder import CampaignFolder
from eorhpc.campaign.observed_bins import padded
from eorhpc.errors import InputError
from eorhpc.inference.model import band_bins
from eorhpc.instrument.noise import mode_noise_power, noise_modes
from eorhpc.instrument.survey import Survey
from eorhpc.statistics.bins import bin_mean
from eorhpc.statistics.bispectrum import bispectrum_of
from eorhpc.statistics.modes import Modes
from eorhpc.statistics.power import cylindrical_power_of, spherical_power_of
from eorhpc.statistics.triangles import sum_triangles


def _survey(config: Config, name: str, redshift: float) -> Survey:
    """After the time that the weights are made for."""
    settings = config.observations[name]
    settings.check_stations()
    telescope = settings.model_copy(update={"hours": settings.weights_hours})
    return Survey(telescope, redshift, config.cosmology, config.grid.box_size[2])


def survey_volumes(config: Config, name: str) -> np.ndarray:
    """Of each band, in boxes."""
    return (
        np.array([_survey(config, name, z).volume for z in config.redshifts]) / config.grid.volume
    )


def _weights(k: np.ndarray, noise: np.ndarray, delta2: float) -> np.ndarray:
    return 1 / (1 + noise * np.maximum(k, 1e-6) ** 3 / (2 * np.pi**2 * delta2))


def observation_weights(
    folder: str | Path, name: str, redshift: float | None = None
) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """The weight w(k_perp, k_par) of a campaign's observation. Its power spectrum uses w².

    `redshift` chooses among several.
    """
    config = CampaignFolder(Path(folder)).config()
    if name not in config.observations:
        raise InputError(f"{folder} has no observation {name!r}, only {list(config.observations)}.")
    if redshift is None and len(config.redshifts) == 1:
        redshift = config.redshifts[0]
    if redshift is None or redshift not in config.redshifts:
        raise InputError(f"redshift must be one of the campaign's: {list(config.redshifts)}.")
    survey, delta2 = _survey(config, name, redshift), config.observations[name].weights_delta2
    return lambda k_perp, k_par: _weights(
        np.hypot(k_perp, k_par), survey.noise_power(k_perp, k_par), delta2
    )


class Observer:
    """Statistics come as data vectors: Δ² in each k bin, then Δ³ flattened.

    A mode has the weight w = S/(S + N) in a triangle and w² in the power, where N is its noise
    after `weights_hours` and S a fixed signal. The ideal observation has no noise and w = 1.
    Only the modes on `grid` are used, and the bins that are not observed are empty.
    """

    def __init__(self, config: Config, name: str, threads: int = 1, band: int = 0) -> None:
        self.name, self.threads = name, threads
        self._observed, self._bins = config.observed_bins, config.statistics
        self.grid, self._fine_grid = self._observed.grid, config.grid
        self._k_edges = self._observed.k_edges
        n_edges, cos_edges = np.array(self._bins.n_edges), np.array(self._bins.cos_edges)
        self._shape_edges = (self._observed.k1_edges, n_edges, cos_edges)
        self._k_perp, self._k_par = self.grid.mode_wavenumbers()
        self._k = np.hypot(self._k_perp, self._k_par).astype(np.float32)
        self._k[0, 0, 0] = self.grid.fundamental  # never used, but divided by
        self.noise, self.weights = np.zeros_like(self._k), np.ones_like(self._k)
        #: The survey's volume in boxes, and its noise power over `noise`.
        self.volume = self.noise_scale = 1.0
        if name != IDEAL:
            self._point_telescope(config, config.redshifts[band])
        self._seen = (self.weights > 0).astype(np.float32)
        self._power = spherical_power_of(self._modes(self.weights, self.weights**2), self._k_edges)
        self._shapes = bispectrum_of(self._modes(self.weights, self.weights), *self._shape_edges)
        self.power = self._observed.among_all(self._power)
        self.shapes = self._observed.among_all(self._shapes)
        self.edges = (self.shapes.k1_edges, self.shapes.n_edges, self.shapes.cos_edges)
        self.counts = np.append(self.power.n_modes, self.shapes.n_triangles)
        if not (self.power.n_modes.any() and self.shapes.n_triangles.any()):
            raise InputError(
                f"The observation {name!r} has no mode in statistics.k_edges, or no triangle in "
                "k1_edges. Widen the bins, use a larger box, or narrow any wedge."
            )
        self._triangle_weight = sum_triangles(self._modes(self.weights), *self._shape_edges).product

    def _point_telescope(self, config: Config, redshift: float) -> None:
        survey, settings = _survey(config, self.name, redshift), config.observations[self.name]
        noise = mode_noise_power(survey, self.grid.shape, self.grid.box_size)
        self.weights = _weights(self._k, noise, settings.weights_delta2)
        self.noise = np.where(np.isinf(noise), 0, noise)
        self.volume = survey.volume / self.grid.volume
        self.noise_scale = settings.weights_hours / settings.hours

    def _modes(self, values: np.ndarray, weights: np.ndarray | None = None) -> Modes:
        return Modes(self.grid, values.astype(np.complex64, copy=False), 1, weights, self.threads)

    def _mean_of(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The weighted mean of non-negative `values` in each k bin."""
        spectrum = spherical_power_of(self._modes(np.sqrt(values), weights), self._k_edges)
        return spectrum.power * self.grid.volume

    def _as_vector(self, power: np.ndarray, triangle_sums: np.ndarray) -> np.ndarray:
        delta2 = power * self._power.normalisation
        delta3 = bin_mean(triangle_sums, self._triangle_weight) * self._shapes.normalisation
        return np.append(
            padded(delta2, len(self.power.k)),
            padded(delta3 / self.grid.volume, len(self.shapes.k1)),
        )

    def split(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Δ² and Δ³ from data vectors along the last axis."""
        delta2, delta3 = np.split(vectors, [len(self.power.k)], axis=-1)
        return delta2, delta3.reshape(*vectors.shape[:-1], *self.shapes.value.shape)

    def measure(self, modes: Modes) -> np.ndarray:
        modes = self._observed.crop(modes)
        power = spherical_power_of(replace(modes, weights=self.weights**2), self._k_edges)
        weighted = replace(modes, values=modes.values * self.weights)
        return self._as_vector(power.power, sum_triangles(weighted, *self._shape_edges).product)

    def measure_with_noise(self, modes: Modes, seed: int, noise_scale: float) -> np.ndarray:
        """As `measure`, with a draw of noise added and its mean power taken off."""
        grid, modes = self.grid, self._observed.crop(modes)
        noise = noise_modes(self.noise * noise_scale, grid.shape, grid.box_size, seed)
        noise *= np.float32(grid.volume / np.prod(grid.shape) / modes.unit)
        return self.measure(replace(modes, values=modes.values + noise)) - noise_scale * self._bias

    @cached_property
    def _bias(self) -> np.ndarray:
        power = self._mean_of(self.noise, self.weights**2)
        return self._as_vector(power, np.zeros(self._shapes.value.shape))

    def variance(self, signal: np.ndarray, noise_scale: float) -> np.ndarray:
        """For one box of a Gaussian field whose modes have the power `signal`, plus noise."""
        weighted = self.weights**2 * (signal + np.float32(noise_scale) * self.noise)
        # The mean of (w²P)² over the square of the mean of w², for each independent mode.
        power = self._mean_of(weighted**2, self._seen) / self._mean_square_weight**2
        power = bin_mean(power, self._power.n_modes)
        sums = sum_triangles(self._modes(weighted), *self._shape_edges)
        shapes = sums.contracted * self.grid.volume**3
        return self._as_vector(np.sqrt(power), np.sqrt(shapes)) ** 2

    @cached_property
    def _mean_square_weight(self) -> np.ndarray:
        return self._mean_of(self.weights**2, self._seen)

    def mode_power(self, cylindrical_power: np.ndarray) -> np.ndarray:
        """A power for each mode, with Δ² level across each of the campaign's cylindrical bins."""
        k, index = self._cylinders
        cubed = cylindrical_power * k**3
        level = np.where(np.isfinite(cubed), cubed, np.nanmean(cubed)).astype(np.float32)
        return level.take(index) / self._k**3

    @cached_property
    def _cylinders(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean k of each cylindrical bin, and the nearest bin of each mode."""
        grid = self._fine_grid
        nothing = Modes(grid, np.zeros_like(fourier.empty_modes(grid.shape)), 1, None, self.threads)
        bins = cylindrical_power_of(nothing, self._bins.k_perp_edges, self._bins.k_par_edges)
        across, along = (
            np.searchsorted(edges[1:-1], k * (1 + 1e-9))
            for edges, k in ((bins.k_perp_edges, self._k_perp), (bins.k_par_edges, self._k_par))
        )
        return bins.k, across * bins.k.shape[1] + along

    def rescaled(self, power: np.ndarray, k: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """Each mode's `power` times `factors`, interpolated between the wavenumbers `k`."""
        known = np.isfinite(factors)
        return power * np.interp(self._k, k[known], factors[known]).astype(np.float32)

    def average_noise(self, k: np.ndarray) -> np.ndarray:
        """The plain spherical average of the observed modes' noise, as Δ² in mK²."""
        modes = self._modes(np.sqrt(self.noise * self.noise_scale), self._seen)
        spectrum = spherical_power_of(modes)
        known = spectrum.n_modes > 0
        logs = np.log(spectrum.delta2[known] * self.grid.volume + 1e-30)
        return np.exp(np.interp(np.log(k), np.log(spectrum.k[known]), logs))


class Bands(list[Observer]):
    """An observation at each redshift. A data vector is every band's Δ², then every band's Δ³."""

    def __init__(self, config: Config, name: str, threads: int = 1) -> None:
        count, first = len(config.redshifts), Observer(config, name, threads)
        later = (
            first if name == IDEAL else Observer(config, name, threads, b) for b in range(1, count)
        )
        super().__init__([first, *later])
        self.name, self.noise_scale = name, first.noise_scale
        self.volumes = np.array([observer.volume for observer in self])
        self.bins = band_bins(count, len(first.power.k), len(first.counts))
        self.counts = self.join([observer.counts for observer in self])

    def join(self, vectors: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """One data vector from each band's, along the last axis."""
        return np.concatenate(tuple(vectors), axis=-1)[..., self.bins.ravel().argsort()]

    def split(self, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Δ² and Δ³, each with a first axis of redshifts."""
        return self[0].split(vector[self.bins])

    def by_bin(self, values: np.ndarray) -> np.ndarray:
        """A data vector that holds each band's value in all its bins."""
        return self.join(np.broadcast_to(values[:, None], self.bins.shape))


def observers(config: Config, threads: int) -> dict[str, Bands]:
    """The ideal observation, then the config's. Summaries have none."""
    names = (IDEAL, *config.observations) if config.has_cubes else ()
    return {name: Bands(config, name, threads) for name in names}
