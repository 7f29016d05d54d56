"""Boxes on seeds that the emulators never saw: the covariance ensemble, and mock surveys."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from eorhpc.campaign.config import IDEAL, SIMULATED, Config
from eorhpc.campaign.design import usable_seed
from eorhpc.campaign.folder import Stage
from eorhpc.campaign.observer import Bands
from eorhpc.campaign.resources import check_unseen
from eorhpc.campaign.simulator import Simulator, open_simulator
from eorhpc.campaign.stand_in import matched_anchors
from eorhpc.campaign.store import neutral_fractions
from eorhpc.campaign.user_function import CUBE, Outputs
from eorhpc.errors import InputError
from eorhpc.inference.anchors import Places, spread_out
from eorhpc.inference.ensemble import Ensemble
from eorhpc.parallel.isolated import Died, Raised
from eorhpc.parallel.shards import Shards
from eorhpc.parallel.tasks import run_tasks
from eorhpc.parallel.world import World
from eorhpc.statistics.modes import transform
from eorhpc.streams import stream, stream_key

#: Anchors are at least this neutral, so that every realisation has a signal there.
LEAST_NEUTRAL = 0.05
MOST_BOXES = 8
#: How many seeds are tried for a realisation on which a user's simulator fails.
SEEDS_TRIED = 3


def on_unseen_seeds(
    world: World,
    config: Config,
    path: Path,
    stream_name: tuple[int, str],
    count: int,
    work: Callable[[Simulator, int, int], Outputs],
    inputs: dict[str, Any],
) -> Outputs:
    """`work(simulator, index, seed)` for `count` realisations, stacked and kept in `path`."""
    shards, (seed, purpose) = Shards(path), stream_name

    def begin() -> None:
        stage, settings = Stage(path), config.tables(SIMULATED) | {"seed": seed} | inputs
        if not stage.holds(settings, []) or len(shards.finished()) < count:
            way_out = 'Set stand_in in [ensemble], and mock = "mean" in [inference].'
            check_unseen(config, world.node_size, way_out)
        stage.begin(settings, shards.paths())

    def realisation(index: int) -> Outputs:
        for again in range(SEEDS_TRIED):
            key = stream_key(seed, purpose, config.simulation.seed, index, *[again] * bool(again))
            try:
                return work(simulator, index, usable_seed(config, key))
            except (Raised, Died) as error:
                reason = error
        raise InputError(
            f"The simulator failed on {SEEDS_TRIED} seeds for the {purpose}:\n{reason}"
        )

    world.on_root(begin)
    with open_simulator(config, world.threads) as simulator:
        run_tasks(world, realisation, count, shards, f"Realisations for the {purpose}")
    return world.on_root(lambda: {name: rows[:count] for name, rows in shards.load().items()})


def _observe(
    world: World,
    config: Config,
    path: Path,
    stream_name: tuple[int, str],
    models: np.ndarray,
    noise_scales: list[tuple[Bands, float]],
    hot: bool = False,
) -> Outputs:
    """Each observation's `signal`, and what `noise` adds to it, as [realisation, model, bin].

    `models` is [realisation, model, band, parameter]. `hot` ones have no spin temperature.
    """
    bands = range(len(config.redshifts))

    def box(simulator: Simulator, values: np.ndarray, seed: int, band: int, draw: int) -> Outputs:
        outputs = simulator(np.append(values, np.inf) if hot else values, seed, band)
        modes = transform(outputs[CUBE], config.grid.box_size, threads=world.threads)
        row = {"neutral_fraction": outputs.get("neutral_fraction", np.array(np.nan))}
        for observers, scale in noise_scales:
            observer, name = observers[band], observers.name
            signal = noisy = observer.measure(modes)
            if name != IDEAL:
                noisy = observer.measure_with_noise(modes, stream_key(seed, "noise", draw), scale)
            row |= {f"{name}/signal": signal, f"{name}/noise": noisy - signal}
        return row

    def work(simulator: Simulator, index: int, seed: int) -> Outputs:
        rows = [
            [box(simulator, each[band], seed, band, number * len(bands) + band) for band in bands]
            for number, each in enumerate(models[index])
        ]
        stacks = {
            name: np.array([[one[name] for one in row] for row in rows]) for name in rows[0][0]
        }
        neutral, join = stacks.pop("neutral_fraction"), noise_scales[0][0].join
        vectors = {name: join(stack.swapaxes(0, 1)) for name, stack in stacks.items()}
        return vectors | {"neutral_fraction": neutral if len(bands) > 1 else neutral[:, 0]}

    listed = models if len(bands) > 1 else models[:, :, 0]
    same_models = bool(np.all(models == models[0]))  # so that realisations can be added later
    inputs = {
        "models": (listed[0] if same_models else listed).tolist(),
        "noise": {observers.name: scale for observers, scale in noise_scales},
    }
    rows = on_unseen_seeds(world, config, path, stream_name, len(models), work, inputs)
    return rows | {"neutral_fraction": rows["neutral_fraction"].reshape(models.shape[:3])}


def bands_with_signal(config: Config, campaign: dict[str, np.ndarray]) -> np.ndarray:
    """Which redshifts have enough neutral models to be fitted. The most neutral always has."""
    counts = np.sum(~(neutral_fractions(campaign) <= LEAST_NEUTRAL), axis=0)
    return counts >= min(config.ensemble.anchors, counts.max())


def choose_anchors(config: Config, campaign: dict[str, np.ndarray]) -> np.ndarray:
    """The rows of models of the first design that differ in look: [anchor, band]."""
    first, design = campaign["number"] < config.design.models, config.hot_prior
    parameters = campaign["parameters"][first, : len(design.names)]
    places_of = Places(design, "neutral_fraction" in campaign)

    def of_band(neutral: np.ndarray) -> np.ndarray:
        chosen = np.argsort(-neutral)[: max(np.sum(~(neutral <= LEAST_NEUTRAL)), 2)]
        places = places_of(parameters[chosen], neutral[chosen]) * places_of.likeness
        return np.flatnonzero(first)[chosen][spread_out(places, config.ensemble.anchors)]

    fractions = neutral_fractions(campaign)[first].T
    usable = np.where(bands_with_signal(config, campaign)[:, None], fractions, fractions[-1])
    anchors = list(map(of_band, usable))
    return np.stack([each[: min(map(len, anchors))] for each in anchors], axis=1)


def ensembles(
    world: World,
    config: Config,
    path: Path,
    campaign: dict[str, np.ndarray],
    observers: dict[str, Bands],
) -> dict[str, Ensemble]:
    """Every observation's ensemble, with the noise of its `weights_hours`."""
    rows, bands = choose_anchors(config, campaign), np.arange(len(config.redshifts))
    anchors = simulated = campaign["parameters"][rows, : len(config.hot_prior.names)]
    if stands_in := config.ensemble.stand_in is not None:
        neutral, config = campaign["neutral_fraction"][rows, bands], config.for_ensemble
        simulated = matched_anchors(world, config, path / "matched", anchors, neutral)
    models = np.broadcast_to(simulated, (config.ensemble.realisations, *anchors.shape))
    scales, purpose = (
        [(seen, 1.0) for seen in observers.values()],
        (config.ensemble.seed, "ensemble"),
    )
    boxes = _observe(world, config, path, purpose, models, scales, config.varies_spin)
    return {
        name: Ensemble(anchors, boxes[f"{name}/signal"], boxes[f"{name}/noise"], stands_in)
        for name in observers
    }


def boxes_for(volumes: np.ndarray) -> int:
    """How many boxes make a mock of a survey whose bands have these volumes, in boxes."""
    return min(max(round(volumes.mean()), 1), MOST_BOXES)


def mock_boxes(
    world: World,
    config: Config,
    path: Path,
    truths: np.ndarray,
    observations: list[Bands],
    disjoint: int,
) -> Outputs:
    """For each of `truths`, the boxes that fill the last observation's survey: [mock, box, …].

    Each run of `disjoint` mocks shares no realisation in any one band; the next run deals them out
    again. A mock takes each band from other realisations, so `disjoint` is at least the bands.
    """
    boxes, seed, bins = (
        boxes_for(observations[-1].volumes),
        config.inference.seed,
        observations[0].bins,
    )
    deals, count, bands = len(truths) // disjoint, boxes * disjoint, np.arange(len(bins))
    hands = np.array([stream(seed, "deal", deal).permutation(count) for deal in range(deals)]).T
    # [realisation, deal, band]
    mocks = np.arange(deals)[:, None] * disjoint + (hands[..., None] // boxes + bands) % disjoint
    scales = [(observation, observation.noise_scale) for observation in observations]
    rows = _observe(world, config, path, (seed, "mocks"), truths[mocks], scales)
    dealt = {}
    for name, row in rows.items():
        flat = row.reshape(-1, row.shape[2])
        dealt[name] = np.empty((len(truths), boxes, row.shape[2]))
        for band, own in enumerate(bands[:, None] if name == "neutral_fraction" else bins):
            order = np.argsort(mocks[..., band].ravel(), kind="stable")
            dealt[name][..., own] = flat[np.ix_(order, own)].reshape(len(truths), boxes, -1)
    return dealt
