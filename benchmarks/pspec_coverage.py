"""How often the 95% limit lies above a known true power.

    python -m benchmarks.pspec_coverage [SETUP] [WEIGHTING] [DATASETS] [TRUE_POWER_IN_SIGMA ...]

SETUP is plain, filtered or paper. Each dataset goes through the same code as `eorhpc pspec`.
It also runs under mpirun. One k bin is scored, so that the datasets are independent trials.
"""

import sys
from dataclasses import replace

import numpy as np

from eorhpc.parallel.tasks import map_tasks
from eorhpc.parallel.world import World
from eorhpc.visibilities.analysis import prepare_bands
from eorhpc.visibilities.job import Job
from eorhpc.visibilities.limits import measure
from eorhpc.visibilities.settings import PspecSettings
from eorhpc.visibilities.simulated import SimulatedPaper

EIGHT_HOURS = SimulatedPaper(
    baselines=5, times=60, cadence=500, channels=9, datasets=1, foreground=0, flagged=0
)
SETUPS = {
    "plain": (EIGHT_HOURS, {"taper": "none"}),
    "filtered": (
        replace(EIGHT_HOURS, foreground=1.0, reflection=0, flagged=0.01),
        {"fringe_filter": "beam"},
    ),
    "paper": (SimulatedPaper(times=140, cadence=215, reflection=0), {"fringe_filter": "beam"}),
}
BIN = -2


def coverage(setup: str, weighting: str, count: int, truth: float, world: World) -> str:
    telescope, options = SETUPS[setup]
    if truth == 0:
        telescope = replace(telescope, foreground=0)
    settings = PspecSettings(weighting=weighting, levels=12, bootstraps=50, **options)

    def band_of(simulation: SimulatedPaper):
        seeded = settings.model_copy(update={"seed": simulation.seed})
        return prepare_bands(simulation.observe(), seeded, World())[0]

    quiet = band_of(telescope)
    sigma = quiet.bins.error(noise for noise, _ in quiet.thermal)[BIN]

    def trial(seed: int) -> np.ndarray:
        band = band_of(replace(telescope, signal_power=truth * sigma, seed=seed))
        spectrum = measure(band, weighting, Job(World()))
        limits = spectrum.upper_limit, spectrum.paper_limit, spectrum.uncorrected_limit
        return np.array(limits)[:, BIN] / sigma

    limits = np.array(map_tasks(world, trial, count))
    ours, paper, uncorrected = np.mean(limits > truth, axis=0)
    return (
        f"{setup} {weighting} at {truth:g}σ: covered {ours:.1%} (the paper's limit {paper:.1%}, "
        f"P + 2σ {uncorrected:.1%}); median limit {np.median(limits[:, 0]):.3g}σ, "
        f"infinite in {np.isinf(limits[:, 0]).sum()} of {count}"
    )


if __name__ == "__main__":
    world = World.connect()
    words = sys.argv[1:]
    for setup in words[:1] or ["plain", "filtered"]:
        for weighting in words[1:2] or ["uniform", "empirical", "cross-validated"]:
            for truth in words[3:] or [0, 0.3, 3, 10, 100]:
                count = int(words[2]) if words[2:] else 400
                world.say(coverage(setup, weighting, count, float(truth), world))
