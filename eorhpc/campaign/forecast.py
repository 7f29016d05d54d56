"""A campaign of cubes made ready to fit data: its observation, error model and choices of bins."""

import math
from collections.abc import Callable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eorhpc.campaign.config import IDEAL, Config, dataset_name
from eorhpc.campaign.folder import CampaignFolder
from eorhpc.campaign.observer import observers
from eorhpc.campaign.trained import Trained
from eorhpc.campaign.unseen import (
    bands_with_signal,
    boxes_for,
    ensembles,
    mock_boxes,
)
from eorhpc.errors import InputError
from eorhpc.inference.diagonal import GaussianErrors, PaperErrors, paper_noise_variance
from eorhpc.inference.ensemble import EnsembleErrors
from eorhpc.inference.likelihood import ErrorModel
from eorhpc.inference.model import Data, Emulated
from eorhpc.parallel.world import World
from eorhpc.streams import stream_key

#: A last n bin that starts from this holds triangles whose two longest sides are about equal.
ISOSCELES_FROM = 0.9


class Mocks(NamedTuple):
    data: Callable[[int], Data]
    neutral_fraction: np.ndarray  # [mock, redshift]
    realisations: int


class Forecast:
    """Every rank builds one. The first `ensemble` forecast of a campaign simulates its ensemble."""

    def __init__(self, world: World, config: Config, folder: CampaignFolder, trained: Trained):
        self.config, self.kind = config, config.inference.errors
        self.campaign, self.emulators = trained.campaign, trained.emulators
        self.observers = observers(config, world.threads)
        #: Whose noise and volume count, and whose mode weights: the paper weights none.
        self.telescope = self.observers[config.observation]
        self.bands = self.observers[IDEAL] if self.kind == "paper" else self.telescope
        self.emulated = Emulated(
            self.emulators[dataset_name(self.bands.name, "delta2")],
            self.emulators[dataset_name(self.bands.name, "delta3")],
            self.emulators.get("neutral_fraction"),
            len(self.bands),
            config.varies_spin,
        )
        self._variance = lru_cache(maxsize=16)(self._find_variance)  # many fits share a point
        self.cuts = self._cuts()
        self.errors: ErrorModel = self._error_model(world, folder)

    def _error_model(self, world: World, folder: CampaignFolder) -> ErrorModel:
        config, bands = self.config, self.bands
        if self.kind == "paper":
            return PaperErrors(self.emulated, bands.counts, self.paper_noise)
        if self.kind == "gaussian":
            return GaussianErrors(
                self.emulated,
                lambda near: self.variances(near, 0, bands.noise_scale),
                config.simulation.realisations == "shared",
            )
        each = ensembles(world, config, folder.ensemble, self.campaign, self.observers)
        is_as_simulated = bands.name == IDEAL or (bands.noise_scale == 1 and not config.varies_spin)
        gain = None if is_as_simulated else self._noise_gain
        components = config.inference.components
        return EnsembleErrors(self.emulated, each[bands.name], config.hot_prior, components, gain)

    def variances(
        self, near: np.ndarray, *noise_scales: float, hot: bool = False
    ) -> list[np.ndarray]:
        """Gaussian variances of one box, from the most similar model's cylindrical spectrum."""
        return [self._variance(tuple(near), scale, hot) for scale in noise_scales]

    def _find_variance(self, point: tuple[float, ...], noise_scale: float, hot: bool) -> np.ndarray:
        near = np.array(point)
        emulator, parameters = self.emulators["delta2"], self.campaign["parameters"]
        predictor, at = (emulator.without_spin(), near[:-1]) if hot else (emulator, near)
        wanted, stored = predictor.predict(at).reshape(len(self.bands), -1), self.campaign["delta2"]
        # Shapes are compared at one spin temperature, whose factor is the same at every k.
        factors = np.ones((len(stored) + 1, 1))
        if spin := emulator.spin:
            factors = spin.factors(np.vstack([parameters, near]))[:, :: wanted.shape[1]]
            factors[-1] = 1 if hot else factors[-1]
        gains = np.broadcast_to(factors[-1] / factors[:-1], stored.shape[:2])
        each = []
        for band, observer in enumerate(self.bands):
            delta2 = stored[:, band] * gains[:, band, None]
            floor = 1e-3 * np.nanmax(delta2) + 1e-30
            ratios = (wanted[band] + floor) / (delta2 + floor)
            similar = np.nansum(np.log(ratios) ** 2, axis=1).argmin()
            power = observer.mode_power(self.campaign["cylindrical_power"][similar, band])
            rescaling = ratios[similar] * gains[similar, band]
            power = observer.rescaled(power, self.campaign["k"], rescaling)
            each.append(observer.variance(power, noise_scale))
        return self.bands.join(each)

    def _noise_gain(self, near: np.ndarray) -> np.ndarray:
        added = np.subtract(*self.variances(near, self.bands.noise_scale, 0))
        simulated = np.subtract(*self.variances(near, 1, 0, hot=self.config.varies_spin))
        return np.sqrt(added.clip(0) / np.maximum(simulated, 1e-30))

    @cached_property
    def paper_noise(self) -> np.ndarray:
        observer = self.bands[0]
        return paper_noise_variance(
            self.telescope[0].average_noise,
            observer.grid.volume,
            observer.power.k_edges,
            observer.edges,
        )

    def _cuts(self) -> np.ndarray:
        """Which bins hold anything and have their middle within the config's ranges."""
        cuts, observer = self.config.inference, self.bands[0]

        def inside(span: tuple[float, float] | None, edges: np.ndarray) -> np.ndarray:
            middle, (low, high) = (edges[1:] + edges[:-1]) / 2, span or (0, np.inf)
            return (middle >= low) & (middle <= high)

        k1, n, cos = map(inside, (cuts.k1_range, cuts.n_range, cuts.cos_range), observer.edges)
        shapes = k1[:, None, None] & n[:, None] & cos
        kept = np.append(inside(cuts.k_range, observer.power.k_edges), shapes)
        z = inside(cuts.z_range, np.repeat(self.config.redshifts, 2))[::2]
        z &= bands_with_signal(self.config, self.campaign)
        kept = self.bands.join(z[:, None] & kept) & (self.bands.counts > 0)
        if not kept.any():
            raise InputError(
                "The ranges in [inference] leave no bin to fit. Widen them. Bins beyond any "
                "statistics.observed_k and observed_k1 are never fitted."
            )
        return kept

    def analyses(self, data: Data) -> dict[str, np.ndarray]:
        """The bins of each analysis that has any."""
        usable, (k, shapes) = self.cuts & np.isfinite(data.values), self.bin_numbers()
        isosceles = (
            shapes[:, :, -1] if self.bands[0].shapes.n_edges[-2] >= ISOSCELES_FROM else k[:0]
        )
        power, few, every = (bins[usable[bins]] for bins in (k, isosceles, shapes))
        joint = np.append(power, every) if len(power) and len(every) else power[:0]
        choices = {"power": power, "isosceles": few, "all_shapes": every, "joint": joint}
        return {name: bins for name, bins in choices.items() if len(bins)}

    def bin_numbers(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each bin of Δ² and of Δ³ lies in the data vector, by redshift first."""
        return self.bands.split(np.arange(len(self.cuts)))

    def expected(self, parameters: np.ndarray) -> np.ndarray:
        """The error model's mean data vector for one model."""
        vector = self.emulated.predict(parameters[None])[0]
        if isinstance(self.errors, EnsembleErrors):
            bins = np.flatnonzero(self.bands.by_bin(self.cuts[self.bands.bins].any(axis=1)))
            vector[bins] = self.errors.cosmic_mean(parameters[None], bins)[0]
        return vector

    def mean_survey(self, truth: np.ndarray) -> Data:
        """A mock with no scatter at all, whose intervals are those of a typical survey."""
        return Data(self.expected(truth), self.bands.volumes, is_mean=True)

    def disjoint_mocks(self, realisations: int, most: int) -> int:
        """How many mocks can share out about so many realisations."""
        fitting = math.ceil(realisations / boxes_for(self.telescope.volumes))
        return max(min(fitting, most), len(self.bands))

    def mocks(
        self, world: World, path: Path, truths: np.ndarray, disjoint: int, any_errors: bool = False
    ) -> Mocks:
        """Noisy surveys from unseen boxes. To serve `any_errors` model, they hold the ideal too."""
        config, name, volumes = self.config, self.bands.name, self.bands.volumes
        names = dict.fromkeys([IDEAL] * any_errors + [config.observation])
        boxes = mock_boxes(
            world, config, path, truths, [self.observers[n] for n in names], disjoint
        )

        def data(mock: int) -> Data:
            signal = boxes[f"{name}/signal"][mock]
            if self.kind == "paper":  # one box, with the paper's own idea of noise
                random = np.random.default_rng(
                    stream_key(config.inference.seed, "paper noise", mock)
                )
                return Data(signal[0] + random.normal(0, np.sqrt(self.paper_noise)), 1)
            # Whole boxes only approach a band's volume, so their scatter is scaled the rest.
            seen, centre = signal + boxes[f"{name}/noise"][mock], self.expected(truths[mock])
            counts = self.bands.by_bin(np.rint(volumes).clip(1, len(seen)))
            mean = seen.mean(axis=0, where=np.arange(len(seen))[:, None] < counts)
            scaling = np.sqrt(counts / self.bands.by_bin(volumes))
            return Data(centre + (mean - centre) * scaling, volumes)

        realisations = disjoint * boxes_for(self.telescope.volumes)
        return Mocks(data, boxes["neutral_fraction"].mean(axis=1), realisations)

    def fitted(self, data: Data, best: np.ndarray) -> dict[str, np.ndarray]:
        """The data, their error bars and the best fit, with their bins."""
        bands, several = self.bands, slice(None) if len(self.bands) > 1 else 0
        if data.covariance is None:
            volumes = bands.by_bin(np.resize(data.volume, len(bands)))
            variance = self.variances(best, bands.noise_scale)[0] / volumes
        else:
            variance = np.diag(data.covariance)
        vectors = {"": data.values, "_error": np.sqrt(variance), "_model": self.expected(best)}
        edges = dict(zip(("k1_edges", "n_edges", "cos_edges"), bands[0].edges, strict=True))
        k = np.array([observer.power.k for observer in bands])[several]
        return {"k": k, "k_edges": bands[0].power.k_edges, **edges} | {
            name + suffix: part[several]
            for suffix, vector in vectors.items()
            for name, part in zip(
                ("delta2", "delta3"),
                bands.split(np.where(bands.counts, vector, np.nan)),
                strict=True,
            )
        }
