"""What a campaign's pieces cost on this machine, from a few seconds of doing them."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from eorhpc.campaign.config import Config
from eorhpc.campaign.design import hypercubes
from eorhpc.campaign.observer import Bands, observers
from eorhpc.campaign.record import cube_statistics, simulate_model
from eorhpc.campaign.resources import check_one_model
from eorhpc.campaign.sections import Simulation, UserSimulation
from eorhpc.campaign.simulator import OwnSimulator, UserSimulator
from eorhpc.campaign.user_function import CUBE
from eorhpc.errors import InputError
from eorhpc.parallel.isolated import Died, Raised
from eorhpc.parallel.node import process_cores
from eorhpc.simulation.realisation import Realisation, realise_snapshots
from eorhpc.simulation.tile_layout import tile_particles
from eorhpc.statistics.bispectrum import bispectrum_of, checked_k1_edges
from eorhpc.statistics.modes import transform

#: Particles a side of two small N-body runs, which tell fixed costs from those of a particle.
SMALL_RUNS = (24, 96)
#: The cost of a particle grows as this power of their number a side, as caches overflow.
CACHE_POWER = 0.15
#: Triangles are timed up to this many fundamentals. Their number grows as its sixth power.
TIMED_REACH = 24
FEWEST_MODELS, MOST_MODELS, SECONDS_OF_MODELS = 2, 40, 3
#: What `_slowness` takes on the core that the costs of training and sampling were measured on.
REFERENCE_SECONDS = 0.031


@dataclass(frozen=True)
class Costs:
    """In seconds of one core."""

    nbody: float  # one run, with all its snapshots
    setup: float  # for a rank, before its first model
    model: float  # on its snapshots, at every redshift
    box: float  # the same for an unseen box, which is measured with and without noise
    slowness: float  # of this core against the reference
    record_bytes: int | None = None
    simulator_bytes: float = 0  # of a user's function's own process
    stand_in: "Costs | None" = None  # of the ensemble's cheaper simulation


def _timed(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def _slowness() -> float:
    """Small matrix products and Python calls, which is what training and sampling are made of."""
    table = np.random.default_rng(0).random((64, 64))
    times = [_timed(lambda: [np.tanh(table @ table).sum() for _ in range(2000)]) for _ in range(3)]
    return min(times) / REFERENCE_SECONDS


def _small_run(config: Config, box: Simulation, particles: int) -> tuple[float, list[Realisation]]:
    """A smaller box of the same resolution."""
    cells = max(round(box.cells * particles / box.particles), 2)
    size = {"box_size": box.box_size * particles / box.particles, "particles": particles}
    small = box.model_copy(update=size | {"cells": cells, "tiles": 1})
    made: list[Realisation] = []
    lowest = config.parameters["m_min"].low
    seconds = _timed(
        lambda: made.extend(realise_snapshots(small, config.cosmology, box.seed, lowest))
    )
    return seconds, made[::-1]


def _repeated(small: Realisation, box: Simulation) -> Realisation:
    """Copies of a small snapshot that fill `box`, as a stand-in for the real one."""
    side, shape = len(small.density), (box.cells,) * 3
    copies = np.array(list(product(range(0, box.cells, side), repeat=3)), np.int32)
    places = np.array(np.unravel_index(small.halo_cells, small.density.shape), np.int32).T
    places = (places[:, None] + copies).reshape(-1, 3)
    inside = (places < box.cells).all(axis=1)
    wrapped = np.ix_(*[np.arange(box.cells) % side] * 3)
    return replace(
        small,
        box=box.at(small.box.redshift),
        density=small.density[wrapped],
        face_shifts=small.face_shifts[wrapped],
        halo_masses=small.halo_masses.repeat(len(copies))[inside],
        halo_cells=np.ravel_multi_index(tuple(places[inside].T), shape),
    )


def _nbody(config: Config, box: Simulation) -> tuple[float, list[Realisation]]:
    few, many = SMALL_RUNS[0], min(SMALL_RUNS[1], box.particles)
    _small_run(config, box, few)  # the first run loads tables
    seconds, snapshots = _small_run(config, box, many)
    if box.particles > many:
        fixed = _small_run(config, box, few)[0]
        each = max(seconds - fixed, 0) / (many**3 - few**3)
        count = tile_particles(box, config.cosmology) if box.tiles > 1 else box.particles**3
        seconds = box.tiles**3 * (fixed + each * count * (count / many**3) ** (CACHE_POWER / 3))
    return seconds, [_repeated(snapshot, box) for snapshot in snapshots]


def _fewer_triangles(config: Config) -> tuple[Config, float, float]:
    """The config with few enough triangles to time, and the seconds that this saves in one sum.

    They are for every bin, and then for the observed ones.
    """
    if not config.has_cubes:
        return config, 0, 0
    grid, bins = config.grid, config.statistics
    edges = checked_k1_edges(grid, bins.k1_edges)
    if (shrink := TIMED_REACH * grid.fundamental / edges[-1]) >= 1:
        return config, 0, 0
    bins = bins.model_copy(update={"k1_edges": tuple(edges * shrink)})
    cube = np.random.default_rng(0).random((4 * TIMED_REACH,) * 3, np.float32)
    modes, shapes = transform(cube, grid.box_size, threads=1), (bins.n_edges, bins.cos_edges)
    seconds = min(_timed(lambda: bispectrum_of(modes, bins.k1_edges, *shapes)) for _ in range(2))
    tops = np.array([edges[-1], config.observed_bins.k1_edges[-1]]) / (shrink * edges[-1])
    every, observed = seconds * np.maximum(tops**6 - 1, 0)
    return config.model_copy(update={"statistics": bins}), every, observed


def _mean_over_models(config: Config, seconds_of: Callable[[np.ndarray], float]) -> float:
    times, started, failure = [], time.monotonic(), None
    for values in hypercubes(config, 0, min(MOST_MODELS, config.design.models))[0]:
        try:
            times.append(seconds_of(values))
        except (Raised, Died) as error:
            failure = error
        if len(times) >= FEWEST_MODELS and time.monotonic() > started + SECONDS_OF_MODELS:
            break
    if not times:
        raise InputError(f"The simulator failed on every model that was timed:\n{failure}")
    return float(np.mean(times))


def _measuring(config: Config, seen: dict[str, Bands], cube: np.ndarray) -> tuple[float, float]:
    """The seconds to measure one cube as a model, and as an unseen box."""
    ideal, *telescopes = (bands[0] for bands in seen.values())

    def as_a_box() -> None:
        modes = transform(cube, config.grid.box_size, threads=1)
        ideal.measure(modes)
        for observer in telescopes:
            observer.measure(modes)
            observer.measure_with_noise(modes, 0, 1)

    work = (lambda: cube_statistics(cube, config, telescopes, 1), as_a_box)
    as_model, as_box = (min(_timed(each) for _ in range(2)) for each in work)
    return as_model, as_box


def _users_model(
    config: Config, settings: UserSimulation
) -> tuple[float, float, float, int | None]:
    """Its seconds to load and for a model, its memory, and the bytes of its summaries."""
    if settings.seconds and settings.memory_gb:
        return 0, settings.seconds, 0, None
    simulator, sizes, held = UserSimulator(config, settings, process_cores()), list[int](), [0]

    def seconds_of(values: np.ndarray) -> float:
        started = time.monotonic()
        outputs = simulator(
            values, settings.seed + len(sizes) * (settings.realisations != "shared"), 0
        )
        sizes.append(sum(array.nbytes for name, array in outputs.items() if name != CUBE))
        seconds = time.monotonic() - started
        held.append(simulator.process.peak_bytes())
        return seconds

    try:
        started = time.monotonic()
        simulator.check()
        loading = time.monotonic() - started
        seconds = settings.seconds or _mean_over_models(config, seconds_of)
        if not sizes:
            seconds_of(config.truth)
    finally:
        simulator.process.stop()
    return (
        loading,
        seconds,
        0 if settings.memory_gb else max(held),
        None if config.has_cubes else sizes[0],
    )


def measure_costs(config: Config) -> Costs:
    timed, untimed, observed = _fewer_triangles(config)
    check_one_model(timed)
    seen, bands, telescopes = dict[str, Bands](), len(config.redshifts), len(config.observations)
    setup = (
        _timed(lambda: seen.update(observers(timed, 1))) + 3 * (1 + telescopes * bands) * observed
    )
    as_model = as_box = 0.0
    if config.has_cubes:
        cube = np.random.default_rng(0).random(config.grid.shape, np.float32)
        as_model, as_box = _measuring(timed, seen, cube)
    beyond = bands * (untimed + 2 * telescopes * observed)
    box_beyond = bands * (1 + 2 * telescopes) * observed
    if isinstance(config.simulation, UserSimulation):
        loading, seconds, memory, record = _users_model(config, config.simulation)
        model, box = seconds + as_model + beyond, seconds + as_box + box_beyond
        return Costs(0, setup + loading, model, box, _slowness(), record, memory)
    nbody, snapshots = _nbody(config, config.simulation)
    simulator, watching = (
        OwnSimulator(timed, config.simulation, 1, snapshots),
        list(seen.values())[1:],
    )
    seed = config.simulation.seed
    model = _mean_over_models(
        config, lambda values: _timed(lambda: simulate_model(simulator, values, seed, watching, 1))
    )
    box = max(model - bands * as_model, 0) + bands * as_box
    stand_in = measure_costs(config.for_ensemble) if config.ensemble.stand_in else None
    return Costs(nbody, setup, model + beyond, box + box_beyond, _slowness(), stand_in=stand_in)
