"""Measures many cubes, or one large one, over ranks, and resumes after an interruption."""

import hashlib
import json
import shutil
from collections.abc import Callable, Sequence
from dataclasses import asdict
from importlib.metadata import version
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from eorhpc.errors import InputError
from eorhpc.parallel.folder import claim_folder
from eorhpc.parallel.shards import Shards
from eorhpc.parallel.tasks import map_tasks, run_tasks
from eorhpc.parallel.world import World
from eorhpc.statistics.cubes import Cube
from eorhpc.statistics.modes import Spread, Weights
from eorhpc.statistics.output import stored_inputs, write_statistics
from eorhpc.statistics.request import Request
from eorhpc.tables import duration
from eorhpc.threads import thread_map

#: One cube's bispectrum is shared out and stored piece by piece past this many seconds of a core,
#: if ranks would otherwise idle, or else past this many for each rank.
SHARED_SECONDS, STORED_SECONDS = 0.2, 30
ANNOUNCED_SECONDS = 60


def measure_files(
    world: World, rows: list[list[Cube]], request: Request, weights: list[Weights], out: Path
) -> None:
    """Write the statistics of each row, a cube or several to cross, unless `out` has them.

    `weights` has an entry for each row.
    """
    cubes = [cube for row in rows for cube in row]
    _check_alike(cubes)
    _check_redshifts(rows)
    grid = cubes[0].grid
    request = request.checked(grid, len(rows[0]) * world.node_size)
    inputs = world.on_root(lambda: _inputs(rows, request, weights))
    if world.on_root(lambda: stored_inputs(out)) == inputs:
        return
    _check_cells(world, cubes)
    seconds = request.seconds(grid)
    if (total := seconds * len(rows)) > ANNOUNCED_SECONDS:
        world.say(_announcement(total, world.size * world.threads, request))

    def measure(row: int, spread: Spread | None = None) -> dict[str, np.ndarray]:
        cells = [cube.read() for cube in rows[row]]
        return request.measure(cells, grid.box_size, weights[row], world.threads, spread)

    work = out.with_name(f"{out.name}.unfinished")
    with claim_folder(world, work):
        folder = work / hashlib.sha256(inputs.encode()).hexdigest()[:16]
        shards = Shards(folder / "cubes")
        if seconds > (SHARED_SECONDS if len(rows) < world.size else STORED_SECONDS * world.size):
            for row in sorted(set(range(len(rows))) - world.on_root(shards.finished)):
                record = measure(row, _spread(world, folder / str(row), rows[row][0].path.name))
                if world.is_root:
                    shards.write({row: record})
                    shutil.rmtree(folder / str(row), ignore_errors=True)
        else:
            run_tasks(world, measure, len(rows), shards, "Cubes")
        world.on_root(lambda: write_statistics(out, rows, request, inputs, shards))
        world.on_root(lambda: shutil.rmtree(work, ignore_errors=True))


def _check_alike(cubes: Sequence[Cube]) -> None:
    first = cubes[0]
    for cube in cubes:
        same_box = np.allclose(cube.grid.box_size, first.grid.box_size, rtol=1e-6)
        if not same_box or (cube.grid.shape, cube.unit) != (first.grid.shape, first.unit):
            one, other = (
                f"{c.path} has {c.grid.shape} cells of {c.unit} in {c.grid.box_size} Mpc"
                for c in (first, cube)
            )
            raise InputError(f"{one}, but {other}. Measure them in separate runs.")


def _check_redshifts(rows: list[list[Cube]]) -> None:
    for row in rows:
        if any(abs(a.redshift - b.redshift) > 1e-3 for a, b in combinations(row, 2)):
            listed = ", ".join(f"{cube.path} at z = {cube.redshift:g}" for cube in row)
            raise InputError(
                f"--cross would join {listed}. Reorder the files, or give one --redshift."
            )


def _check_cells(world: World, cubes: Sequence[Cube]) -> None:
    """Read each once, so that a bad one stops the job before hours go into the others."""

    def fault(index: int) -> str | None:
        try:
            cubes[index].read()
        except InputError as error:
            return str(error)
        return None

    label = "Checking cubes" if len(cubes) > 100 else None
    if faults := [text for text in map_tasks(world, fault, len(cubes), label) if text]:
        more = [f"{len(faults) - 10} more files are faulty."] * (len(faults) > 10)
        raise InputError("\n".join(faults[:10] + more))


def _inputs(rows: list[list[Cube]], request: Request, weights: list[Weights]) -> str:
    """All that the result depends on. Files go by their size and time, which are quick to get."""

    def identity(cube: Cube) -> dict[str, Any]:
        status = cube.path.stat()
        return asdict(cube) | {"file": [cube.path.resolve(), status.st_size, status.st_mtime_ns]}

    parts = [[identity(cube) for cube in row] for row in rows]
    digest = hashlib.sha256(json.dumps(parts, default=str).encode())
    for function in dict.fromkeys(filter(callable, weights)):
        across, along = np.meshgrid(*[np.linspace(0, rows[0][0].grid.nyquist, 32)] * 2)
        digest.update(np.asarray(function(across, along)).tobytes())
    return json.dumps(asdict(request) | {"eorhpc": version("eorhpc"), "cubes": digest.hexdigest()})


def _announcement(seconds: float, cores: int, request: Request) -> str:
    span = duration(seconds / cores)
    advice = " A lower last k1 edge, or --bispectrum shells, is quicker."
    return (
        f"The bispectrum will take about {span} on {cores} core{'s' * (cores > 1)}."
        f"{advice * (request.bispectrum == 'exact')} If stopped, the same command resumes."
    )


def _spread(world: World, folder: Path, label: str) -> Spread:
    def spread(name: str, work: Callable[[int], np.ndarray], count: int) -> list[np.ndarray]:
        shards = Shards(folder / name)
        left, threads = world.on_root(
            lambda: (sorted(set(range(count)) - shards.finished()), world.threads)
        )
        size = 1 if threads == 1 else 2 * threads

        def run(bundle: int) -> None:
            pieces = left[bundle * size : (bundle + 1) * size]
            results = thread_map(work, pieces, world.threads)
            shards.write({piece: {"sums": s} for piece, s in zip(pieces, results, strict=True)})

        if left:
            map_tasks(world, run, -(-len(left) // size), f"{label}: {name}")
        return world.on_root(lambda: list(shards.load()["sums"]) if count else [])

    return spread
