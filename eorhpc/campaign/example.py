"""One model on the campaign's own seed: what the report pictures, and the paper takes as data."""

from functools import partial
from pathlib import Path

import numpy as np

from eorhpc.campaign.config import Config
from eorhpc.campaign.folder import CampaignFolder
from eorhpc.campaign.realisations import require_joined_tiles, shared_snapshots
from eorhpc.campaign.record import cube_statistics
from eorhpc.campaign.simulator import OwnSimulator, open_simulator
from eorhpc.campaign.user_function import CUBE, Outputs
from eorhpc.errors import InputError
from eorhpc.files import read_arrays, write_arrays
from eorhpc.inference.model import Data
from eorhpc.parallel.isolated import Died, Raised
from eorhpc.parallel.world import World

FORMAT = ("eorhpc example", 1)
#: An emulator may give a fully ionized model up to this neutral fraction.
EMULATED_ZERO = 0.01


def read_example(path: Path) -> Outputs:
    return read_arrays(path, *FORMAT)


def example_model(
    world: World,
    config: Config,
    folder: CampaignFolder,
    values: np.ndarray,
    path: Path | None = None,
) -> Outputs:
    """The ideal statistics, a slice and halo counts of the model `values`, kept at any `path`.

    Of several redshifts, they are for the `band` that is nearest to half neutral.
    """
    if path and world.on_root(path.exists):
        return world.on_root(lambda: read_example(path))
    shipped = world.on_root(lambda: shipped_examples(folder))
    for example in shipped:
        if np.array_equal(example["parameters"], values):
            if path:
                world.on_root(partial(write_arrays, path, example, *FORMAT))
            return example
    if shipped:
        truths = "\n".join(str(config.named(example["parameters"])) for example in shipped)
        raise InputError(f"Without its N-body run, this campaign has only these truths:\n{truths}")
    world.on_root(lambda: require_joined_tiles(config, folder))
    shared, seed = shared_snapshots(world, config, folder), config.simulation.seed

    def make() -> Outputs:
        with open_simulator(config, world.threads, shared) as simulator:
            try:
                each = [simulator(values, seed, band) for band in range(len(config.redshifts))]
            except (Raised, Died) as error:
                raise InputError(
                    f"The simulator failed at {config.named(values)}:\n{error}"
                ) from None
        neutral = np.array([outputs.get("neutral_fraction", np.nan) for outputs in each])
        band = int(np.abs(neutral - 0.5).argmin())
        cube = each[band][CUBE]
        record = cube_statistics(cube, config, [], world.threads) | {
            "parameters": values,
            "band": np.array(band),
            "neutral_fraction": np.array(neutral[band]),
            "slice": cube[0],
        }
        if isinstance(simulator, OwnSimulator):
            edges = config.parameters["m_min"].low * 10 ** np.arange(0, 6, 0.15)
            counts = np.histogram(simulator.snapshots(values, seed)[band].halo_masses, edges)[0]
            record |= {"mass_edges": edges, "halo_counts": counts}
        if path:
            write_arrays(path, record, *FORMAT)
        return record

    return world.on_root(make)


def shipped_examples(folder: CampaignFolder) -> list[Outputs]:
    """Those that a shipped campaign brings."""
    paths = sorted(folder.shipped_examples.glob("*.npz")) if folder.is_as_shipped else []
    return list(map(read_example, paths))


def store_example(world: World, config: Config, folder: CampaignFolder, values: np.ndarray) -> None:
    """For the report: the model `values`, or the nearest that a shipped campaign brings."""
    if shipped := world.on_root(lambda: shipped_examples(folder)):
        models = np.array([example["parameters"] for example in shipped])
        unit = config.design_prior.to_unit
        values = models[np.square(unit(models) - unit(values)).sum(axis=1).argmin()]
    example_model(world, config, folder, values, folder.example)


def as_paper_data(example: Outputs) -> Data:
    """The paper's mock: this one box, with no noise."""
    return Data(np.append(example["delta2"], example["delta3"]), 1)


def require_signal(neutral_fraction: float | np.ndarray, is_emulated: bool = False) -> None:
    if neutral_fraction <= EMULATED_ZERO * is_emulated:
        raise InputError(
            "The model in inference.truth is fully ionized, so it has no signal to fit. "
            "Lower its n_ion or raise its m_min, then run again: finished work is kept."
        )
