"""What thermal noise should give, three ways: closed form, propagated, and simulated."""

from dataclasses import dataclass

import numpy as np

from eorhpc.parallel.shards import Record
from eorhpc.streams import stream
from eorhpc.visibilities.band import Band
from eorhpc.visibilities.chain import Chain
from eorhpc.visibilities.job import Job
from eorhpc.visibilities.limits import bootstrap_error
from eorhpc.visibilities.sensitivity import Sensitivity, effective_days, system_temperature
from eorhpc.visibilities.uncertainty import time_bootstrap_covariance

LARGE_DATA = 1e6  # samples


@dataclass(frozen=True)
class NoiseBudget:
    """Standard deviations of the uniformly weighted P in each k bin."""

    from_autocorrelations: bool  # or else from the system temperature of eq. 23
    thermal: np.ndarray  # propagated sample by sample
    with_signal: np.ndarray  # `thermal` and the signal × noise term
    analytic: np.ndarray  # eq. 22
    simulated: np.ndarray  # the scatter of simulated noise
    bootstrap: np.ndarray  # over baseline cross-products
    time_bootstrap: np.ndarray  # the estimate that the paper shows to fail

    @property
    def agreement(self) -> float:
        """Simulated noise over its prediction, as an r.m.s. over the bins."""
        return float(np.sqrt(np.mean((self.simulated / self.thermal) ** 2)))


def sensitivity(band: Band, chain: Chain) -> Sensitivity:
    """Eq. 22 for one group. Sample counts hold the nights and the polarisations."""
    observation, (datasets, _, times) = band.observation, chain.exposure.shape
    products = np.count_nonzero(chain.streams.pair_weights()) * datasets / 2
    # A filter's weights fall towards the ends of the data, where it has less to average.
    weights = chain.streams.weights[chain.exposure.any(axis=2)]
    counts = weights * chain.exposure.max() / observation.integration_time
    temperature = system_temperature(band.geometry.frequency, band.settings.receiver_temperature)
    return Sensitivity(
        x2y=band.geometry.x2y,
        omega_eff=float(band.omega_eff.mean() / chain.fringe_gain),
        system_temperature=float(temperature),
        integration_time=band.integration_time(chain),
        days=effective_days(counts, datasets=1),
        baselines=float(np.sqrt(products)),
        lst_bins=times / chain.noise_correlation,
    )


def noise_budget(band: Band, job: Job, label: str) -> NoiseBudget:
    bins, fits, seed = band.bins, band.fit("uniform"), band.settings.seed

    def simulate(sample: int) -> Record:
        powers = []
        for index, (chain, fitted) in enumerate(zip(band.chains, fits, strict=True)):
            noise = chain.prepare(chain.draw_noise(stream(seed, "noise", sample, index)))
            powers.append(fitted.power_of(fitted.modes(noise * fitted.streams.weights[..., None])))
        return {"power": bins.average(powers)}

    samples = sum(chain.group.data.size for chain in band.chains)
    count = band.settings.noise_simulations or (100 if samples < LARGE_DATA else 20)
    simulated = job.run(simulate, count, label)["power"]
    return NoiseBudget(
        from_autocorrelations=all(g.noise_variance is not None for g in band.observation.groups),
        thermal=bins.error(noise for noise, _ in band.thermal),
        with_signal=bins.error(noise + mixed for noise, mixed in band.thermal),
        analytic=bins.error(
            sensitivity(band, chain).noise ** 2 * fitted.delay_correlation
            for chain, fitted in zip(band.chains, fits, strict=True)
        ),
        simulated=np.sqrt(np.mean(simulated**2, axis=0)),
        bootstrap=bootstrap_error(band, "uniform"),
        time_bootstrap=bins.error(
            time_bootstrap_covariance(fitted, stream(seed, "time bootstrap", index), 100)
            for index, fitted in enumerate(fits)
        ),
    )
