from dataclasses import replace

import numpy as np
import pytest

from eorhpc import InputError, audit_pipeline, delay_spectrum, upper_limits
from eorhpc.parallel.world import World
from eorhpc.visibilities.analysis import prepare_bands
from eorhpc.visibilities.arrays import complex_noise
from eorhpc.visibilities.injection import inject
from eorhpc.visibilities.job import Job
from eorhpc.visibilities.limits import measure
from eorhpc.visibilities.settings import PspecSettings
from eorhpc.visibilities.simulated import SimulatedPaper
from eorhpc.visibilities.transfer import Curve, Transfer

SMALL = SimulatedPaper(
    baselines=5, times=60, cadence=500, channels=9, datasets=1, foreground=0, flagged=0
)


def band_of(simulation, **options):
    settings = PspecSettings(
        levels=12, bootstraps=20, taper="none", seed=simulation.seed, **options
    )
    return prepare_bands(simulation.observe(), settings, World())[0]


def trials(weighting, truth, count):
    """Our limit, the paper's and the uncorrected one in σ, for every bin of `count` datasets."""
    quiet = band_of(SMALL)
    sigma = quiet.bins.error(noise for noise, _ in quiet.thermal).mean()
    rows = []
    for seed in range(count):
        band = band_of(replace(SMALL, signal_power=truth * sigma, seed=seed))
        spectrum = measure(band, weighting, Job(World()))
        paper = spectrum.paper_limit if truth == 100 else spectrum.error * np.nan  # it is slow
        rows.append([spectrum.upper_limit, paper, spectrum.power + 2 * spectrum.error])
    return np.hstack(rows) / sigma


@pytest.mark.parametrize("truth", [0.3, 3, 10, 100])
@pytest.mark.parametrize(
    ("weighting", "count"), [("uniform", 50), ("empirical", 20), ("cross-validated", 10)]
)
def test_the_limit_covers_the_truth_where_simpler_limits_do_not(weighting, count, truth):
    ours, paper, uncorrected = trials(weighting, truth, count)
    assert np.mean(ours > truth) >= 0.93
    assert np.median(ours) < 6 * (truth + 1)
    if truth == 100:
        assert np.mean(paper > truth) < 0.7
        assert np.mean(uncorrected > truth) < (0.1 if weighting == "empirical" else 0.9)


@pytest.mark.parametrize("power", [1e9, 1e10, 1e11])
def test_injections_under_fixed_weights_scatter_as_the_true_sky_would(power):
    bands = [band_of(replace(SMALL, signal_power=power, seed=seed)) for seed in range(100)]
    measured = [band.bins.average(f.power for f in band.fit("uniform")) for band in bands]
    predicted = []
    for band in bands[:10]:
        spectrum = measure(band, "uniform", Job(World()))
        for index, error in enumerate(spectrum.error):
            curve = spectrum.transfer.curve(index, error)
            predicted.append(np.interp(power, curve.true_power, curve.scatter))
    assert np.mean(predicted) == pytest.approx(np.std(measured, axis=0).mean(), rel=0.15)


def test_the_median_limit_on_pure_noise_is_under_four_sigma():
    assert 1.6 < np.median(trials("uniform", 0, 40)[0]) < 4


@pytest.mark.parametrize("weighting", ["uniform", "empirical", "cross-validated", "other-lsts"])
def test_the_three_terms_sum_to_the_power_of_data_plus_signal(weighting):
    band = band_of(replace(SMALL, foreground=5, datasets=2, flagged=0.02))
    chain, fitted = band.chains[0], band.fit(weighting)[0]
    signal = chain.prepare(chain.sky.draw(np.random.default_rng(0)))
    levels = np.array([1e7, 1e10, 1e13])
    for level, total in zip(levels, inject(fitted, signal, levels).sum(axis=0), strict=True):
        direct = fitted.estimator.fit(
            chain.streams.holding(chain.streams.data + level**0.5 * signal)
        )
        np.testing.assert_allclose(total, direct.power, atol=1e-6 * np.abs(direct.power).max())


def test_the_cross_term_is_what_cancels_the_signal_under_empirical_weighting():
    spectrum = measure(band_of(SMALL, fringe_filter="beam"), "empirical", Job(World()))
    _, signal, cross = spectrum.terms.mean(axis=(0, 3))
    level = np.argmin(cross / spectrum.transfer.power_in.mean(axis=1))
    assert cross[level] < -0.5 * signal[level]
    assert spectrum.recovered.max() < 0.5


def test_the_posterior_of_a_lossless_gaussian_measurement_is_that_gaussian():
    grid = np.geomspace(1e-3, 100, 4000)
    curve = Curve(grid, np.tile(grid, (20, 1)), noise=1.0)
    assert curve.credible_limit(10) == pytest.approx(11.645, rel=0.005)
    assert curve.credible_limit(0) == pytest.approx(1.960, rel=0.005)


def test_the_jeffreys_prior_of_a_scale_is_its_reciprocal():
    grid = np.geomspace(1, 100, 500)
    prior = Curve(grid, np.outer(np.linspace(0.5, 1.5, 20), grid), noise=1e-9).jeffreys_prior()
    np.testing.assert_allclose(prior * grid, prior[0])


def test_a_pipeline_that_saturates_sets_no_limit():
    injected = np.geomspace(0.01, 1e6, 30)[:, None]
    returned = np.tile(np.minimum(injected, 5), (20, 1, 1))
    transfer = Transfer(np.array([4.5]), injected, 4.5 + returned)
    assert transfer.upper_limit(1.0)[0] == np.inf


def test_an_audit_finds_the_loss_of_a_users_pipeline():
    data = complex_noise(np.random.default_rng(0), (100, 20))
    lossy = audit_pipeline(lambda x: delay_spectrum(x, x, "empirical").power, data, [1e4, 1e5])
    plain = audit_pipeline(lambda x: delay_spectrum(x, x).power, data)
    assert lossy.recovered[-1].mean() == pytest.approx(81 * 82 / (100 * 101), rel=0.02)
    assert plain.recovered[-1].mean() == pytest.approx(1, rel=0.01)
    assert 1 < np.median(plain.upper_limit(0.1)) < 2
    with pytest.raises(InputError, match="20 finite band powers"):
        audit_pipeline(lambda x: x.mean(), data)


@pytest.mark.parametrize("value", [np.nan, 1e30])
def test_flagged_values_do_not_reach_an_audit(value):
    rng = np.random.default_rng(0)
    data, flags = complex_noise(rng, (40, 8)), rng.random((40, 8)) < 0.03
    spoiled = np.where(flags, value, data)

    def limit(values, **options):
        audit = audit_pipeline(lambda x: delay_spectrum(x, x, **options).power, values)
        return audit.upper_limit(0.1)

    clean = limit(data, flags=flags)
    np.testing.assert_allclose(limit(spoiled, flags=flags), clean, rtol=0.03)
    np.testing.assert_allclose(limit(np.ma.array(spoiled, mask=flags)), clean, rtol=0.03)


def bare(x):
    return delay_spectrum(x, x).power


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda x: audit_pipeline(bare, x).upper_limit(np.nan), "error must be"),
        (lambda x: audit_pipeline(bare, x).upper_limit(np.ones(3)), "each of the 8 bins"),
        (lambda x: audit_pipeline(lambda y: delay_spectrum(y, y), x), "pipeline's result"),
        (lambda x: audit_pipeline(bare, x, signal=lambda rng: x.T), "signal must return"),
        (lambda x: audit_pipeline(bare, 0 * x), "Give levels"),
        (lambda x: delay_spectrum(x, x, taper=np.hanning(8)), "taper by name"),
        (lambda x: delay_spectrum(x, x, foreground_delay=300), "cycles a channel"),
    ],
)
def test_mistakes_in_python_name_their_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call(complex_noise(np.random.default_rng(0), (40, 8)))


def test_upper_limits_takes_a_band_as_an_array_and_none_for_no_taper():
    settings = PspecSettings.from_table({"band": np.array([150, 155]), "taper": None}, "test")
    assert (settings.band, settings.taper) == ([(150, 155)], "none")


def test_a_users_own_signal_can_be_injected_in_any_units():
    options = {"noise_simulations": 2, "taper": "none"}
    (white,) = upper_limits(SMALL.observe(), **options)
    (own,) = upper_limits(SMALL.observe(), signal=lambda sky, rng: 1e-7 * sky.draw(rng), **options)
    np.testing.assert_allclose(own.spectrum.upper_limit, white.spectrum.upper_limit, rtol=0.03)


def test_h_units_and_wider_bins_describe_the_same_spectrum():
    def spectrum(**options):
        bright = replace(SMALL, channels=24, signal_power=1e11)
        return upper_limits(bright.observe(), noise_simulations=2, **options)[0].spectrum

    plain, with_h, wide = spectrum(), spectrum(little_h=True), spectrum(delays_per_bin=3)
    np.testing.assert_allclose(with_h.k * 0.6704, plain.k)
    np.testing.assert_allclose(with_h.delta2_limit, plain.delta2_limit, rtol=1e-6)
    np.testing.assert_allclose(plain.delta2, plain.k**3 * plain.power / (2 * np.pi**2))
    assert wide.power[1] == pytest.approx(
        plain.power[(plain.k >= wide.k_low[1]) & (plain.k < wide.k_high[1])].mean()
    )
    np.testing.assert_allclose(wide.window.sum(axis=1), 1)
    assert np.abs(plain.window @ plain.window_k / plain.k - 1)[:-2].max() < 0.01
