import json
from math import lcm

import astropy.units as u
import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eorhpc import InputError, cylindrical_power, power_spectrum
from tests.statistics import brute_force
from tests.statistics.fields import gaussian_field, skewed_cube, symmetric_weights


@given(
    shape=st.tuples(*[st.integers(2, 13)] * 3),
    sides=st.tuples(*[st.sampled_from([2, 3, 4])] * 3),
    weighted=st.booleans(),
    los_axis=st.integers(0, 2),
)
def test_any_grid_matches_brute_force(shape, sides, weighted, los_axis):
    cube, edges = skewed_cube(shape), np.array([0, 1, 2, 3, 5, 10, 12, 25, 100])
    weights = symmetric_weights(shape) if weighted else None
    count, k, power = brute_force.power(cube, sides, edges, weights)
    k_edges = edges * 2 * np.pi / lcm(*sides)
    result = power_spectrum(cube, sides, k_edges, weights=weights, los_axis=los_axis)
    np.testing.assert_array_equal(result.n_modes, count)
    np.testing.assert_allclose(result.k, k, rtol=1e-6)
    np.testing.assert_allclose(result.power, power, rtol=2e-5)
    np.testing.assert_allclose(result.delta2, k**3 * power / (2 * np.pi**2), rtol=2e-5)


def test_every_instruction_set_keeps_parsevals_theorem(instruction_set):
    cube = skewed_cube((15, 21, 33))
    result = power_spectrum(cube, 10, [0, np.inf])
    assert 2 * result.n_modes[0] * result.power[0] / 1e3 == pytest.approx(cube.var(), rel=1e-6)


def test_mode_counts_are_the_authors(reference):
    authors = np.load(reference / "authors-models/models.npz")
    result = power_spectrum(np.zeros((384,) * 3, np.float32), 215.04)
    np.testing.assert_allclose(result.k_edges[2:10], authors["k_edges"], rtol=1e-6)
    np.testing.assert_array_equal(result.n_modes[2:9], authors["n_modes"])
    np.testing.assert_allclose(result.k[2:9], authors["k"], rtol=1e-4)


def test_values_are_tools21cms(reference):
    expected = json.loads((reference / "21cmfast/power.json").read_text())
    with h5py.File(reference / "21cmfast/coeval.h5") as file:
        cube = file["BrightnessTemp/OutputFields/brightness_temp"][:]
    result = power_spectrum(cube, 64, expected["k_edges"])
    np.testing.assert_array_equal(result.n_modes, expected["n_modes"])
    np.testing.assert_allclose(result.power, expected["power"], rtol=1e-5)
    np.testing.assert_allclose(result.k, expected["k"], rtol=1e-6)


@pytest.mark.parametrize("size", [8, 15, 32])
def test_a_wave_has_its_closed_form_power_on_any_grid(size):
    wave = 5 * np.cos(2 * np.pi * np.indices((size,) * 3)[1] / size)
    result = power_spectrum(wave, 10, [0.6, 0.7])
    assert result.n_modes[0] == 3
    assert result.power[0] == pytest.approx(25 / 4 * 10**3 / 3, rel=1e-6)


@pytest.mark.parametrize("los_axis", [0, 1, 2])
def test_cylindrical_bins_are_the_spherical_estimator_on_their_own_modes(los_axis):
    cube, box = skewed_cube((12, 15, 16)), (20, 30, 25)
    across, along = [0, 0.5, 1.2, 9], [0, 0.1, 0.9, 9]
    result = cylindrical_power(cube, box, across, along, los_axis=los_axis)
    axes = [
        2 * np.pi * np.fft.fftfreq(n, side / n) for n, side in zip(cube.shape, box, strict=True)
    ]
    k = list(np.meshgrid(*axes, indexing="ij"))
    k_par = np.abs(k.pop(los_axis))
    for i, j in np.ndindex(3, 3):
        inside = (np.digitize(np.hypot(*k), across) == i + 1) & (np.digitize(k_par, along) == j + 1)
        expected = power_spectrum(cube, box, [0, 99], weights=inside)
        assert result.n_modes[i, j] == expected.n_modes[0] > 0
        assert result.power[i, j] == pytest.approx(expected.power[0], rel=1e-5)


def test_weights_may_be_a_function_or_either_fft_layout():
    cube = skewed_cube((10, 10, 10))
    kx, ky, kz = np.meshgrid(*[np.fft.fftfreq(10, 0.1)] * 3, indexing="ij")
    wedge = np.abs(kx) > 0.9 * np.hypot(ky, kz)
    expected = power_spectrum(cube, 2 * np.pi, weights=wedge).power
    for weights in (wedge[:, :, :6], lambda k_perp, k_par: k_par > 0.9 * k_perp):
        result = power_spectrum(cube, 2 * np.pi, weights=weights, los_axis=0)
        np.testing.assert_allclose(result.power, expected, rtol=1e-5)


def test_error_is_the_scatter_of_gaussian_fields_in_steep_wide_bins():
    results = [
        power_spectrum(gaussian_field(24, -4, seed), 2 * np.pi, [1.5, 4, 12]) for seed in range(500)
    ]
    scatter = np.std([result.power for result in results], axis=0)
    np.testing.assert_allclose(np.mean([r.error for r in results], axis=0), scatter, rtol=0.1)
    flat = np.mean([r.power / np.sqrt(r.n_modes) for r in results], axis=0)
    assert np.all(flat < 0.8 * scatter)


def test_layout_type_offset_and_threads_do_not_matter():
    cube = np.round(10 * skewed_cube((16, 16, 16)))
    expected = power_spectrum(cube, 10, threads=1).power
    cube.flags.writeable = False
    for variant in (cube, cube.astype(">f4"), cube.astype(np.uint8)):
        np.testing.assert_array_equal(power_spectrum(variant, 10, threads=3).power, expected)
    np.testing.assert_allclose(power_spectrum(cube + 1e12, 10).power, expected, rtol=1e-5)
    # Fortran order is transformed along other axes, which rounds differently.
    in_c, in_fortran = (power_spectrum(c, (9, 10, 12)) for c in (cube, np.asfortranarray(cube)))
    np.testing.assert_allclose(in_fortran.power, in_c.power, rtol=1e-6)
    in_other_units = power_spectrum(cube / 1e3 * u.K, 1e4 * u.kpc)
    np.testing.assert_allclose(in_other_units.power, expected, rtol=1e-5)


CUBE = np.ones((4, 4, 4))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cube": np.where(np.eye(4), np.nan, CUBE)}, r"16 NaN .* \[0, 0, 0\]"),
        ({"cube": CUBE[0]}, "three axes"),
        ({"cube": CUBE * 1j}, "real numbers"),
        ({"cube": np.ma.masked_equal(CUBE, 1)}, "masked"),
        ({"box_size": -1}, "box_size"),
        ({"box_size": (1, 2)}, "box_size"),
        ({"box_size": 3 * u.K}, "box_size"),
        ({"k_edges": [1]}, "k_edges"),
        ({"weights": -CUBE}, "negative"),
        ({"weights": CUBE.cumsum(0)}, "equal at k and -k"),
        ({"weights": CUBE[:3]}, "shape"),
        ({"weights": lambda k_perp, k_par: [1, 2]}, "shape"),
        ({"los_axis": 2.0}, "los_axis"),
        ({"los_axis": 3}, "los_axis"),
        ({"threads": 0}, "threads"),
    ],
)
def test_bad_input_is_refused_by_name(arguments, message):
    with pytest.raises(InputError, match=message):
        power_spectrum(**{"cube": CUBE, "box_size": 1} | arguments)


def test_a_faint_half_precision_cube_reads_as_its_float32_copy():
    cube = (1e-6 * np.random.default_rng(0).exponential(size=(16,) * 3)).astype(np.float16)
    half, single = (power_spectrum(each, 10).power for each in (cube, cube.astype("f4")))
    assert np.isfinite(single).any()
    np.testing.assert_array_equal(half, single)
