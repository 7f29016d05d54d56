"""Periodic friends-of-friends groups."""

from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from eorhpc import checks
from eorhpc.errors import InputError
from eorhpc.kernels import kernel
from eorhpc.simulation.box import LINKING_LENGTH, MIN_PARTICLES
from eorhpc.slabs import finite_range
from eorhpc.threads import split, thread_count, thread_map, thread_ranges

#: Search cells are never narrower than this many mean spacings, which bounds their number.
FINEST_CELL = 0.2


@dataclass(frozen=True)
class Halos:
    """Largest first."""

    n_particles: np.ndarray
    position: np.ndarray  # centres of mass within the box, (halos, 3), Mpc
    labels: np.ndarray  # each particle's halo, or -1


def find_halos(
    positions: ArrayLike,
    box_size: ArrayLike,
    linking_length: float = LINKING_LENGTH,
    min_particles: int = MIN_PARTICLES,
    *,
    threads: int | None = None,
) -> Halos:
    """Group particles that lie within `linking_length` mean spacings of one another.

    `positions` is (particles, 3) in Mpc, and is wrapped into the periodic box. A centre of mass is
    meaningful for a group that spans less than half the box.
    """
    threads = thread_count(threads)
    points, sides = _checked_points(positions, threads), np.array(checks.box_sides(box_size))
    linking_length = checks.positive_number("linking_length", linking_length)
    if not isinstance(min_particles, Integral) or min_particles < 1:
        raise InputError(f"min_particles must be a whole number from 1, not {min_particles!r}.")
    order, parents = _link(points, sides, linking_length, threads)
    kernel("friends").count_members(parents)

    def large_roots(start: int, stop: int) -> np.ndarray:
        return start + np.flatnonzero(parents[start:stop] <= -int(min_particles))

    roots = np.concatenate(thread_ranges(large_roots, len(parents), threads))
    roots = roots[np.argsort(parents[roots], kind="stable")]
    labels, offsets = _label(points, sides, order, parents, roots, threads)
    sizes = -parents[roots].astype(np.int64)
    # The first remainder can round up to the side itself.
    return Halos(sizes, (points[order[roots]] + offsets / sizes[:, None]) % sides % sides, labels)


def _checked_points(positions: ArrayLike, threads: int) -> np.ndarray:
    points = checks.real_array("positions", positions, "Mpc")
    if points.ndim != 2 or points.shape[1] != 3 or not len(points):
        raise InputError(f"positions must have shape (particles, 3), not {points.shape}.")
    finite_range("positions", points, threads)
    return np.require(points, np.float32 if points.dtype == np.float32 else float, "A")


def _sort(
    places: np.ndarray, side: float, planes: int, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """A stable counting sort: plane p is `order[starts[p]:starts[p + 1]]`."""
    friends, stretches = kernel("friends"), split(len(places), threads)
    parts = [places[start:stop] for start, stop in stretches]
    counts = np.zeros((len(parts), planes), np.int64)
    each = range(len(parts))
    thread_map(lambda i: friends.count_in_planes(parts[i], side, counts[i]), each, threads)
    starts = np.concatenate([[0], counts.sum(axis=0).cumsum()])
    slots = starts[:-1] + counts.cumsum(axis=0) - counts
    order = np.empty(len(places), np.int32 if len(places) < 2**31 else np.int64)
    sort = friends.sort_into_planes
    thread_map(lambda i: sort(parts[i], side, slots[i], stretches[i][0], order), each, threads)
    return order, starts


def _link(
    points: np.ndarray, sides: np.ndarray, linking_length: float, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """The particles in order of x, and the union-find forest over that order."""
    friends, count = kernel("friends"), len(points)
    spacing = np.cbrt(sides.prod() / count)
    width = max(linking_length, FINEST_CELL) * spacing * (1 + 1e-9)
    planes, *cells = np.maximum(sides // (width * np.array([1, 2, 2])), 1).astype(int).tolist()
    order, starts = _sort(points[:, 0], sides[0], planes, threads)
    parents = np.arange(count, dtype=order.dtype)

    def link(sweep: np.ndarray) -> None:
        friends.link_planes(
            points, order, starts, sweep, parents, sides, linking_length * spacing, cells
        )

    # Threads link disjoint stretches of the forest; the seams between them come after.
    cuts = np.unique([*np.searchsorted(starts, [a for a, _ in split(count, threads)]), planes])
    thread_map(link, [np.arange(start, stop) for start, stop in pairwise(cuts)], threads)
    for start in cuts[:-1]:
        link(np.unique([(start - 1) % planes, start]))
    return order, parents


def _label(
    points: np.ndarray,
    sides: np.ndarray,
    order: np.ndarray,
    parents: np.ndarray,
    roots: np.ndarray,
    threads: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Each particle's place in `roots` or -1, and each group's summed offsets from its root."""
    labels, offsets = np.empty_like(parents), np.zeros((len(roots), 3))
    thread_ranges(lambda start, stop: labels[start:stop].fill(-1), len(labels), threads)
    labels[order[roots]] = np.arange(len(roots))
    label = partial(
        kernel("friends").label_and_locate, points, order, parents, sides, labels, offsets
    )

    def own_groups(start: int, stop: int) -> list[tuple[int, ...]]:
        pieces = [(start + a, start + b) for a, b in split(stop - start, 16)]
        return [(*piece, 0, start) for piece in pieces if label(*piece, start, stop)]

    # A group that began in another thread's stretch is finished after, so its sum keeps its order.
    for rest in chain.from_iterable(thread_ranges(own_groups, len(parents), threads)):
        label(*rest)
    return labels, offsets
