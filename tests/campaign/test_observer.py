import numpy as np
import pytest

import eorhpc
from eorhpc.campaign.config_file import load_config
from eorhpc.campaign.observer import Observer
from eorhpc.statistics.modes import transform
from eorhpc.statistics.power import cylindrical_power_of
from tests.campaign.configs import write_config
from tests.statistics.fields import gaussian_field, skewed_cube

TELESCOPE = """models = 24
[statistics]
k_edges = [0.3, 0.6, 1.2]
k1_edges = [0.6, 1.2]
n_edges = [0.5, 0.8, 1]
cos_edges = [0.5, 0.8, 1]
[observations.ska]
max_station_radius_m = 1000
wedge = 10
"""
FINER = ("cells = 16", "cells = 32")


@pytest.fixture(scope="module")
def observer(tmp_path_factory):
    config = write_config(tmp_path_factory.mktemp("config"), ("models = 24", TELESCOPE))
    return Observer(load_config(config), "ska")


def test_it_measures_what_the_public_estimators_do_with_its_weights(observer):
    cube, weights = skewed_cube((16, 16, 16)), observer.weights
    delta2, delta3 = observer.split(observer.measure(transform(cube, 40)))
    power = eorhpc.power_spectrum(cube, 40, observer.power.k_edges, weights=weights**2)
    shapes = eorhpc.bispectrum(cube, 40, *observer.edges, weights=weights)
    np.testing.assert_allclose(delta2, power.delta2, rtol=1e-5)
    np.testing.assert_allclose(delta3, shapes.delta3, rtol=1e-4)
    assert 0 < weights[1, 0, 3] < 1


def test_observing_only_the_first_bins_changes_nothing_in_them(tmp_path):
    more = TELESCOPE.replace("0.6, 1.2]", "0.6, 1.2, 2]")
    fewer = more.replace("[statistics]", "[statistics]\nobserved_k = 1\nobserved_k1 = 1")
    every, first = (
        Observer(load_config(write_config(tmp_path, ("models = 24", text), FINER)), "ska")
        for text in (more, fewer)
    )
    modes, kept = transform(skewed_cube((32,) * 3), 40), first.counts > 0
    power = cylindrical_power_of(modes).power
    assert first.grid.shape == (16,) * 3
    assert [
        np.flatnonzero(part.reshape(len(part), -1).any(1)).tolist() for part in first.split(kept)
    ] == [[0, 1], [0]]
    for each in (lambda o: o.measure(modes), lambda o: o.variance(o.mode_power(power), 1)):
        np.testing.assert_allclose(each(first), np.where(kept, each(every), np.nan), rtol=1e-4)


def test_foregrounds_inside_the_wedge_change_nothing(observer):
    cube, (x, _, z) = skewed_cube((16, 16, 16)), np.indices((16,) * 3) * np.pi / 8
    clean, inside, outside = (
        observer.measure(transform(cube + wave, 40))
        for wave in (0, 30 * np.cos(5 * x + z), 30 * np.cos(x + 5 * z))
    )
    np.testing.assert_allclose(inside, clean, rtol=1e-3)
    assert not np.allclose(outside, clean, rtol=0.5, equal_nan=True)


def test_its_variance_is_the_scatter_of_noisy_gaussian_fields_and_noise_leaves_no_bias(observer):
    k = np.hypot(*observer.grid.mode_wavenumbers()) * 2.5 / (2 * np.pi) + 1e-9  # cycles a cell
    signal = (2.5**3 * k**-2.5).astype(np.float32)
    clean, noisy = np.stack(
        [
            (observer.measure(modes), observer.measure_with_noise(modes, seed, 1))
            for seed in range(600)
            for modes in [transform(gaussian_field(16, -2.5, seed), 40, threads=1)]
        ],
        axis=1,
    )[:, :, observer.counts > 0]
    without, total = (np.sqrt(observer.variance(signal, s))[observer.counts > 0] for s in (0, 1))
    np.testing.assert_allclose(clean.std(axis=0), without, rtol=0.15)
    np.testing.assert_allclose(noisy.std(axis=0), total, rtol=0.15)
    assert np.all(np.abs(np.mean(noisy - clean, axis=0)) < 4 * total / np.sqrt(600))
    # Adding the two in quadrature, as the paper does, drops the cross terms.
    thermal = np.sqrt(observer.variance(0 * signal, 1))[observer.counts > 0]
    assert np.any(noisy.std(axis=0) > 1.25 * np.hypot(without, thermal))
