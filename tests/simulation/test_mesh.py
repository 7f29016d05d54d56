import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eorhpc.simulation.force_mesh import MESH_SHIFT, ForceMesh
from eorhpc.simulation.mesh import Mesh
from eorhpc.simulation.painting import paint
from eorhpc.simulation.spheres import Lattice

SIZES = st.sampled_from([2, 3, 7, 8, 16, 22, 30, 37, 49, 64, 72])


def potential_of(density):
    waves = np.meshgrid(*map(np.fft.fftfreq, density.shape), indexing="ij")
    curvature = sum(4 * np.sin(np.pi * wave) ** 2 for wave in waves)
    curvature[0, 0, 0] = np.inf
    return np.fft.ifftn(-np.fft.fftn(density) / curvature).real


def solved(density, threads):
    mesh = Mesh(density.shape, threads)
    mesh.field[:] = density
    mesh.solve_poisson(mean=1)
    return mesh.field


def assert_solves_poissons_equation(shape, threads):
    density = np.random.default_rng(0).exponential(size=shape)
    potential, expected = solved(density, threads), potential_of(density)
    np.testing.assert_allclose(potential, expected, atol=1e-5 * np.abs(expected).max())
    np.testing.assert_array_equal(potential, solved(density, 1))


@given(shape=st.tuples(SIZES, SIZES, SIZES), threads=st.integers(1, 5))
def test_the_potential_is_numpys_on_any_grid_and_threads(shape, threads):
    assert_solves_poissons_equation(shape, threads)


@pytest.mark.parametrize("shape", [(576, 10, 14), (6, 512, 35), (5, 33, 384)])
def test_long_axes_keep_their_accuracy(shape, instruction_set):
    assert_solves_poissons_equation(shape, 2)


def assert_sums_over_a_sphere(shape, radius, threads):
    field = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    steps = np.meshgrid(*[np.fft.fftfreq(size) * size for size in shape], indexing="ij")
    sphere = np.linalg.norm(steps, axis=0) <= radius
    sums = np.fft.ifftn(np.fft.fftn(field) * np.fft.fftn(sphere)).real
    mesh, planes = Mesh(shape, threads), np.arange(1, shape[0])
    spectra, octant = mesh.spectra([field]), Lattice(shape, (1, 1, 1)).octant(radius)
    rounding = 1e-5 * np.abs(sums).max()
    # Levels just to either side of some cells' sums pin those down, and bound all the others.
    for level in np.add.outer(sums.flat[:: sums.size // 4 + 1], [-2 * rounding, 2 * rounding]).flat:
        mesh.mark(marked := np.zeros(shape, bool), spectra, [octant], level, planes)
        clear = np.abs(sums[1:] - level) > rounding
        np.testing.assert_array_equal(marked[1:][clear], sums[1:][clear] >= level)
        assert not marked[0].any()


@given(shape=st.tuples(SIZES, SIZES, SIZES), threads=st.integers(1, 5))
def test_sums_over_a_sphere_are_numpys_on_any_grid(shape, threads):
    assert_sums_over_a_sphere(shape, 5.3, threads)


def test_sums_over_a_sphere_are_numpys_in_each_build(instruction_set):
    assert_sums_over_a_sphere((20, 45, 66), 12.1, 2)


def corners(places, size, cloud=1):
    """Each of a cloud's eight nodes, and its share."""
    below = np.floor(places).astype(int)
    upper = np.clip((places - below - 0.5) / cloud + 0.5, 0, 1)
    for step in np.ndindex(2, 2, 2):
        yield tuple((below + step).T % size), np.where(step, upper, 1 - upper).prod(axis=1)


def painted(places, size, masses, cloud=1):
    mesh = np.zeros((size,) * 3)
    for nodes, shares in corners(places, size, cloud):
        np.add.at(mesh, nodes, shares * masses)
    return mesh


@given(
    size=st.sampled_from([1, 2, 9, 32]),
    count=st.sampled_from([0, 1, 128, 129, 2000]),
    cloud=st.sampled_from([1, 0.4]),
    ordered=st.booleans(),
    threads=st.integers(2, 5),
)
def test_painting_is_cloud_in_cell_on_any_threads(size, count, cloud, ordered, threads):
    random = np.random.default_rng(count)
    positions, masses = 10 * random.random((count, 3), np.float32), random.random(count)
    positions[:1] = 10  # rounding can leave a particle on the far face
    if ordered:
        positions = positions[positions[:, 0].argsort()]
    shift, stale = (0.5, 0, -0.25), np.full((size,) * 3, np.nan, np.float32)
    mesh = paint(stale.copy(), positions, 10, masses, threads, cloud, shift)
    expected = painted(positions.astype(float) * size / 10 + shift, size, masses, cloud)
    np.testing.assert_allclose(mesh, expected, rtol=1e-5, atol=2e-5)
    np.testing.assert_array_equal(mesh, paint(stale, positions, 10, masses, 1, cloud, shift))


@pytest.mark.parametrize("side", [8, 13])
def test_a_step_follows_the_four_point_force_on_any_threads(side, instruction_set):
    start = 50 * np.random.default_rng(side).random((side**3, 3), np.float32)
    size = 2 * side
    places = start.astype(float) * size / 50 + MESH_SHIFT
    potential = potential_of(painted(places, size, 8))
    force = np.zeros(start.shape)
    for axis in range(3):
        near, far = (np.roll(potential, n, axis) - np.roll(potential, -n, axis) for n in (1, 2))
        for nodes, shares in corners(places, size):
            force[:, axis] += shares * (8 * near - far)[nodes] / 12 * 50 / size

    def step(threads):
        positions, momenta = start.copy(), np.ones_like(start)
        ForceMesh(side, 50, threads).step(positions, momenta, 0.5, 2)
        return positions, momenta

    positions, momenta = step(1)
    np.testing.assert_allclose(momenta, 1 + 0.5 * force, atol=1e-4)
    np.testing.assert_allclose((positions - start - 2 * momenta + 25) % 50, 25, atol=1e-4)
    np.testing.assert_array_equal(step(3), (positions, momenta))
