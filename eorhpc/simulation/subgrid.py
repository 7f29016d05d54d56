"""Halos drawn from the linear field, so that a coarse N-body run can hold small sources.

Counts follow Watson et al. (2013). Their dependence on the surrounding density is that of extended
Press-Schechter theory, with a barrier at each mass that gives the bias of Tinker et al. (2010).
"""

from dataclasses import dataclass

import numpy as np

from eorhpc import fourier
from eorhpc.cosmology import Cosmology
from eorhpc.simulation.initial_conditions import LinearField, SquaredLengths
from eorhpc.simulation.linear import lagrangian_radius, mass_variance, top_hat
from eorhpc.simulation.mass_function import halo_abundance, lagrangian_bias
from eorhpc.streams import stream
from eorhpc.threads import thread_map

#: A halo responds to the density in a sphere of this many times the lowest mass of its octave.
ENVIRONMENT_MASS = 8
DENSITY_STEPS = 2048  # from -7σ to 7σ
MASS_STEPS = 32  # in an octave
#: Octaves are drawn until the box expects fewer halos than this in one.
NEGLIGIBLE_COUNT = 1e-3


@dataclass(frozen=True)
class DrawnHalos:
    masses: np.ndarray  # Msun
    particles: np.ndarray  # the particle that each one travels with
    offsets: np.ndarray  # from it, in lattice spacings, (halos, 3)


def expected_octaves(
    lowest_mass: float, box_size: float, redshift: float, cosmology: Cosmology
) -> dict[int, float]:
    """About how many halos have a mass from 2^j to 2^(j+1) Msun, for each j that is drawn."""
    octaves = np.arange(int(np.log2(lowest_mass)), 54)
    counts = halo_abundance(2 ** (octaves + 0.5), redshift, cosmology) * np.log(2) * box_size**3
    return {int(j): float(n) for j, n in zip(octaves, counts, strict=True) if n > NEGLIGIBLE_COUNT}


def draw_halos(
    field: LinearField,
    redshift: float,
    lowest_mass: float,
    seed: int,
    cosmology: Cosmology,
    threads: int,
) -> DrawnHalos:
    """Every halo down to `lowest_mass` or a little below. A lower limit only adds halos."""
    pieces = [(np.empty(0, np.float32), np.empty(0, np.int64), np.empty((0, 3), np.float32))]
    for octave in expected_octaves(lowest_mass, field.box_size, redshift, cosmology):
        pieces += _draw_octave(field, redshift, octave, seed, cosmology, threads)
    return DrawnHalos(*map(np.concatenate, zip(*pieces, strict=True)))


def _draw_octave(
    field: LinearField, redshift: float, octave: int, seed: int, cosmology: Cosmology, threads: int
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    shells, spacing = SquaredLengths(field.size, field.box_size), field.box_size / field.size
    surrounding, k_max = ENVIRONMENT_MASS * 2.0**octave, np.pi / spacing
    window = top_hat(shells.k * lagrangian_radius(surrounding, cosmology)) * (shells.k < k_max)
    window *= cosmology.growth(1 / (1 + redshift)) / cosmology.growth(1 / (1 + field.redshift))
    density = fourier.inverse(field.modes, field.size, threads, shells.transfer(window))
    # This includes the waves too long for the box, so a small box has too few halos, as in N-body.
    sigma = float(np.sqrt(mass_variance(surrounding, redshift, cosmology, k_max)))
    rates = _conditional_rates(octave, sigma, redshift, cosmology) * spacing**3
    totals = rates.sum(axis=1)
    # Row i rises from i to i + 1, so that one look-up inverts any density's distribution of mass.
    ladder = np.cumsum(np.append(0, rates / totals[:, None]))
    per_density = np.float32(DENSITY_STEPS / (14 * sigma))

    def draw_plane(x: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        random = stream(seed, "subgrid halos", octave, x)
        steps = (density[x] * per_density + DENSITY_STEPS / 2).astype(np.intp).ravel()
        running = totals.take(steps, mode="clip").cumsum()
        count = random.poisson(running[-1])
        cells = np.searchsorted(running, np.sort(random.random(count)) * running[-1])
        rows = steps[cells].clip(0, DENSITY_STEPS - 1)
        rungs = np.interp(rows + random.random(count), ladder, rung_numbers)
        masses = 2 ** (octave + rungs / MASS_STEPS - rows)
        offsets = random.random((count, 3), np.float32) - np.float32(0.5)
        return masses.astype(np.float32), x * field.size**2 + cells, offsets

    rung_numbers = np.arange(len(ladder), dtype=float)
    return thread_map(draw_plane, range(field.size), threads)


def _conditional_rates(
    octave: int, sigma: float, redshift: float, cosmology: Cosmology
) -> np.ndarray:
    """Halos a Mpc³, indexed [density step, mass step], where the density has scatter `sigma`."""
    masses = 2 ** (octave + (np.arange(MASS_STEPS) + 0.5) / MASS_STEPS)
    heights = 14 * ((np.arange(DENSITY_STEPS) + 0.5) / DENSITY_STEPS - 0.5)
    variance = mass_variance(masses, redshift, cosmology)
    # A barrier B gives the bias B/σ² - 1/B.
    half = lagrangian_bias(variance) * variance / 2
    barrier = half + np.sqrt(half**2 + variance)
    gap = np.maximum(barrier - sigma * heights[:, None], 0)
    crossings = gap * np.exp(-(gap**2) / (2 * (variance - sigma**2))) + 1e-200
    mean = np.average(crossings, axis=0, weights=np.exp(-(heights**2) / 2))
    return crossings / mean * halo_abundance(masses, redshift, cosmology) * np.log(2) / MASS_STEPS
