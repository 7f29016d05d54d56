"""A tiled N-body run spread over ranks, and stored tile by tile so that it can resume."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path

import h5py
import numpy as np

from eorhpc.cosmology import Cosmology
from eorhpc.errors import InputError
from eorhpc.files import PARTIAL_PATTERN, check_format, format_header, replacing
from eorhpc.inputs import record_inputs
from eorhpc.parallel.node import peak_bytes
from eorhpc.parallel.shards import Record, Shards, records_of
from eorhpc.parallel.tasks import run_tasks
from eorhpc.parallel.world import World
from eorhpc.simulation.box import Box
from eorhpc.simulation.realisation import Realisation
from eorhpc.simulation.tile_field import coarse_field, coarse_noise
from eorhpc.simulation.tile_layout import tile_layout
from eorhpc.simulation.tile_surroundings import coarse_potentials, potentials_shape
from eorhpc.simulation.tiles import Share, evolve_tile, join_tiles

COARSE_FORMAT = ("eorhpc coarse potentials", 1)
COARSE, NOISE, INPUTS = "coarse.h5", "noise", "inputs.json"
#: The settings that the stored work depends on.
SETTINGS = ("box_size", "particles", "cells", "snapshots", "steps", "start_redshift", "tiles")


@dataclass(frozen=True)
class TileCosts:
    """Of the work stored so far. What a killed job had not finished is not counted."""

    tiles: int
    cpu_seconds: float  # of those tiles and the coarse grid, over all ranks and threads
    peak_bytes: int  # the most that a rank had held by the end of any of them


def tiled_snapshots(
    world: World, box: Box, cosmology: Cosmology, seed: int, folder: Path
) -> list[Realisation]:
    """Run the tiles that `folder` lacks, and join them all. Collective.

    The root gets every snapshot, earliest first, and the other ranks an empty list.
    """
    layout, shards = tile_layout(box, cosmology), Shards(folder)

    def has_potentials() -> bool:
        folder.mkdir(parents=True, exist_ok=True)
        inputs = {name: getattr(box, name) for name in SETTINGS}
        inputs |= {"padding": layout.padding, "cosmology": cosmology.model_dump(), "seed": seed}
        record_inputs(folder / INPUTS, inputs)
        with suppress(InputError):  # missing or damaged
            return read_potentials(folder)[0].shape == potentials_shape(box)
        return False

    def run_tile(tile: int) -> Record:
        started = time.process_time()
        # Mapped afresh, so that a rank holds only the pages that this tile reads.
        potentials, _ = read_potentials(folder)
        shares = evolve_tile(layout, tile, potentials, seed, cosmology, world.threads)
        arrays = {
            f"{name}_{snapshot}": array
            for snapshot, share in enumerate(shares)
            for name, array in vars(share).items()
        }
        return arrays | _costs_since(started)

    if not world.on_root(has_potentials):
        _make_potentials(world, box, cosmology, seed, folder)
    run_tasks(world, run_tile, layout.count, shards, "Tiles")
    return join_tiles(stored_shares(shards, box), box, cosmology, seed) if world.is_root else []


def tile_costs(folder: Path) -> TileCosts:
    """What the work in `folder` took. Safe beside a running job."""
    tiles: dict[int, Record] = {}
    for shard in Shards(folder).readable("cpu_seconds", "peak_bytes"):
        tiles |= records_of(shard)
    parts = list(tiles.values())
    with suppress(InputError):
        parts.append(read_potentials(folder)[1])
    seconds = sum(float(part["cpu_seconds"]) for part in parts)
    return TileCosts(len(tiles), seconds, max((int(p["peak_bytes"]) for p in parts), default=0))


def remove_tiles(folder: Path) -> None:
    """Delete what `tiled_snapshots` stored, and `folder` unless it holds anything else."""
    for path in [*folder.glob(PARTIAL_PATTERN), *(folder / NOISE).glob(PARTIAL_PATTERN)]:
        path.unlink()
    Shards(folder / NOISE).remove()
    Shards(folder).remove()
    # The inputs go last, so that a kill cannot leave work that any settings would accept.
    for name in (COARSE, INPUTS):
        (folder / name).unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()


def _costs_since(started: float) -> dict[str, float]:
    return {"cpu_seconds": time.process_time() - started, "peak_bytes": peak_bytes()}


def _make_potentials(world: World, box: Box, cosmology: Cosmology, seed: int, folder: Path) -> None:
    shape, noise = potentials_shape(box), Shards(folder / NOISE)

    def noise_plane(plane: int) -> Record:
        started = time.process_time()
        return {"noise": coarse_noise(box, seed, plane)} | _costs_since(started)

    def write() -> None:
        planes = noise.load()
        started = time.process_time() - planes["cpu_seconds"].sum()
        modes = coarse_field(planes.pop("noise"), box, seed, cosmology, world.threads)
        with replacing(folder / COARSE) as partial, h5py.File(partial, "w") as file:
            stored = file.create_dataset("potentials", shape, np.float32)
            for index, values in enumerate(coarse_potentials(modes, box, cosmology, world.threads)):
                stored[index] = values
            file.attrs.update(format_header(*COARSE_FORMAT) | _costs_since(started))
        noise.remove()

    run_tasks(world, noise_plane, shape[1], noise, "Coarse grid")
    world.on_root(write)


def read_potentials(folder: Path) -> tuple[np.ndarray, Mapping[str, float]]:
    """The potentials, mapped so that a node's ranks share one copy, and what they cost."""
    path = folder / COARSE
    try:
        with h5py.File(path, locking=False) as file:
            check_format(path, file.attrs, *COARSE_FORMAT)
            stored = file["potentials"]
            mapped = np.memmap(path, stored.dtype, "r", stored.id.get_offset(), stored.shape)
            return np.asarray(mapped), dict(file.attrs)
    except (OSError, KeyError) as error:
        raise InputError(f"Cannot read {path}: {error}\nRun the same command again.") from None


def stored_shares(shards: Shards, box: Box) -> Iterator[list[Share]]:
    """Each tile's shares in the order of the tiles, however they were dealt into shards."""
    waiting: dict[int, Record] = {}
    stored = iter(shards)
    for tile in range(box.tiles**3):
        while tile not in waiting:
            waiting |= records_of(next(stored))
        record = waiting.pop(tile)
        yield [
            Share(*(record[f"{field.name}_{snapshot}"] for field in fields(Share)))
            for snapshot in range(len(box.snapshots))
        ]
