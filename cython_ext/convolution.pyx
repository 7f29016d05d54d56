"""The transforms of `eorhpc.simulation.mesh`, and what is done between them.

`planes[x]` is one plane's storage. As a field it is rows of `stride` floats. As modes it is one
Wave for each column: for each group of FLOATS frequencies along z, each frequency along y.
"""

import numpy as np
from pyfftw import zeros_aligned

from cython cimport view
from libc.stdint cimport int64_t

from vectors cimport FLOATS, floats, load, no_floats, store

include "butterflies.pxi"

cdef extern from "lanes.h" nogil:
    void transpose(floats *square)

cdef extern from *:
    void __builtin_prefetch(const void *address) nogil

cdef enum:
    MOST_LANES = 16
    RUN = 128 // FLOATS  # columns that go along x together, so that memory is read in long runs

LANES = FLOATS

ctypedef float[:, ::view.contiguous] Planes


cdef class Room:
    """Aligned scratch waves, all zero at first."""

    cdef float[::1] storage
    cdef Wave *waves

    def __init__(self, count):
        self.storage = zeros_aligned(count * 2 * FLOATS, np.float32, n=64)
        self.waves = <Wave *>&self.storage[0]


cdef class Transform:
    """One thread's use of an `Axis`."""

    cdef Line line
    cdef Room spare

    def __init__(self, axis):
        cdef const int64_t[::1] radices = axis.radices, places = axis.places
        cdef const float[::1] roots = axis.roots
        self.spare = Room(2 * max(axis.radices))
        self.line = Line(
            places.shape[0], radices.shape[0], &radices[0], &places[0], &roots[0], self.spare.waves
        )


cdef inline Py_ssize_t whole(Py_ssize_t count, Py_ssize_t size) noexcept nogil:
    """How many pieces of `size` hold `count`."""
    return (count + size - 1) // size


cdef void read_rows(
    const float *first, Py_ssize_t count, Py_ssize_t stride, float offset, floats *part,
    Py_ssize_t size,
) noexcept nogil:
    """Put up to FLOATS rows, less `offset`, into the lanes of one part of each wave."""
    cdef floats square[MOST_LANES]
    cdef Py_ssize_t tile, i
    cdef const float *address
    for tile in range(whole(size, FLOATS)):
        for i in range(FLOATS):
            address = first + min(i, count - 1) * stride + tile * FLOATS
            square[i] = load(address) - offset
        transpose(square)
        for i in range(FLOATS):
            part[2 * (tile * FLOATS + i)] = square[i]


cdef void write_rows(
    float *first, Py_ssize_t count, Py_ssize_t stride, const floats *part, Py_ssize_t size
) noexcept nogil:
    cdef floats square[MOST_LANES]
    cdef Py_ssize_t tile, i
    for tile in range(whole(size, FLOATS)):
        for i in range(FLOATS):
            square[i] = part[2 * (tile * FLOATS + i)]
        transpose(square)
        for i in range(FLOATS):
            if i < count:
                store(first + i * stride + tile * FLOATS, square[i])


cdef inline void transpose_waves(const Wave *source, Wave *target) noexcept nogil:
    cdef floats square[MOST_LANES]
    cdef Py_ssize_t part, i
    for part in range(2):
        for i in range(FLOATS):
            square[i] = (<const floats *>source)[2 * i + part]
        transpose(square)
        for i in range(FLOATS):
            (<floats *>target)[2 * i + part] = square[i]


cdef void separate(const Wave *both, const Line *line, Py_ssize_t group, Wave *rows) noexcept nogil:
    """From the transform of a + ib, one group of twice a's modes for FLOATS rows, and then b's."""
    cdef Py_ssize_t i, k
    cdef Wave here, mirror
    for i in range(FLOATS):
        k = min(group * FLOATS + i, line.size // 2)
        here, mirror = both[line.places[k]], both[line.places[line.size - k if k else 0]]
        rows[i] = wave(here.re + mirror.re, here.im - mirror.im)
        rows[FLOATS + i] = wave(here.im + mirror.im, mirror.re - here.re)
    for i in range(2):
        transpose_waves(rows + i * FLOATS, rows + i * FLOATS)


cdef void combine(Wave *both, const Line *line, Py_ssize_t group, const Wave *rows) noexcept nogil:
    """The reverse of `separate`."""
    cdef Wave modes[2 * MOST_LANES]
    cdef Py_ssize_t i, k
    cdef Wave a, b
    for i in range(2):
        transpose_waves(rows + i * FLOATS, modes + i * FLOATS)
    for i in range(min(FLOATS, line.size // 2 + 1 - group * FLOATS)):
        k, a, b = group * FLOATS + i, modes[i], modes[FLOATS + i]
        both[line.places[line.size - k if k else 0]] = wave(a.re + b.im, b.re - a.im)
        both[line.places[k]] = wave(a.re - b.im, a.im + b.re)


def forward_planes(Planes planes, Py_ssize_t stride, y_axis, z_axis, float offset):
    """Replace each plane by twice the transform of its field less `offset`."""
    cdef Transform along_y = Transform(y_axis), along_z = Transform(z_axis)
    cdef Py_ssize_t ny = along_y.line.size, nz = along_z.line.size, x, y, pair, part, group
    cdef Py_ssize_t groups = whole(nz // 2 + 1, FLOATS), pairs = whole(ny, 2 * FLOATS)
    cdef Py_ssize_t height = pairs * 2 * FLOATS
    cdef Room both = Room(nz + FLOATS), halfway = Room(groups * height)
    with nogil:
        for x in range(planes.shape[0]):
            for pair in range(pairs):
                for part in range(2):
                    y = min((2 * pair + part) * FLOATS, ny - 1)
                    read_rows(
                        &planes[x, y * stride], ny - y, stride, offset,
                        <floats *>both.waves + part, nz,
                    )
                forward(both.waves, both.waves, &along_z.line)
                for group in range(groups):
                    separate(
                        both.waves, &along_z.line, group,
                        halfway.waves + group * height + pair * 2 * FLOATS,
                    )
            for group in range(groups):
                forward(
                    halfway.waves + group * height, <Wave *>&planes[x, 0] + group * ny,
                    &along_y.line,
                )


def inverse_planes(
    Planes planes, Py_ssize_t stride, y_axis, z_axis, const int64_t[::1] wanted,
    unsigned char[:, :, ::1] marked=None, float level=0,
):
    """Turn the `wanted` planes back into fields, or only set `marked` where they reach `level`."""
    cdef Transform along_y = Transform(y_axis), along_z = Transform(z_axis)
    cdef Py_ssize_t ny = along_y.line.size, nz = along_z.line.size, i, x, y, first, pair, part, group
    cdef Py_ssize_t groups = whole(nz // 2 + 1, FLOATS), pairs = whole(ny, 2 * FLOATS)
    cdef Py_ssize_t height = pairs * 2 * FLOATS
    cdef Room both = Room(nz + FLOATS), halfway = Room(groups * height)
    cdef Room unkept = Room(stride)  # 2 × FLOATS rows, which so never leave the cache
    cdef bint marking = marked is not None
    cdef float *rows
    with nogil:
        for i in range(wanted.shape[0]):
            x = wanted[i]
            for group in range(groups):
                inverse(
                    <Wave *>&planes[x, 0] + group * ny, halfway.waves + group * height,
                    &along_y.line,
                )
            for pair in range(pairs):
                for group in range(groups):
                    combine(
                        both.waves, &along_z.line, group,
                        halfway.waves + group * height + pair * 2 * FLOATS,
                    )
                inverse(both.waves, both.waves, &along_z.line)
                first = pair * 2 * FLOATS
                rows = <float *>unkept.waves if marking else &planes[x, first * stride]
                for part in range(2):
                    y = part * FLOATS
                    if first + y < ny:
                        write_rows(
                            rows + y * stride, ny - first - y, stride,
                            <floats *>both.waves + part, nz,
                        )
                if marking:
                    for y in range(min(2 * FLOATS, ny - first)):
                        mark_row(&marked[x, first + y, 0], rows + y * stride, level, nz)


cdef inline void mark_row(
    unsigned char *marked, const float *values, float level, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t z
    for z in range(size):
        marked[z] |= values[z] >= level


cdef inline Wave *waves_at(Planes planes, Py_ssize_t x, Py_ssize_t column) noexcept nogil:
    return <Wave *>&planes[x, 0] + column


cdef inline void fetch_run(Planes planes, Py_ssize_t x, Py_ssize_t column) noexcept nogil:
    """Ask for the run some planes on, which is too far away for the processor to foresee."""
    cdef const char *run = <const char *>waves_at(planes, min(x + 8, planes.shape[0] - 1), column)
    cdef size_t line
    for line in range(RUN * sizeof(Wave) // 64):
        __builtin_prefetch(run + 64 * line)


def recur_along_x(Planes planes, const float[:, :, ::1] factors, Py_ssize_t start, Py_ssize_t stop):
    """Convolve the columns start <= c < stop with gain × ratio^|x|, periodically.

    `factors[c]` holds the ratio, 1 / (1 - ratio^nx), and the gain × (1 - ratio²).
    """
    cdef Py_ssize_t nx = planes.shape[0], piece, first, count, x, c
    cdef Wave state[RUN]
    cdef floats ratio[RUN]
    cdef Wave *run
    with nogil:
        for piece in range(whole(stop - start, RUN)):
            first = start + piece * RUN
            count = min(RUN, stop - first)
            # In each direction, one lap finds what comes round the box and the next applies it.
            for c in range(count):
                ratio[c], state[c] = load(&factors[first + c, 0, 0]), wave(no_floats(), no_floats())
            for x in range(nx):
                fetch_run(planes, x, first)
                run = waves_at(planes, x, first)
                for c in range(count):
                    state[c] = plus(run[c], scaled(state[c], ratio[c]))
            for c in range(count):
                state[c] = scaled(state[c], load(&factors[first + c, 1, 0]))
            for x in range(nx):
                run = waves_at(planes, x, first)
                for c in range(count):
                    run[c] = state[c] = plus(run[c], scaled(state[c], ratio[c]))
            for c in range(count):
                state[c] = wave(no_floats(), no_floats())
            for x in range(nx - 1, -1, -1):
                run = waves_at(planes, x, first)
                for c in range(count):
                    state[c] = plus(run[c], scaled(state[c], ratio[c]))
            for c in range(count):
                state[c] = scaled(state[c], load(&factors[first + c, 1, 0]))
            for x in range(nx - 1, -1, -1):
                run = waves_at(planes, x, first)
                for c in range(count):
                    state[c] = plus(run[c], scaled(state[c], ratio[c]))
                    run[c] = scaled(state[c], load(&factors[first + c, 2, 0]))


def forward_along_x(Planes planes, x_axis, float[:, ::1] modes, Py_ssize_t start, Py_ssize_t stop):
    """Transform each column start <= c < stop into `modes[c]`."""
    cdef Transform along_x = Transform(x_axis)
    cdef Py_ssize_t piece, first, x, c
    with nogil:
        for piece in range(whole(stop - start, RUN)):
            first = start + piece * RUN
            for x in range(planes.shape[0]):
                fetch_run(planes, x, first)
                for c in range(first, min(first + RUN, stop)):
                    (<Wave *>&modes[c, 0])[x] = waves_at(planes, x, c)[0]
            for c in range(first, min(first + RUN, stop)):
                forward(<Wave *>&modes[c, 0], <Wave *>&modes[c, 0], &along_x.line)


def filter_along_x(
    Planes planes, x_axis, y_axis, const float[:, :, ::1] modes, const float[:, :, :, ::1] windows,
    Py_ssize_t start, Py_ssize_t stop,
):
    """Fill the columns start <= c < stop, all of one group, with Σ modes × windows along x.

    `modes` is [term, c], and `windows` is [term, |ky|, |kx|, lane].
    """
    cdef Transform along_x = Transform(x_axis)
    cdef const int64_t[::1] kx = x_axis.frequencies, ky = y_axis.frequencies
    cdef Py_ssize_t nx = planes.shape[0], piece, first, count, term, x, c
    cdef Room room = Room(RUN * (nx + 1))
    cdef Wave *line
    cdef const Wave *source
    cdef const floats *window
    cdef Wave product
    with nogil:
        for piece in range(whole(stop - start, RUN)):
            first = start + piece * RUN
            count = min(RUN, stop - first)
            for c in range(first, first + count):
                line = room.waves + (c - first) * (nx + 1)
                for term in range(modes.shape[0]):
                    source = <const Wave *>&modes[term, c, 0]
                    window = <const floats *>&windows[term, ky[c % ky.shape[0]], 0, 0]
                    for x in range(nx):
                        product = scaled(source[x], window[kx[x]])
                        line[x] = plus(line[x], product) if term else product
                inverse(line, line, &along_x.line)
            for x in range(nx):
                fetch_run(planes, x, first)
                for c in range(count):
                    waves_at(planes, x, first)[c] = room.waves[c * (nx + 1) + x]


def wrap_margins(float[:, :, ::1] padded, Py_ssize_t ny, Py_ssize_t nz, Py_ssize_t margin):
    """Continue each plane periodically: by `margin` nodes before, and to eight more along z."""
    cdef Py_ssize_t x, y, z
    with nogil:
        for x in range(padded.shape[0]):
            for y in range(margin, ny + margin):
                for z in range(margin):
                    padded[x, y, z] = padded[x, y, nz + z]
                for z in range(margin, 8):
                    padded[x, y, nz + z] = padded[x, y, z]
            for y in range(margin):
                for z in range(nz + 8):
                    padded[x, y, z] = padded[x, ny + y, z]
            for y in range(ny + margin, padded.shape[1]):
                for z in range(nz + 8):
                    padded[x, y, z] = padded[x, y - ny, z]
