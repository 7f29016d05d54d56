"""An N-body run in tiles: each evolved alone, then their halos and grids joined."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from eorhpc.cosmology import Cosmology
from eorhpc.kernels import kernel
from eorhpc.simulation.box import LINKING_LENGTH, Box
from eorhpc.simulation.gravity import Particles, move
from eorhpc.simulation.halos import find_halos
from eorhpc.simulation.initial_conditions import lagrangian_displacements
from eorhpc.simulation.realisation import Realisation, grid_sums, grids_from_sums
from eorhpc.simulation.sources import resolved_sources
from eorhpc.simulation.tile_field import tile_field
from eorhpc.simulation.tile_layout import Layout
from eorhpc.simulation.tile_surroundings import Surroundings
from eorhpc.threads import thread_ranges


@dataclass(frozen=True)
class Share:
    """What the particles that started in one tile's core add to one snapshot."""

    first_cell: np.ndarray  # where `sums` starts along each axis of the box's grid
    sums: np.ndarray  # `grid_sums`, stacked
    halo_particles: np.ndarray
    halo_positions: np.ndarray  # (halos, 3), Mpc in the box


def evolve_tile(
    layout: Layout, tile: int, potentials: np.ndarray, seed: int, cosmology: Cosmology, threads: int
) -> Iterator[Share]:
    """One tile's share of each snapshot, earliest first, given the box's `coarse_potentials`."""
    box, outside = layout.box, Surroundings(layout, tile, potentials, cosmology, threads)
    alone = box.model_copy(update={"box_size": layout.side, "particles": layout.size, "tiles": 1})
    displacements = lagrangian_displacements(
        tile_field(layout, tile, seed, cosmology, threads), threads, outside.beyond
    )
    moving = move(displacements, box.redshift, alone, cosmology, threads, outside.pull)
    return map(partial(_share, layout, tile, threads), moving)


def _share(layout: Layout, tile: int, threads: int, particles: Particles) -> Share:
    """Overwrites the particles' positions."""
    box, shape = layout.box, (*(layout.size,) * 3, 3)
    lattice, cell = particles.positions.reshape(shape), box.box_size / box.cells
    thread_ranges(partial(kernel("tiles").unwrap, lattice, layout.side), layout.size, threads)
    origin = layout.corner(tile) * layout.spacing

    core = (slice(layout.padding, -layout.padding),) * 3
    low, high = float(lattice[core].min()), float(lattice[core].max())
    first_cell = np.floor((origin + low) / cell).astype(np.int64) - 1
    # Whole rows at a time: numpy is slow along an axis of three.
    shift = np.tile((origin - first_cell * cell).astype(np.float32), layout.core)
    positions = lattice[core].reshape(layout.core, layout.core, -1) + shift
    velocities = particles.velocities.reshape(shape)[core][..., 2].ravel()
    cells = math.ceil((high - low) / cell) + 4
    sums = np.stack(grid_sums(positions.reshape(-1, 3), velocities, cells, box, threads))
    del positions, velocities

    sizes, centres = _own_halos(particles.positions, layout, threads)
    return Share(first_cell, sums, sizes, ((centres + origin) % box.box_size).astype(np.float32))


def _own_halos(
    positions: np.ndarray, layout: Layout, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """The sizes and centres of the groups whose particles started, on average, in the core."""
    # Searched in a box so wide that opposite faces cannot touch.
    low = float(positions.min()) - layout.spacing
    side = float(positions.max()) + layout.spacing - low
    positions -= np.float32(low)
    halos = find_halos(positions, side, LINKING_LENGTH * layout.side / side, threads=threads)
    members = np.flatnonzero(halos.labels >= 0)
    labels, owned = halos.labels[members], np.ones(len(halos.n_particles), bool)
    for sites in np.unravel_index(members, (layout.size,) * 3):
        start = np.bincount(labels, sites, len(owned)) / halos.n_particles + 0.5
        owned &= (layout.padding <= start) & (start < layout.padding + layout.core)
    return halos.n_particles[owned], halos.position[owned] + low


def join_tiles(
    tiles: Iterable[Sequence[Share]], box: Box, cosmology: Cosmology, seed: int
) -> list[Realisation]:
    """Every snapshot, earliest first, from each tile's shares in the order of the tiles."""
    redshifts = box.snapshots[::-1]
    sums = [[np.zeros((box.cells,) * 3, np.float32) for _ in range(3)] for _ in redshifts]
    halos: list[list[tuple[np.ndarray, np.ndarray]]] = [[] for _ in redshifts]
    for shares in tiles:
        for share, totals, found in zip(shares, sums, halos, strict=True):
            for total, part in zip(totals, share.sums, strict=True):
                _add_wrapped(total, part, share.first_cell)
            found.append((share.halo_particles, share.halo_positions))

    def realisation(redshift: float) -> Realisation:
        sizes, positions = map(np.concatenate, zip(*halos.pop(0), strict=True))
        sources = resolved_sources(sizes, positions, box, seed, cosmology)
        grids = grids_from_sums(sums.pop(0), box)
        return Realisation(box.at(redshift), cosmology, *grids, sources.masses, sources.cells(box))

    return [realisation(redshift) for redshift in redshifts]


def _add_wrapped(total: np.ndarray, part: np.ndarray, corner: np.ndarray) -> None:
    def stretches(start: int) -> Iterator[tuple[slice, slice]]:
        done = 0
        while done < len(part):
            place = (start + done) % len(total)
            length = min(len(total) - place, len(part) - done)
            yield slice(place, place + length), slice(done, done + length)
            done += length

    for pieces in product(*map(stretches, corner)):
        target, source = zip(*pieces, strict=True)
        total[target] += part[source]
