"""Carries smooth fields from a coarse grid to a tile's lattice and particles."""

import numpy as np

from cython cimport view
from libc.math cimport rintf

from vectors cimport four_floats, lane, load_four

cdef enum:
    RATIO = 4  # particles along the side of a coarse cell: tile_layout.COARSENING


def add_upsampled(
    const float[:, :, ::1] coarse, float[:, :, ::view.contiguous] fine,
    Py_ssize_t start, Py_ssize_t stop,
):
    """Add trilinear interpolation to the planes start <= x < stop of `fine`.

    Each of `coarse` lies at the centre of a block of `fine`, with one more on every side.
    """
    cdef Py_ssize_t nodes = coarse.shape[0], x, y, z, i, j, part
    cdef float[::1] row = np.empty(nodes, np.float32)
    cdef float fx, fy, low, high
    cdef float *out
    cdef float shares[RATIO]
    for part in range(RATIO):
        shares[part] = (part + 0.5) / RATIO
    with nogil:
        for x in range(start, stop):
            i, fx = (x + RATIO // 2) // RATIO, shares[(x + RATIO // 2) % RATIO]
            for y in range(fine.shape[1]):
                j, fy = (y + RATIO // 2) // RATIO, shares[(y + RATIO // 2) % RATIO]
                for z in range(nodes):
                    low = coarse[i, j, z] + fy * (coarse[i, j + 1, z] - coarse[i, j, z])
                    high = coarse[i + 1, j, z] + fy * (coarse[i + 1, j + 1, z] - coarse[i + 1, j, z])
                    row[z] = low + fx * (high - low)
                out = &fine[x, y, 0]
                for z in range(nodes - 2):
                    for part in range(RATIO // 2):
                        out[RATIO * z + part] += (
                            row[z] + shares[part + RATIO // 2] * (row[z + 1] - row[z])
                        )
                        out[RATIO * z + part + RATIO // 2] += (
                            row[z + 1] + shares[part] * (row[z + 2] - row[z + 1])
                        )


cdef inline float nearest_image(float place, float home, float side) noexcept nogil:
    return place - side * rintf((place - home) * (<float>1 / side))


cdef inline void fill_homes(
    float *homes, Py_ssize_t x, Py_ssize_t y, Py_ssize_t size, float spacing
) noexcept nogil:
    """Where the particles of one row of the lattice started."""
    cdef int z
    for z in range(size):
        homes[3 * z], homes[3 * z + 1], homes[3 * z + 2] = x * spacing, y * spacing, z * spacing


def unwrap(float[:, :, :, ::1] positions, float side, Py_ssize_t start, Py_ssize_t stop):
    """Move each particle of the planes start <= x < stop to its image nearest its lattice site."""
    cdef Py_ssize_t size = positions.shape[0], x, y, i
    cdef float[::1] homes = np.empty(3 * size, np.float32)
    cdef float *row
    with nogil:
        for x in range(start, stop):
            for y in range(size):
                fill_homes(&homes[0], x, y, size, side / size)
                row = &positions[x, y, 0, 0]
                for i in range(3 * size):
                    row[i] = nearest_image(row[i], homes[i], side)


cdef inline four_floats between(four_floats low, four_floats high, float share) noexcept nogil:
    return low + share * (high - low)


cdef inline four_floats along_z(const float *node, float share) noexcept nogil:
    return between(load_four(node), load_four(node + 4), share)


def kick(
    const float[:, :, :, ::1] impulse, float first_node, const float[:, :, :, ::1] positions,
    float[:, :, :, ::1] momenta, float side, Py_ssize_t start, Py_ssize_t stop,
):
    """Add `impulse`, read at each particle's unwrapped position, to the planes' `momenta`.

    It holds three components and a spare at nodes one coarse cell apart, from `first_node` (Mpc).
    """
    cdef Py_ssize_t size = positions.shape[0], nodes = impulse.shape[0], x, y, z, i
    cdef Py_ssize_t dy = 4 * nodes, dx = dy * nodes
    cdef float[::1] homes = np.empty(3 * size, np.float32), shares = np.empty_like(homes)
    cdef int[::1] cells = np.empty(3 * size, np.intc)
    cdef float scale = size / (RATIO * side), last = nodes - 1.001, place, fy, fz
    cdef const float *row
    cdef const float *corner
    cdef float *out
    cdef four_floats value
    with nogil:
        for x in range(start, stop):
            for y in range(size):
                fill_homes(&homes[0], x, y, size, side / size)
                row, out = &positions[x, y, 0, 0], &momenta[x, y, 0, 0]
                for i in range(3 * size):
                    place = (nearest_image(row[i], homes[i], side) - first_node) * scale
                    place = min(max(place, <float>0), last)
                    cells[i] = <int>place
                    shares[i] = place - cells[i]
                for z in range(size):
                    i = 3 * z
                    corner = &impulse[cells[i], cells[i + 1], cells[i + 2], 0]
                    fy, fz = shares[i + 1], shares[i + 2]
                    value = between(
                        between(along_z(corner, fz), along_z(corner + dy, fz), fy),
                        between(along_z(corner + dx, fz), along_z(corner + dx + dy, fz), fy),
                        shares[i],
                    )
                    out[i] += lane(value, 0)
                    out[i + 1] += lane(value, 1)
                    out[i + 2] += lane(value, 2)
