from functools import partial

import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from eorhpc import fourier
from eorhpc.errors import InputError
from eorhpc.kernels import kernel
from eorhpc.simulation import initial_conditions
from eorhpc.simulation.initial_conditions import drop_nyquist, linear_field
from eorhpc.simulation.realisation import realise_snapshots
from eorhpc.simulation.tile_field import coarse_field, coarse_noise, tile_field
from eorhpc.simulation.tile_layout import COARSENING, Layout, tile_layout, tile_particles
from eorhpc.simulation.tile_surroundings import Surroundings, coarse_potentials
from eorhpc.simulation.tiles import evolve_tile, join_tiles
from tests.simulation.seams import (
    COSMOLOGY,
    by_distance_from_seams,
    collapsed_mass_ratios,
    paper_box,
    power_ratios,
)

pytestmark = pytest.mark.xdist_group("tiles")

# Cells that do not line up with the tiles, and few steps, which the untiled run shares.
BOX = paper_box(80, box_size=22.4, cells=25, tiles=2, redshift=[5, 7], steps=4)


def coarse_modes(box):
    noise = np.stack([coarse_noise(box, 1, x) for x in range(box.particles // COARSENING)])
    return coarse_field(noise, box, 1, COSMOLOGY, 1)


def run_tiles(box):
    potentials = np.stack(list(coarse_potentials(coarse_modes(box), box, COSMOLOGY, 1)))
    evolve = partial(evolve_tile, tile_layout(box, COSMOLOGY))
    shares = (list(evolve(n, potentials, 1, COSMOLOGY, 1)) for n in range(box.tiles**3))
    return join_tiles(shares, box, COSMOLOGY, 1)


@pytest.fixture(scope="module")
def untiled():
    return list(realise_snapshots(BOX, COSMOLOGY, 1, 0))


def power_error(tiled, whole):
    return np.abs(power_ratios(tiled, whole, [0.25, 1, 2, 3]) - 1).max()


def test_tiles_give_each_untiled_snapshot_with_no_seams(untiled):
    for tiled, whole in zip(run_tiles(BOX), untiled, strict=True):
        assert tiled.box == whole.box
        assert tiled.density.mean(dtype=float) == pytest.approx(1, abs=1e-6)
        assert power_error(tiled, whole) < 0.01
        assert np.std(tiled.face_shifts - whole.face_shifts) < 0.01 * whole.face_shifts.std()
        np.testing.assert_allclose(collapsed_mass_ratios(tiled, whole, [0]), 1, atol=0.03)
        assert np.isin(tiled.halo_cells, whole.halo_cells).mean() > 0.9
        seams = by_distance_from_seams(tiled, whole, [0, 2, 7])
        np.testing.assert_allclose([seams["mean"], seams["variance"]], 1, atol=0.01)
        assert seams["halo count"][0] == pytest.approx(1, abs=0.03)  # none lost, none twice


def test_tiles_without_the_long_range_force_do_not(untiled, monkeypatch):
    monkeypatch.setattr(Surroundings, "pull", lambda *arguments: None)
    tiled, whole = run_tiles(BOX.at(5))[0], untiled[-1]
    assert power_error(tiled, whole) > 0.02
    assert np.std(tiled.face_shifts - whole.face_shifts) > 0.03 * whole.face_shifts.std()
    assert np.abs(by_distance_from_seams(tiled, whole, [0, 2, 7])["variance"] - 1).max() > 0.02


@pytest.mark.parametrize(("handover", "tolerance"), [((48, 192), 1e-5), ((3, 12), 0.02)])
def test_a_tile_makes_its_part_of_the_seeds_field(handover, tolerance, monkeypatch):
    """Long waves are exact. Short ones miss only the far tails of their filter."""
    monkeypatch.setattr(initial_conditions, "HANDOVER", handover)
    box = paper_box(48, tiles=3)
    whole = fourier.inverse(linear_field(1, 48, box.box_size, 8, COSMOLOGY, 1).modes, 48, 1)
    part = np.roll(whole, (8, -8, -24), (0, 1, 2))[:32, :32, :32]
    expected = drop_nyquist(fourier.forward(part, 1))

    def error(tile):
        modes = tile_field(Layout(box, 8), tile, 1, COSMOLOGY, 2).modes
        return fourier.inverse(modes - expected, 32, 1)[8:-8, 8:-8, 8:-8].std() / whole.std()

    assert error(5) < tolerance
    assert error(4) > 0.5


@pytest.mark.parametrize("handover", [(48, 192), (0, 1)])
def test_the_coarse_field_has_the_long_waves_of_block_means(handover, monkeypatch):
    monkeypatch.setattr(initial_conditions, "HANDOVER", handover)
    box = paper_box(64)
    fine = fourier.inverse(linear_field(1, 64, box.box_size, 8, COSMOLOGY, 1).modes, 64, 1)
    means = np.fft.rfftn(fine.reshape(16, 4, 16, 4, 16, 4).mean((1, 3, 5)))
    low = np.ix_(range(-3, 4), range(-3, 4), range(1, 4))

    def slope(reference):  # the blocks also alias short waves, which only adds scatter
        made, wanted = coarse_modes(box)[low], reference[low]
        return np.vdot(wanted, made).real / np.vdot(wanted, wanted).real

    assert slope(means) == pytest.approx(1, abs=0.05)
    assert slope(np.fft.rfftn(fine[::4, ::4, ::4])) < 0.9


def test_the_kernels_interpolate_as_scipy_does(instruction_set):
    random, sites = np.random.default_rng(0), np.indices((12,) * 3)
    coarse, fine = random.random((5, 5, 5), "f4"), np.ones((12,) * 3, "f4")
    kernel("tiles").add_upsampled(coarse, fine, 0, 12)
    expected = map_coordinates(coarse, (sites - 1.5) / COARSENING + 1, order=1)
    np.testing.assert_allclose(fine, 1 + expected, atol=1e-6)

    places = 0.5 * sites + random.uniform(-2, 2, sites.shape)
    positions = np.ascontiguousarray(np.moveaxis(places, 0, -1) % 6, "f4")
    impulse, momenta = random.random((7, 7, 7, 4), "f4"), np.ones_like(positions)
    kernel("tiles").kick(impulse, -3, positions, momenta, 6, 0, 12)
    kernel("tiles").unwrap(positions, 6, 0, 12)
    for axis in range(3):
        expected = map_coordinates(impulse[..., axis], (places + 3) / 2, order=1)
        np.testing.assert_allclose(momenta[..., axis], 1 + expected, atol=1e-5)
        np.testing.assert_allclose(positions[..., axis], places[axis], atol=1e-5)


def test_padding_grows_with_the_flow():
    assert tile_particles(paper_box(1536, tiles=4), COSMOLOGY) == 432**3
    assert tile_layout(paper_box(1536, tiles=4, redshift=2), COSMOLOGY).padding > 2 * 24


@pytest.mark.parametrize(
    ("box", "message"),
    [
        (paper_box(192, tiles=5), "multiple of 4 × tiles.\nUse tiles = 1, 2, 3, 4, 6"),
        (paper_box(64, tiles=2), "padding that z = 8 needs"),
        (paper_box(96, tiles=2).model_copy(update={"sources": "hybrid"}), 'Use sources = "halos"'),
    ],
)
def test_impossible_tiles_are_refused(box, message):
    with pytest.raises(InputError, match=message):
        tile_layout(box, COSMOLOGY)
