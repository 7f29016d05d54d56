"""Band powers, signal loss and upper limits of one band under one weighting."""

from dataclasses import dataclass, replace

import numpy as np

from eorhpc.parallel.shards import Record
from eorhpc.streams import stream
from eorhpc.visibilities.band import Band
from eorhpc.visibilities.binning import dimensionless
from eorhpc.visibilities.fringe import DriftingSky
from eorhpc.visibilities.injection import (
    TERMS,
    checked_sky,
    inject,
    input_power,
    input_window,
    noise_cross_term,
)
from eorhpc.visibilities.job import Job
from eorhpc.visibilities.transfer import Transfer, injection_levels
from eorhpc.visibilities.uncertainty import bootstrap_covariance, scatter_covariance

MOST_PARTS = 8  # a realisation's groups are split into this many tasks, for jobs of many ranks


@dataclass(frozen=True)
class Spectrum:
    """Arrays are by k bin, and powers are P. Only `upper_limit` is corrected for signal loss."""

    weighting: str
    k: np.ndarray
    k_low: np.ndarray
    k_high: np.ndarray
    power: np.ndarray
    error: np.ndarray  # the larger of the bootstrap's and the data's own scatter
    bootstrap_error: np.ndarray
    upper_limit: np.ndarray  # 95%; infinite where the weighting loses too much to set one
    window: np.ndarray  # [bin, window bin]: `upper_limit` bounds window @ P(window_k)
    window_k: np.ndarray
    window_edges: np.ndarray
    transfer: Transfer
    terms: np.ndarray  # eq. 19's data, signal and cross terms, [realisation, term, level, bin]

    @property
    def delta2(self) -> np.ndarray:
        return dimensionless(self.k, self.power)

    @property
    def delta2_error(self) -> np.ndarray:
        return dimensionless(self.k, self.error)

    @property
    def delta2_limit(self) -> np.ndarray:
        return dimensionless(self.k, self.upper_limit)

    @property
    def uncorrected_limit(self) -> np.ndarray:
        """On P: the measured power plus 2σ. It can exclude a true signal."""
        return np.maximum(self.power, 0) + 2 * self.error

    @property
    def paper_limit(self) -> np.ndarray:
        """From eq. 19's own terms. It can exclude a true signal: do not publish it."""
        return replace(self.transfer, power_out=self.terms.sum(axis=1)).paper_limit(self.error)

    @property
    def recovered(self) -> np.ndarray:
        """The share of a signal as bright as the limit that reaches `power`."""
        return self.transfer.recovered_at(self.upper_limit)


def _power_and_scatter(band: Band, weighting: str) -> tuple[np.ndarray, np.ndarray]:
    fits = band.fit(weighting)
    return band.bins.average(f.power for f in fits), band.bins.error(map(scatter_covariance, fits))


def bootstrap_error(band: Band, weighting: str) -> np.ndarray:
    seed, draws = band.settings.seed, band.settings.bootstraps
    return band.bins.error(
        bootstrap_covariance(fitted, stream(seed, "bootstrap", index), draws)
        for index, fitted in enumerate(band.fit(weighting))
    )


def _levels(band: Band, weighting: str, shape: np.ndarray) -> np.ndarray:
    """Mean powers to inject, for a sky whose power at each delay is `shape` times its mean."""
    powers, errors = np.hstack([_power_and_scatter(band, w) for w in {"uniform", weighting}])
    faintest, brightest = errors.min() / shape.max(), np.max(np.abs(powers) + errors) / shape.min()
    return injection_levels(faintest, brightest, band.settings.levels)


def measure(band: Band, weighting: str, job: Job, label: str = "Injections") -> Spectrum:
    settings, bins, fits = band.settings, band.bins, band.fit(weighting)
    draw = band.injected or job.signal
    white = draw is DriftingSky.draw
    fixed = not fits[0].estimator.weighting.depends_on_data
    parts = np.array_split(np.arange(len(fits)), min(len(fits), MOST_PARTS))

    def work(task: int) -> Record:
        realisation, part = divmod(task, len(parts))
        injected, terms, with_noise = [], [], []
        for index in parts[part]:
            chain = band.chains[index]
            sky = draw(chain.sky, stream(settings.seed, "sky", realisation, index))
            sky = chain.as_in_files(checked_sky(sky, chain.group.data.shape[2:]))
            injected.append(bins.matrices[index] @ input_power(sky, band.taper))
            signal, fitted, to_bins = chain.prepare(sky), fits[index], bins.matrices[index].T
            terms.append(inject(fitted, signal, scaled) @ to_bins)
            if fixed:
                rng = stream(settings.seed, "phases", realisation, index)
                with_noise.append(noise_cross_term(fitted, signal, scaled, rng) @ to_bins)
        sums = {"injected": injected, "terms": terms, "with_noise": with_noise}
        return {name: np.sum(values, axis=0) for name, values in sums.items()}

    first = band.chains[0]
    probe = checked_sky(draw(first.sky, stream(settings.seed, "probe")), first.group.data.shape[2:])
    mean = np.mean(np.abs(probe) ** 2)
    shape = np.ones(1) if white else np.maximum(input_power(probe, band.taper) / mean, 1e-6)
    scaled = _levels(band, weighting, shape) / mean
    # The correction for a sky that is not white undoes the weighting's leakage along with its loss.
    windows = [f.window for f in fits] if white else [input_window(band.taper)] * len(fits)
    columns = job.run(work, settings.realisations * len(parts), label)
    injected, terms, with_noise = (
        columns[name].reshape(settings.realisations, len(parts), *columns[name].shape[1:]).sum(1)
        for name in ("injected", "terms", "with_noise")
    )
    power, scatter = _power_and_scatter(band, weighting)
    bootstrap = bootstrap_error(band, weighting)
    error = np.maximum(scatter, bootstrap)
    power_out = terms.sum(axis=1)
    if fixed:
        # The injection stands for the data's own sky, so it should meet their noise alone.
        # That cross term averages to zero, and a few skies only miss that by chance.
        power_out += with_noise - with_noise.mean(axis=0) - terms[:, TERMS.index("cross")]
    transfer = Transfer(power, np.outer(scaled, injected.mean(axis=0)), power_out)
    return Spectrum(
        weighting=weighting,
        k=bins.k,
        k_low=bins.k_low,
        k_high=bins.k_high,
        power=power,
        error=error,
        bootstrap_error=bootstrap,
        upper_limit=transfer.upper_limit(error),
        window=bins.window(windows),
        window_k=bins.window_k,
        window_edges=bins.window_edges,
        transfer=transfer,
        terms=terms,
    )
