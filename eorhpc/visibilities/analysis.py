"""The whole analysis: from visibilities to upper limits, noise checks and null tests."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from eorhpc.errors import InputError
from eorhpc.inputs import record_inputs
from eorhpc.parallel.folder import claim_folder
from eorhpc.parallel.world import World
from eorhpc.simulation.lightcone_file import open_lightcone
from eorhpc.visibilities.band import Band
from eorhpc.visibilities.beam import choose_beam
from eorhpc.visibilities.fringe import DriftingSky
from eorhpc.visibilities.job import Job, Signal
from eorhpc.visibilities.lightcone_sky import LightconeSky
from eorhpc.visibilities.limits import Spectrum, measure
from eorhpc.visibilities.noise import NoiseBudget, noise_budget
from eorhpc.visibilities.nulls import NullTest, null_tests
from eorhpc.visibilities.observation import Observation
from eorhpc.visibilities.reading import read_observation
from eorhpc.visibilities.selection import within
from eorhpc.visibilities.settings import PspecSettings

# Weightings are compared on one baseline type and ten baselines, as in the paper.
COMPARED_BASELINES = 10
COMPARED_LEVELS = 16


@dataclass(frozen=True)
class BandResult:
    band: Band
    spectrum: Spectrum
    noise: NoiseBudget
    null_tests: list[NullTest]
    comparison: dict[str, Spectrum | str]  # a spectrum, or why that weighting cannot be used

    @property
    def redshift(self) -> float:
        return self.band.geometry.redshift

    @property
    def notes(self) -> list[str]:
        """What to know before publishing these limits."""
        notes = [*self.band.observation.notes, self.band.beam.caveat]
        if self.band.already_filtered:
            notes.append(
                "The files were filtered in time already. Injection cannot see what that filter "
                "lost, so the beam's Ω_pp must be that of the filtered beam."
            )
        if self.band.same_baseline:
            notes.append("Baselines are crossed with themselves, so their systematics stay in.")
        if sky := self.band.injected:
            reach = sky.k[-1] / (sky.cosmology.h if self.band.settings.little_h else 1)
            beyond = f" Above k = {reach:.2f}, which its cells resolve, its Δ² is held constant."
            notes.append(
                "The loss is that of the injected lightcone, and holds for spectra of its shape."
                + beyond * bool(self.spectrum.k[-1] > reach)
            )
        if unbounded := np.isinf(self.spectrum.upper_limit).sum():
            notes.append(
                f"This weighting loses too much signal to set a limit in {unbounded} bins."
            )
        notes += [
            f"The null test {test.name} fails in {test.failing.sum()} of {test.power.size} bins, "
            f"up to k = {self.spectrum.k[test.failing].max():.2f}, by up to {test.worst:.1f}σ."
            for test in self.null_tests
            if not test.passed
        ]
        return [note for note in notes if note]


def _refuse_selections(simulated: Observation, settings: PspecSettings) -> None:
    """They are made as files are read."""
    names = ["lst", "covariance_lst", "baseline_length", "exclude_antennas"]
    names += ["pol"] * ((settings.pol or "").lower() != simulated.polarisation.lower())
    if given := [name for name in names if getattr(settings, name)]:
        raise InputError(f"{given[0]} selects from files, not from a simulated observation.")


def _other_lsts(
    visibilities: Any, ours: Observation, settings: PspecSettings
) -> Observation | None:
    if not settings.covariance_lst:
        return None
    if within(ours.lst, settings.covariance_lst).any():
        raise InputError("covariance_lst overlaps lst. Choose LSTs that are not being analysed.")
    return read_observation(
        visibilities, settings.model_copy(update={"lst": settings.covariance_lst})
    )


def _injected(band: Observation, settings: PspecSettings) -> LightconeSky | None:
    if not settings.inject:
        return None
    with open_lightcone(settings.inject) as cone:
        return LightconeSky.of(cone, band.frequencies)


def prepare_bands(visibilities: Any, settings: PspecSettings, world: World) -> list[Band]:
    """Read the data and refuse anything that would stop the analysis later."""

    def read() -> list[Band]:
        whole = visibilities
        if not isinstance(whole, Observation):
            whole = read_observation(visibilities, settings)
        else:
            _refuse_selections(whole, settings)
        other = _other_lsts(visibilities, whole, settings)
        bands = []
        for low, high in settings.band or [whole.default_band()]:
            part = whole.in_band(low, high)
            training = other.with_channels(part.frequencies) if other else None
            beam = choose_beam(part, settings)
            bands.append(Band(part, beam, settings, training, _injected(part, settings)))
        return bands

    bands = world.on_root(read)
    for band in bands:
        band.fit(settings.weighting)
    return bands


def _compare(band: Band, job: Job, prefix: str) -> dict[str, Spectrum | str]:
    settings = band.settings.model_copy(update={"levels": COMPARED_LEVELS, "realisations": 20})
    # In a wide band, the cost is that of inverting each baseline's covariance.
    baselines = COMPARED_BASELINES if band.delays.size <= 64 else 4
    sample = replace(band.sample(baselines), settings=settings)
    comparison: dict[str, Spectrum | str] = {}
    for weighting in settings.compare:
        try:
            sample.fit(weighting)
        except InputError as error:
            comparison[weighting] = str(error)
        else:
            comparison[weighting] = measure(sample, weighting, job, f"{prefix}Trying {weighting}")
    return comparison


def analyse(bands: list[Band], job: Job) -> list[BandResult]:
    results = []
    for number, band in enumerate(bands, 1):
        prefix = f"Band {number}: " if len(bands) > 1 else ""
        spectrum = measure(band, band.settings.weighting, job, f"{prefix}Injections")
        noise = noise_budget(band, job, f"{prefix}Noise simulations")
        comparison = _compare(band, job, prefix)
        results.append(BandResult(band, spectrum, noise, null_tests(band), comparison))
    return results


@contextmanager
def run_in_folder(
    visibilities: Any, settings: PspecSettings, folder: Path, world: World
) -> Iterator[list[BandResult]]:
    """Analyse, resuming whatever `folder` holds. The folder is ours until the block ends."""
    bands = prepare_bands(visibilities, settings, world)
    for band in bands:
        world.say(band.describe())
    inputs = settings.model_dump(mode="json") | {"the data": [b.fingerprint() for b in bands]}
    if skies := [band.injected.fingerprint() for band in bands if band.injected]:
        inputs["the injected lightcone"] = skies
    with claim_folder(world, folder):
        world.on_root(lambda: record_inputs(folder / "pspec-inputs.json", inputs))
        yield analyse(bands, Job(world, folder / "pspec-shards"))


def upper_limits(
    visibilities: Any,
    *,
    signal: Signal = DriftingSky.draw,
    world: World | None = None,
    **options: Any,
) -> list[BandResult]:
    """What `eorhpc pspec` computes, for each band, from paths or UVData objects.

    `options` are those of the command, with underscores; no weightings are compared unless
    `compare` names them. `signal(sky, rng)` replaces the white sky that is injected.
    """
    settings = PspecSettings.from_table({"compare": []} | options, "upper_limits")
    if settings.inject and signal is not DriftingSky.draw:
        raise InputError("inject and signal both replace the injected sky. Give one of them.")
    job = Job(world or World(), signal=signal)
    return analyse(prepare_bands(visibilities, settings, job.world), job)
