"""The 21-cm brightness along our past light cone, from coeval cubes of one periodic box."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import cumulative_trapezoid

from eorhpc import checks
from eorhpc.cosmology import LINE_FREQUENCY, Cosmology
from eorhpc.errors import InputError
from eorhpc.simulation.brightness import to_redshift_space
from eorhpc.simulation.lightcone_blend import Blend
from eorhpc.threads import thread_count, thread_map

#: Blends between two cubes whose power is restored. Joining them by lines then loses under 2%.
STEPS = 8


@dataclass(frozen=True)
class Lightcone:
    """Cubic cells, with the line of sight along the last axis and running away from us."""

    brightness: np.ndarray  # mK, [x, y, slice]
    mean: np.ndarray  # mK, of the whole box at each slice's redshift
    redshifts: np.ndarray  # rising
    distances: np.ndarray  # comoving Mpc
    box_size: float  # Mpc across
    cosmology: Cosmology

    @property
    def frequencies(self) -> np.ndarray:
        """Hz, falling."""
        return LINE_FREQUENCY / (1 + self.redshifts)

    @property
    def sides(self) -> tuple[float, float, float]:
        """Mpc."""
        cells, _, slices = self.brightness.shape
        return self.box_size, self.box_size, self.box_size * (slices / cells)

    def part(self, start: int, stop: int) -> "Lightcone":
        """Only these slices."""
        names = ("brightness", "mean", "redshifts", "distances")
        return replace(self, **{name: getattr(self, name)[..., start:stop] for name in names})

    def fluctuations(self) -> np.ndarray:
        """The brightness less its evolving mean, in mK."""
        return self.brightness - self.mean.astype(np.float32)


@dataclass(frozen=True)
class _Frame:
    redshift: float
    brightness: np.ndarray
    face_shifts: np.ndarray | None


def _checked_frames(
    redshifts: np.ndarray, cubes: Iterable[tuple[ArrayLike, ArrayLike | None]]
) -> Iterator[_Frame]:
    count, shapes = 0, set()
    for count, (brightness, face_shifts) in enumerate(cubes, 1):
        if count > redshifts.size:
            break
        redshift = float(redshifts[count - 1])
        cube = _cube(f"The brightness at z = {redshift:g}", brightness)
        name = f"face_shifts at z = {redshift:g}"
        shifts = None if face_shifts is None else _cube(name, face_shifts)
        moved = () if shifts is None else shifts.shape
        shapes.add((cube.shape, moved))
        if len(shapes) > 1 or len({*cube.shape, *moved}) > 1:
            raise InputError(
                f"The arrays at z = {redshift:g} have shapes {cube.shape} and {moved}. "
                "Give cubes of one size, with face_shifts at every redshift or at none."
            )
        yield _Frame(redshift, cube, shifts)
    if count != redshifts.size:
        raise InputError(f"Give one cube for each of the {redshifts.size} redshifts.")


def _cube(name: str, values: ArrayLike) -> np.ndarray:
    cube = checks.cube_of(name, values)
    checks.finite_range(name, cube)
    return np.array(cube, np.float32)  # a copy, since a caller may fill one buffer again and again


def _with_blends(frames: Iterator[_Frame], threads: int) -> Iterator[_Frame]:
    first = next(frames)
    yield first
    for second in frames:
        blend = Blend(first.brightness, second.brightness, threads)
        for share in np.linspace(0, 1, STEPS + 1)[1:-1].tolist():
            shifts = first.face_shifts
            if shifts is not None:
                shifts = shifts + share * (second.face_shifts - shifts)
            redshift = first.redshift + share * (second.redshift - first.redshift)
            yield _Frame(redshift, blend(share), shifts)
        first = second
        del blend  # before the next cube is made
        yield first


def _empty(cells: int, low: float, high: float, box_size: float, cosmology: Cosmology) -> Lightcone:
    redshifts = np.linspace(low, high, 4096)
    depths = cumulative_trapezoid(cosmology.hubble_distance(redshifts), redshifts, initial=0)
    slices = int(depths[-1] * cells / box_size)
    if slices < 2:
        raise InputError(f"z = {low:g} to {high:g} is under two cells deep. Give a wider range.")
    middles = (np.arange(slices) + 0.5) * box_size / cells
    return Lightcone(
        np.empty((cells, cells, slices), np.float32),
        np.empty(slices),
        np.interp(middles, depths, redshifts),
        cosmology.comoving_distance(low) + middles,
        box_size,
        cosmology,
    )


def _fill(cone: Lightcone, near: _Frame, far: _Frame, threads: int) -> None:
    """The slices between two frames."""
    start, stop = cone.redshifts.searchsorted([near.redshift, far.redshift])
    if start == stop:
        return
    shifts = [frame.face_shifts for frame in (near, far) if frame.face_shifts is not None]
    # Gas moves in from beyond these slices, so a margin is filled and moved too.
    margin = int(max(max(s.max(), -s.min()) for s in shifts)) + 3 if shifts else 0
    shares = (cone.redshifts[start:stop] - near.redshift) / (far.redshift - near.redshift)
    means = [frame.brightness.mean(dtype=float) for frame in (near, far)]
    cone.mean[start:stop] = np.interp(shares, [0, 1], means)
    weights = np.pad(shares, margin, "edge").astype(np.float32)
    places = np.arange(start - margin, stop + margin) % len(cone.brightness)

    def plane(x: int) -> None:
        def between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            low, high = first[x : x + 1].take(places, 2), second[x : x + 1].take(places, 2)
            return low + weights * (high - low)

        lines = between(near.brightness, far.brightness)
        if shifts:
            lines = to_redshift_space(lines, between(*shifts), 1)
        cone.brightness[x, :, start:stop] = lines[0, :, margin : places.size - margin]

    thread_map(plane, range(len(cone.brightness)), threads)


def build_lightcone(
    redshifts: ArrayLike,
    cubes: Iterable[tuple[ArrayLike, ArrayLike | None]],
    box_size: float,
    cosmology: Cosmology,
    *,
    restore_power: bool = True,
    threads: int | None = None,
) -> Lightcone:
    """Join the cubes of one box of `box_size` Mpc, at rising or falling `redshifts`.

    `cubes` gives, one redshift at a time, the real-space brightness in mK and the `face_shifts` of
    `to_redshift_space`, or None for a lightcone in real space. Without `restore_power` cubes are
    blended linearly, which keeps ionized gas at exactly 0 but loses power between them.
    """
    nodes = checks.real_array("redshifts", redshifts).astype(float)
    box_size, threads = checks.positive_number("box_size", box_size, "Mpc"), thread_count(threads)
    listed = nodes.ndim == 1 and nodes.size > 1 and np.all(np.isfinite(nodes) & (nodes >= 0))
    if not (listed and abs(np.sign(np.diff(nodes)).sum()) == nodes.size - 1):
        raise InputError(f"redshifts must be two or more that rise or fall, not {nodes}.")
    frames = _checked_frames(nodes, cubes)
    if restore_power:
        frames = _with_blends(frames, threads)
    first = next(frames)
    cone = _empty(len(first.brightness), nodes.min(), nodes.max(), box_size, cosmology)
    for second in frames:
        near, far = (first, second) if nodes[0] < nodes[1] else (second, first)
        _fill(cone, near, far, threads)
        first = near = far = second  # so that the older frame is freed
    return cone
