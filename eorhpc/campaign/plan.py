"""A campaign's predicted time, memory and disk, stage by stage."""

import math
from dataclasses import dataclass

from eorhpc.campaign import resources
from eorhpc.campaign.config import IDEAL, Config
from eorhpc.campaign.observer import survey_volumes
from eorhpc.campaign.probe import Costs
from eorhpc.campaign.unseen import boxes_for
from eorhpc.tables import aligned, duration

# In seconds on the reference core, fitted to the smoke and laptop presets and a small history.
START, TENSORFLOW_START, REPORT = 1.3, 4.5, 5.0
#: Past this many parameters, chains reach max_steps and corner plots stop growing.
MOST_PARAMETERS = 8
#: Each has a fixed part, and a part for 500 models.
EMULATOR, CHAIN = (1.0, 6.2), (0.9, 1.8)
TENSORFLOW_BYTES, REPORT_BYTES = 0.72e9, 0.09e9
#: Threads speed a shared N-body run up as this power of their number.
THREAD_POWER = 0.75


@dataclass(frozen=True)
class Step:
    """Work that ranks share, in `tasks` pieces."""

    name: str
    tasks: int
    seconds: float  # of one core, in all
    memory: float  # bytes a rank
    setup: float = 0  # seconds that every rank spends first
    threaded: bool = False  # one rank does it, on every core of its node

    def wall(self, cores: int) -> float:
        if self.threaded:
            return self.setup + self.seconds / cores**THREAD_POWER
        return self.setup + self.seconds * math.ceil(self.tasks / cores) / self.tasks


def steps(config: Config, costs: Costs) -> list[Step]:
    base, models, slow = resources.PROCESS_BYTES, config.design.models, costs.slowness
    own_run = base + resources.own_run_bytes(config) + costs.simulator_bytes
    setup, found = START * slow + costs.setup, []
    if config.shares_realisation and config.box:
        tiles, memory = config.box.tiles**3, base + resources.nbody_bytes(config)
        found.append(Step("N-body", tiles, costs.nbody, memory, threaded=tiles == 1))
        memory = base + resources.snapshot_bytes(config) + resources.model_bytes(config)
        found.append(Step("Models", models, models * costs.model, memory, setup))
    else:
        found.append(Step("Models", models, models * (costs.nbody + costs.model), own_run, setup))

    statistics = 2 * (1 + len(config.observations)) if config.has_cubes else 1
    emulators = statistics + (config.box is not None) * (1 + config.needs_volume_fraction)
    size = models / 500
    trainings = emulators * (1 + config.emulator.search * (config.emulator.search > 1))
    # The steps and their cost both grow with the table, up to 500 models; then only the cost.
    seconds = trainings * slow * (EMULATOR[0] + EMULATOR[1] * size * min(1, size) ** 0.5)
    found.append(
        Step("Emulators", trainings, seconds, base + TENSORFLOW_BYTES, TENSORFLOW_START * slow)
    )

    if config.needs_ensemble:
        cheaper, each, runs = (
            config.for_ensemble,
            costs.stand_in or costs,
            config.ensemble.realisations,
        )
        memory = base + resources.own_run_bytes(cheaper) + costs.simulator_bytes
        seconds = runs * (each.nbody + config.ensemble.anchors * each.box)
        found.append(Step("Ensemble", runs, seconds, memory))
    if config.needs_noisy_mock:
        is_ideal = config.observation == IDEAL
        boxes = 1 if is_ideal else boxes_for(survey_volumes(config, config.observation))
        runs = len(config.redshifts) * boxes
        found.append(Step("Mock", runs, runs * (costs.nbody + costs.box), own_run))
    chains = config.inference.chains * (4 if config.has_cubes else 1)
    free = min(len(config.prior.free), MOST_PARAMETERS) / 3
    chain = CHAIN[0] * free**3 * len(config.redshifts) ** 0.25 + CHAIN[1] * min(size, 2) * free
    seconds = slow * (chains * chain + REPORT * free)
    memory = base + REPORT_BYTES * free**2 + resources.snapshot_bytes(config)
    memory += resources.model_bytes(config)
    return [*found, Step("Chains and report", chains, seconds, memory, costs.setup)]


def peak_memory(plan: list[Step]) -> float:
    """For a rank of `eorhpc run`, which holds TensorFlow from training on."""
    trained = [step.name for step in plan].index("Emulators")
    return max(step.memory + TENSORFLOW_BYTES * (n > trained) for n, step in enumerate(plan))


def describe(config: Config, costs: Costs, ranks: int) -> str:
    plan = steps(config, costs)
    rows = [["Stage", "Tasks", "Core time", f"On {ranks} rank(s)", "Memory a rank"]]
    for step in plan:
        times = duration(step.seconds), duration(step.wall(ranks))
        rows.append([step.name, str(step.tasks), *times, f"{step.memory / 1e9:.2f} GB"])
    times = duration(sum(s.seconds for s in plan)), duration(sum(s.wall(ranks) for s in plan))
    rows.append(["eorhpc run", "", *times, f"{peak_memory(plan) / 1e9:.2f} GB"])
    disk = resources.disk_needed(config, costs.record_bytes)
    return f"{aligned(rows)}\nDisk: about {disk / 1e9:.2g} GB at most."
