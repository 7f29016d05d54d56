"""Sums over every closed triangle of Fourier modes. `statistics/triangles.py` lays out the data.

A mode's record holds its images under the box's symmetries, side by side. The images of a
triangle share its bin, so one look-up serves a whole record. Rows of k2 are short, so many are
first listed together, then binned and summed in longer loops. Neighbouring k1 along z go abreast
through one list, and whatever in it is no triangle of theirs lands in a slot that is not kept.
"""

import numpy as np

from libc.math cimport INFINITY, floor, sqrt
from libc.stdint cimport int32_t, int64_t

from vectors cimport *

include "inlining.pxi"

cdef enum:
    WIDEST_RECORD = 48  # floats: 24 complex images
    MOST_PARTS = 12  # vectors in it, on the narrowest instruction set
    ABREAST = 3  # neighbouring k1, which share each look-up of k2
    COPIES = 4  # neighbours often share a bin; alternating sums lets their additions overlap
    FLUSH_AFTER = 65536  # triangles summed in float32 before they move to float64, or more
    BATCH = 16  # triangles that are binned together
    MOST_ROWS = 64  # listed together
    CACHED_BYTES = 300000  # of k2's records, which many k1 reuse

#: Records and summaries need this many spare rows at each end.
MARGIN = ABREAST


cdef enum:  # the mirrors that k1 may lie on
    NO_MIRROR, Z_IS_0, Z_IS_Y, Y_IS_X


cdef struct Run:
    # Evenly spaced edges: a value has passed the whole part of value × slope + offset of them.
    double slope, offset, count


cdef struct Job:
    # For each of the three sides:
    const float *modes[3]
    const float *weights[3]  # a pair (weight, variance) for each image, or NULL
    const float *summaries[3]  # (1, 1, |k|, variance) for each mode, then (1, 1, 1, variance)
    Py_ssize_t width  # floats in a record
    const int64_t *columns  # centred
    Py_ssize_t column_stride
    double scale[3]  # squared fundamental of each axis
    double tolerance
    const Run *runs  # in pairs, (n, cos), leaving out the edges that all or no triangles pass
    Py_ssize_t run_pairs
    int32_t first_slot, n_stride, equal_stride
    # For each listed triangle, of at most `longest`:
    Py_ssize_t longest
    double *squares  # k2²
    double *per_lengths  # 1/k2
    double *dots  # k1·k2, without the term in z
    double *heights  # the z of k2
    long long *pairs  # the mode of k2, plus 2³² times that of the first k1's k3
    int32_t *slots  # the place of its moments, in one list for each k1 abreast
    # For each slot and copy:
    float *short_sums
    double *moments


cdef struct Side:
    # The longest side of a triangle.
    int64_t x, y, z, mode
    int64_t mirror, on_mirror  # keeps k2 below that mirror, or on it
    Py_ssize_t abreast  # how many sides go together from this one on
    double squared, per_length, z_step
    float factors[4]  # of the moments
    float record[WIDEST_RECORD]
    float crossed[16]  # for a last vector, whose real and imaginary parts alternate


cdef double[8] RAMP = [0, 1, 2, 3, 4, 5, 6, 7]
cdef long long[8] PAIR_RAMP = [step * (1 - 2**32) for step in range(8)]  # k3 falls as k2 rises


def gather_images(
    const float complex[::1] cube, const int64_t[:, ::1] wavevectors,
    const int64_t[:, ::1] strides, float[:, ::1] records, bint apart,
):
    """Fill each record from the flattened, centred `cube`; `strides` has a row for each image.

    With `apart`, each whole pair of vectors holds real parts and then imaginary ones.
    """
    cdef Py_ssize_t mode, image, place, gap, centre = cube.shape[0] // 2
    cdef Py_ssize_t images = strides.shape[0], parted = apart * paired_floats(records.shape[1]) // 2
    cdef float complex value
    with nogil:
        for mode in range(records.shape[0]):
            for image in range(records.shape[1] // 2):
                value = 0
                if image < images:
                    value = cube[
                        centre
                        + strides[image, 0] * wavevectors[mode, 0]
                        + strides[image, 1] * wavevectors[mode, 1]
                        + strides[image, 2] * wavevectors[mode, 2]
                    ]
                place, gap = 2 * image, 1
                if image < parted:
                    place, gap = 2 * image - (image & (FLOATS - 1)), FLOATS
                records[mode, place], records[mode, place + gap] = value.real, value.imag


cdef inline Py_ssize_t paired_floats(Py_ssize_t width) noexcept nogil:
    return width // (2 * FLOATS) * 2 * FLOATS


cdef inline Py_ssize_t list_triangles(
    const Job *job, const Side *first, Py_ssize_t x, Py_ssize_t y_first, Py_ssize_t y_count
) noexcept nogil:
    """List those with k2 = (x, a range of y, any z), and return their number."""
    cdef int32_t starts[MOST_ROWS]
    cdef int32_t counts[MOST_ROWS]
    cdef double x_squared = job.scale[0] * x * x, x_dot = job.scale[0] * first.x * x
    cdef double y_scale = job.scale[1], z_scale = job.scale[2], y_step = y_scale * first.y
    # k2 <= k1 holds within a sphere, and k3 <= k2 on one side of a plane.
    cdef const Side *longest = first + first.abreast - 1
    cdef double sphere = longest.squared * (1 + job.tolerance) - x_squared
    cdef double plane = -0.5 * first.squared * (1 - job.tolerance) - x_dot
    cdef double across = y_step * first.y + longest.z_step * longest.z
    if sphere < 0 or (plane < 0 and plane * plane > sphere * across):
        return 0
    cdef Py_ssize_t y_reach = <Py_ssize_t>sqrt(sphere / y_scale)
    cdef Py_ssize_t y_start = max(y_first, -y_reach), y_stop = min(y_first + y_count, y_reach + 1)
    if first.mirror == Y_IS_X:
        y_start = max(y_start, x) if first.on_mirror else y_start
        y_stop = min(y_stop, x + first.on_mirror)
    # Limits on z, less `slope` times y.
    cdef double slope = first.mirror == Z_IS_Y, lowest = -INFINITY, highest = INFINITY
    if first.mirror == Z_IS_0 or first.mirror == Z_IS_Y:
        lowest, highest = 0 if first.on_mirror else lowest, first.on_mirror - 1
    cdef double y, reach, start, last, per_z, per_z_squared = 1 / z_scale
    cdef double ceilings[MOST_ROWS]
    cdef int32_t row, rows = y_stop - y_start
    cdef Py_ssize_t side
    for row in range(rows):
        ceilings[row] = -INFINITY
    for side in range(first.abreast):
        plane = -0.5 * first[side].squared * (1 - job.tolerance) - x_dot
        per_z = 1 / first[side].z_step if first[side].z else 1e300
        for row in range(rows):
            ceilings[row] = max(ceilings[row], (plane - y_step * (<int32_t>y_start + row)) * per_z)
    for row in range(rows):
        y = <int32_t>y_start + row
        reach = floor(sqrt(max(sphere - y_scale * y * y, 0) * per_z_squared))
        start = max(-reach, lowest + slope * y)
        last = min(min(reach, highest + slope * y), floor(ceilings[row]))
        starts[row], counts[row] = <int32_t>start, <int32_t>max(last + 1 - start, 0)

    cdef const int64_t *seconds = job.columns + x * job.column_stride + y_start
    cdef const int64_t *thirds = job.columns - (x + first.x) * job.column_stride - first.y - y_start
    cdef double *squares = job.squares
    cdef double *dots = job.dots
    cdef double *heights = job.heights
    cdef long long *pair_list = job.pairs
    cdef doubles z, ramp = load_doubles(RAMP)
    cdef longs pairs, pair_ramp = (<longs *>PAIR_RAMP)[0]
    cdef Py_ssize_t listed = 0, place, stop, first_z = first.z
    for row in range(rows):
        if counts[row] == 0:
            continue
        y, z = y_start + row, ramp + <double>starts[row]
        pairs = pair_ramp + <long long>(
            seconds[row] + starts[row] + ((thirds[-row] - first_z - starts[row]) << 32)
        )
        place, stop = listed, listed + counts[row]
        while place < stop:
            (<doubles *>(squares + place))[0] = x_squared + y_scale * y * y + z_scale * z * z
            (<doubles *>(dots + place))[0] = x_dot + y_step * y + 0 * z
            (<doubles *>(heights + place))[0] = z
            store_longs(pair_list + place, pairs)
            z = z + <double>DOUBLES
            pairs += DOUBLES * (1 - (1LL << 32))
            place += DOUBLES
        listed = stop
    cdef double *per_lengths = job.per_lengths
    for place in range((listed + BATCH - 1) // BATCH * BATCH):
        per_lengths[place] = 1 / sqrt(squares[place] + 1e-300)
    return listed


cdef inline int32_t edges_passed(double value, const Run *run) noexcept nogil:
    return <int32_t>min(max(value * run.slope + run.offset, 0), run.count)


cdef inline void find_slots(
    const Job *job, const Side *first, int32_t side, Py_ssize_t count, const Run *runs, bint again
) noexcept nogil:
    """The slot of each listed triangle: [k1 = k2, k2 = k3, n edges and cos edges passed].

    This counts one run of each kind of edge, and `again` adds it to what was counted before.
    """
    cdef const double *squares = job.squares
    cdef const double *per_lengths = job.per_lengths
    cdef const double *dots = job.dots
    cdef const double *heights = job.heights
    cdef int32_t *slots = job.slots + side * job.longest
    first += side
    cdef Run n = runs[0], cos = runs[1]
    n.slope, cos.slope = n.slope * first.per_length, -cos.slope * first.per_length
    cdef double nearly = first.squared * (1 - job.tolerance)
    cdef double beyond = first.squared * (1 + job.tolerance), z_step = first.z_step, dot
    cdef int32_t slot, turn, lowest = job.first_slot, n_stride = job.n_stride
    cdef int32_t place, equal_stride = job.equal_stride
    for place in range(<int32_t>(count + BATCH - 1) // BATCH * BATCH):
        dot, turn = dots[place] + z_step * heights[place], (place + side) & (COPIES - 1)
        slot = edges_passed(squares[place] * per_lengths[place], &n) * n_stride
        slot += edges_passed(dot * per_lengths[place], &cos)
        if again:
            slot = slots[place] + slot * 4 * COPIES
        else:
            slot += lowest + (2 * equal_stride if squares[place] >= nearly else 0)
            slot += equal_stride if dot >= -0.5 * beyond else 0
            slot = (slot * COPIES + turn) * 4
        slots[place] = slot if (squares[place] <= beyond) & (dot <= -0.5 * nearly) else 4 * turn


cdef inline void sum_products(
    const Job *job, const Side *first, Py_ssize_t count, Py_ssize_t width, bint weighted,
    Py_ssize_t abreast,
) noexcept nogil:
    """Add Re(abc) and the moments of each listed triangle."""
    cdef floats a[ABREAST][MOST_PARTS]
    cdef floats b[MOST_PARTS]
    cdef floats crossed[ABREAST]
    cdef four_floats factors[ABREAST]
    cdef floats term, total
    cdef const float *c
    cdef four_floats moments, b_summary
    cdef Py_ssize_t step, side, part, pair, slot, second, third, parts = width // FLOATS
    # Copies, which the stores below cannot be taken to change.
    cdef const float *a_weights = job.weights[0] + first.mode * width
    cdef const float *b_modes = job.modes[1]
    cdef const float *c_modes = job.modes[2]
    cdef const float *b_summaries = job.summaries[1]
    cdef const float *c_summaries = job.summaries[2] + 4
    cdef const float *b_weights = job.weights[1]
    cdef const float *c_weights = job.weights[2]
    cdef float *sums = job.short_sums
    cdef double *moment_sums = job.moments
    cdef const long long *pairs = job.pairs
    cdef const int32_t *slots[ABREAST]
    for side in range(abreast):
        slots[side] = job.slots + side * job.longest
        crossed[side], factors[side] = load(first[side].crossed), load_four(first[side].factors)
        for part in range(parts):
            a[side][part] = load(first[side].record + part * FLOATS)
    for step in range(count):
        second, third = <int32_t>pairs[step], pairs[step] >> 32
        b_summary = load_four(b_summaries + 8 * second)
        for part in range(parts):
            b[part] = load_once(b_modes + second * width + part * FLOATS)
        for side in range(abreast):
            slot, c = slots[side][step], c_modes + (third - side) * width
            if parts % 2:
                term = a[side][parts - 1] * b[parts - 1] + crossed[side] * swap_pairs(b[parts - 1])
                total = term * load(c + (parts - 1) * FLOATS)
            for pair in range(parts // 2):
                term = a[side][2 * pair] * b[2 * pair] - a[side][2 * pair + 1] * b[2 * pair + 1]
                total = total + term * load(c) if pair or parts % 2 else term * load(c)
                term = a[side][2 * pair] * b[2 * pair + 1] + a[side][2 * pair + 1] * b[2 * pair]
                total -= term * load(c + FLOATS)
                c += 2 * FLOATS
            store(sums + slot * (FLOATS // 4), total + load(sums + slot * (FLOATS // 4)))
            if weighted:
                for part in range(parts):
                    term = (
                        load(a_weights + side * width + part * FLOATS)
                        * load(b_weights + second * width + part * FLOATS)
                        * load(c_weights + (third - side) * width + part * FLOATS)
                    )
                    total = total + term if part else term
                moments = even_and_odd_sums(total)
            else:
                moments = load_four(c_summaries + 8 * (third - side))
            add_four(moment_sums + slot, factors[side] * b_summary * moments)


cdef inline void sum_abreast(
    const Job *job, const Side *first, Py_ssize_t count, Py_ssize_t width, bint weighted
) noexcept nogil:
    if first.abreast == ABREAST:
        sum_products(job, first, count, width, weighted, ABREAST)
    elif first.abreast == 2:
        sum_products(job, first, count, width, weighted, 2)
    else:
        sum_products(job, first, count, width, weighted, 1)


cdef Py_ssize_t sum_rows(
    const Job *job, const Side *first, Py_ssize_t x, Py_ssize_t y, Py_ssize_t rows
) noexcept nogil:
    """Sum over the k1 abreast and k2 = (x, `rows` from y, any z). Returns how many triangles."""
    cdef Py_ssize_t side, pair, count = list_triangles(job, first, x, y, rows)
    if count == 0:
        return 0
    for side in range(first.abreast):
        find_slots(job, first, side, count, job.runs, False)
        for pair in range(1, job.run_pairs):
            find_slots(job, first, side, count, job.runs + 2 * pair, True)
    # Constants keep k1 in registers.
    if job.width == WIDEST_RECORD and job.weights[0] == NULL:
        sum_abreast(job, first, count, WIDEST_RECORD, False)
    elif job.width == WIDEST_RECORD:
        sum_abreast(job, first, count, WIDEST_RECORD, True)
    elif job.weights[0] == NULL:
        sum_abreast(job, first, count, 16, False)
    else:
        sum_abreast(job, first, count, 16, True)
    return count * first.abreast


cdef Py_ssize_t count_abreast(const Side *first, Py_ssize_t available) noexcept nogil:
    """How many of the next sides can go together."""
    cdef Py_ssize_t count = 1
    while (
        count < min(available, ABREAST)
        and first.mirror == first[count].mirror == NO_MIRROR
        and first[count].y == first.y and first[count].z == first.z + count
    ):
        count += 1
    return count


cdef void prepare(const Job *job, Side *first, const int64_t *row) noexcept nogil:
    first.x, first.y, first.z, first.mode = row[0], row[1], row[2], row[3]
    first.mirror, first.on_mirror = row[5], row[6]
    cdef float orbit = row[4]
    first.squared = (
        job.scale[0] * first.x**2 + job.scale[1] * first.y**2 + job.scale[2] * first.z**2
    )
    first.per_length, first.z_step = 1 / sqrt(first.squared), job.scale[2] * first.z
    cdef double length = sqrt(first.squared), variance = job.summaries[0][8 * first.mode + 3]
    first.factors[:] = [orbit, orbit * length, orbit / length, orbit * variance]
    cdef const float *record = job.modes[0] + first.mode * job.width
    cdef Py_ssize_t lane, paired = paired_floats(job.width)
    for lane in range(paired):
        first.record[lane] = orbit * record[lane]
    for lane in range(paired, job.width, 2):
        first.record[lane] = orbit * record[lane]
        first.record[lane + 1] = -first.record[lane]
        first.crossed[lane - paired] = first.crossed[lane - paired + 1] = -orbit * record[lane + 1]


cdef void flush(float *short_sums, double *sums, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(size):
        sums[index] += short_sums[index]
        short_sums[index] = 0


cdef void *whole_lines(unsigned char[::1] space) noexcept:
    """The first cache line that begins in `space`."""
    return &space[-<size_t>&space[0] & 63]


def sum_triangles(
    const int64_t[:, ::1] longest_sides, const int64_t[:, ::1] columns, Py_ssize_t z_reach,
    modes, weights, summaries, scale, const double[:, :, ::1] runs, shape, first_slot,
    double tolerance,
):
    """Sum the triangles whose k1 is one of `longest_sides`, which share one x and rise in y.

    Its rows are x, y, z, mode, how many times to count it, a mirror, and whether k2 lies on that
    mirror or below it. `columns[x, y]`, centred, is the mode at z = 0. `modes`, `summaries` and
    any `weights` hold an array for each side. Returns [k1 = k2, k2 = k3, n edges passed, cos
    edges passed, (product, weight, k1, n, variance)], whose middle is `shape`.
    """
    cdef Job job
    cdef const float[:, ::1] table
    cdef Py_ssize_t side, count = longest_sides.shape[0]
    for side in range(3):
        table = summaries[side]
        job.summaries[side], job.weights[side] = &table[0, 0], NULL
        table = modes[side]
        job.modes[side], job.width = &table[0, 0], table.shape[1]
        if weights:
            table = weights[side]
            job.weights[side] = &table[0, 0]
    cdef Py_ssize_t x_reach = columns.shape[0] // 2, y_reach = columns.shape[1] // 2
    job.columns, job.column_stride = &columns[x_reach, y_reach], columns.shape[1]
    job.scale, job.tolerance = scale, tolerance
    job.runs, job.run_pairs = <const Run *>&runs[0, 0, 0], runs.shape[0]
    job.first_slot, job.n_stride, job.equal_stride = first_slot, shape[1], shape[0] * shape[1]

    cdef Py_ssize_t row_bytes = (2 * z_reach + 1) * job.width * (8 if weights else 4)
    cdef Py_ssize_t rows = min(max(CACHED_BYTES // row_bytes, 4), MOST_ROWS)
    cdef Py_ssize_t longest = (rows * (2 * z_reach + 1) // BATCH + 2) * BATCH
    cdef Py_ssize_t slots = 4 * job.equal_stride * COPIES
    lists = np.zeros(longest * (40 + 4 * ABREAST) + count * sizeof(Side) + 64, np.uint8)
    job.longest, job.squares = longest, <double *>whole_lines(lists)
    job.per_lengths = job.squares + longest
    job.dots, job.heights = job.squares + 2 * longest, job.squares + 3 * longest
    job.pairs = <long long *>(job.squares + 4 * longest)
    job.slots = <int32_t *>(job.pairs + longest)
    cdef Side *sides = <Side *>(job.slots + ABREAST * longest)
    accumulators = np.zeros(slots * (12 * FLOATS + 32) + 64, np.uint8)
    cdef double *sums = <double *>whole_lines(accumulators)
    job.moments = sums + slots * FLOATS
    job.short_sums = <float *>(job.moments + 4 * slots)
    cdef double[:, ::1] totals = np.zeros((slots // COPIES, 5))

    cdef Py_ssize_t x, y, index, unflushed = 0
    with nogil:
        for side in range(count):
            prepare(&job, sides + side, &longest_sides[side, 0])
        side = 0
        while side < count:
            sides[side].abreast = count_abreast(sides + side, count - side)
            side += sides[side].abreast
        for x in range(-x_reach, x_reach + 1 - sides[0].x):
            y = -y_reach
            while y <= y_reach:
                side = 0
                while side < count:
                    unflushed += sum_rows(&job, sides + side, x, y, rows)
                    side += sides[side].abreast
                    if unflushed > max(FLUSH_AFTER, slots * FLOATS):
                        flush(job.short_sums, sums, slots * FLOATS)
                        unflushed = 0
                y += rows
        flush(job.short_sums, sums, slots * FLOATS)
        for index in range(slots * FLOATS):
            totals[index // (COPIES * FLOATS), 0] += sums[index]
        for index in range(slots * 4):
            totals[index // (COPIES * 4), 1 + index % 4] += job.moments[index]
    return np.asarray(totals).reshape(2, 2, *shape, 5)
