"""The N-body run that a campaign's models share: made once, and mapped so that a node holds one."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import h5py
import numpy as np

from eorhpc.campaign.config import Config
from eorhpc.campaign.folder import CampaignFolder
from eorhpc.campaign.sections import Simulation
from eorhpc.campaign.tiled import remove_tiles, tiled_snapshots
from eorhpc.cosmology import Cosmology
from eorhpc.errors import InputError
from eorhpc.files import check_format, format_header, replacing
from eorhpc.parallel.node import process_cores
from eorhpc.parallel.progress import progress
from eorhpc.parallel.world import World
from eorhpc.simulation.gravity import step_times
from eorhpc.simulation.realisation import Realisation, realise_snapshots

FORMAT = ("eorhpc realisation", 1)
UNITS = {"density": "1", "face_shifts": "cells", "halo_masses": "Msun", "halo_cells": "1"}


def shared_snapshots(world: World, config: Config, folder: CampaignFolder) -> list[Realisation]:
    """One for each redshift. Empty unless the models share a run of our simulator."""
    if not (config.shares_realisation and (box := config.box)):
        return []
    paths = {z: folder.realisation.with_suffix(f".z{z!r}.h5") for z in box.snapshots}
    paths[box.redshift] = folder.realisation
    if not world.on_root(lambda: all(map(Path.exists, paths.values()))):
        made: Iterable[Realisation] = _untiled(box, config)
        if box.tiles > 1:
            made = tiled_snapshots(world, box, config.cosmology, box.seed, folder.tiles)

        def save() -> None:
            for snapshot in made:
                _save(snapshot, paths[snapshot.box.redshift])
            remove_tiles(folder.tiles)

        world.on_root(save)
    return [_map(path, box.at(redshift), config.cosmology) for redshift, path in paths.items()]


def require_joined_tiles(config: Config, folder: CampaignFolder) -> None:
    """A tiled run takes too long to be started in passing."""
    if config.is_tiled and not folder.realisation.exists():
        raise InputError(
            f"This needs the campaign's N-body run, which {folder.path} lacks. Make it with\n"
            f"`eorhpc simulate {folder.settings} --out {folder.path} --prepare`; "
            "`eorhpc plan` tells its cost."
        )


def _untiled(box: Simulation, config: Config) -> Iterator[Realisation]:
    with progress("N-body and halos", len(step_times(box)) + len(box.snapshots)) as advance:
        # The other ranks sleep meanwhile, so their cores are free.
        lowest, threads = config.parameters["m_min"].low, process_cores()
        yield from realise_snapshots(box, config.cosmology, box.seed, lowest, threads, advance)


def _save(realisation: Realisation, path: Path) -> None:
    with replacing(path) as partial, h5py.File(partial, "w") as file:
        file.attrs.update(format_header(*FORMAT))
        for name, units in UNITS.items():
            file.create_dataset(name, data=getattr(realisation, name)).attrs["units"] = units


def _map(path: Path, box: Simulation, cosmology: Cosmology) -> Realisation:
    try:
        whole, file, arrays = np.memmap(path, mode="r"), h5py.File(path), {}
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}. Delete it to simulate it again.") from None
    with file:
        check_format(path, file.attrs, *FORMAT)
        for name in UNITS:
            dataset = file[name]
            offset = dataset.id.get_offset() or 0  # an empty dataset has none
            arrays[name] = np.ndarray(dataset.shape, dataset.dtype, whole, offset)
    return Realisation(box, cosmology, **arrays)
