"""A seed's linear field without ever holding all of it: one tile's part, and the whole coarsely."""

import numpy as np
import scipy.fft

from eorhpc import fourier
from eorhpc.cosmology import Cosmology
from eorhpc.simulation import initial_conditions
from eorhpc.simulation.box import Box
from eorhpc.simulation.initial_conditions import (
    LinearField,
    SquaredLengths,
    drop_nyquist,
    long_noise,
    noise_filters,
    short_noise,
    short_noise_modes,
)
from eorhpc.simulation.tile_layout import COARSENING, Layout
from eorhpc.threads import thread_map


def tile_field(
    layout: Layout, tile: int, seed: int, cosmology: Cosmology, threads: int
) -> LinearField:
    """The box's field on a padded tile. Short waves are wrong within a few particles of a face."""
    box, size = layout.box, layout.size
    places = [(start + np.arange(size)) % box.particles for start in layout.corner(tile)]
    modes = _long_waves(box, places, seed, cosmology, threads)
    short, shells = short_noise_modes(seed, places, threads), SquaredLengths(size, layout.side)
    _, table = noise_filters(shells.k, size, layout.side, box.box_size, box.redshift, cosmology)

    def mix(x: int) -> None:
        modes[x] += short[x] * table[shells.of_slab(x)]

    thread_map(mix, range(size), threads)
    return LinearField(drop_nyquist(modes), layout.side, box.redshift)


def _long_waves(
    box: Box, places: list[np.ndarray], seed: int, cosmology: Cosmology, threads: int
) -> np.ndarray:
    """The tile's transform of the box's long waves, which are summed exactly, an axis at a time."""
    whole, size = box.particles, len(places[0])
    reach = min(initial_conditions.HANDOVER[1], (whole + 1) // 2)
    shells = SquaredLengths(2 * reach - 1, box.box_size)
    table, _ = noise_filters(shells.k, whole, box.box_size, box.box_size, box.redshift, cosmology)

    def summed(waves: np.ndarray, sites: np.ndarray) -> np.ndarray:
        padded = np.zeros((whole, reach), np.complex64)
        padded[shells.signed] = waves
        return scipy.fft.ifft(padded, axis=0, overwrite_x=True)[sites]

    partly = np.empty((size, len(shells.signed), reach), np.complex64)
    modes = fourier.empty_modes((size,) * 3)
    values = fourier.field_in(modes, size)

    def along_y(x: int) -> None:
        noise = long_noise(seed, shells.signed[x], shells.signed, shells.half)
        partly[:, x] = summed(noise * table[shells.of_slab(x)], places[1])

    def along_x_and_z(y: int) -> None:
        values[:, y] = scipy.fft.irfft(summed(partly[y], places[0]), whole).take(places[2], 1)

    thread_map(along_y, range(len(shells.signed)), threads)
    thread_map(along_x_and_z, range(size), threads)
    return fourier.forward(values, threads, out=modes)


def coarse_noise(box: Box, seed: int, plane: int) -> np.ndarray:
    """The mean short noise in each coarse cell of one plane."""
    sites, cells = np.arange(box.particles, dtype=np.int64), box.particles // COARSENING
    total = short_noise(seed, COARSENING * plane, sites, sites)
    for x in range(1, COARSENING):
        total += short_noise(seed, COARSENING * plane + x, sites, sites)
    rows = total.reshape(cells, COARSENING, -1).sum(1)
    return rows.reshape(cells, cells, COARSENING).sum(2) / COARSENING**3


def coarse_field(
    noise: np.ndarray, box: Box, seed: int, cosmology: Cosmology, threads: int
) -> np.ndarray:
    """The modes of the mean linear overdensity in each coarse cell, from all its `coarse_noise`."""
    size = len(noise)
    modes, shells = fourier.forward(noise, threads), SquaredLengths(size, box.box_size)
    long_filter, short_filter = noise_filters(
        shells.k, size, box.box_size, box.box_size, box.redshift, cosmology
    )
    short_filter *= COARSENING**1.5  # for noise of less than unit variance
    # A wave's mean over a cell's particles, along one axis.
    phases = np.outer(shells.signed, np.arange(COARSENING)) / box.particles
    mean = np.exp(2j * np.pi * phases).mean(1).astype(np.complex64)
    plane_mean = np.outer(mean, mean[: len(shells.half)])

    def mix(x: int) -> None:
        squares = shells.of_slab(x)
        long = long_noise(seed, shells.signed[x], shells.signed, shells.half) * plane_mean
        modes[x] = modes[x] * short_filter[squares] + long * mean[x] * long_filter[squares]

    thread_map(mix, range(size), threads)
    return drop_nyquist(modes)
