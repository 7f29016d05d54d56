"""One model on the campaign's own seed: what the report pictures, and the paper takes as data."""

from pathlib import Path

import numpy as np

from eorhpc.campaign.config import Config
from eorhpc.campaign.folder import CampaignFolder
from eorhpc.campaign.realisations import shared_snapshots
from eorhpc.campaign.record import cube_statistics
from eorhpc.campaign.simulator import OwnSimulator, open_simulator
from eorhpc.campaign.user_function import CUBE, Outputs
from eorhpc.errors import InputError
from eorhpc.files import read_arrays, write_arrays
from eorhpc.inference.model import Data
from eorhpc.parallel.isolated import Died, Raised
from eorhpc.parallel.world import World

FORMAT = ("eorhpc example", 1)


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
    if world.on_root(lambda: _lacks_its_tiles(config, folder)):
        raise InputError(
            f"This needs the campaign's N-body run, which {folder.path} lacks. Make it with\n"
            f"`eorhpc simulate {folder.settings} --out {folder.path} --prepare`; "
            "`eorhpc plan` tells its cost."
        )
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


def _lacks_its_tiles(config: Config, folder: CampaignFolder) -> bool:
    """A tiled run takes too long to be started in passing."""
    return bool(config.box and config.box.tiles > 1 and not folder.realisation.exists())


def brings_its_example(config: Config, folder: CampaignFolder) -> bool:
    """A shipped campaign has no N-body run to make another from."""
    return _lacks_its_tiles(config, folder) and folder.shipped_example.exists()


def store_example(world: World, config: Config, folder: CampaignFolder, values: np.ndarray) -> None:
    """For the report: the model `values`, or the one that the campaign brings."""
    if world.on_root(lambda: brings_its_example(config, folder)):
        world.on_root(
            lambda: write_arrays(folder.example, read_example(folder.shipped_example), *FORMAT)
        )
    else:
        example_model(world, config, folder, values, folder.example)


def as_paper_data(example: Outputs) -> Data:
    """The paper's mock: this one box, with no noise."""
    return Data(np.append(example["delta2"], example["delta3"]), 1)


def require_signal(neutral_fraction: float | np.ndarray) -> None:
    if neutral_fraction == 0:
        raise InputError(
            "The model in inference.truth is fully ionized, so it has no signal to fit. "
            "Lower its n_ion or raise its m_min, then run again: finished work is kept."
        )
