from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import stats

from eorhpc.inference.compression import finite_sample_factor, leading_patterns
from eorhpc.inference.coverage import describe_coverage, truth_ranks
from eorhpc.inference.diagonal import GaussianErrors, PaperErrors, paper_noise_variance
from eorhpc.inference.ensemble import EnsembleErrors
from eorhpc.inference.fisher import fisher_errors, information
from eorhpc.inference.kriging import Kriging
from eorhpc.inference.likelihood import Likelihood, settle
from eorhpc.inference.model import Data
from eorhpc.inference.prior import Normal, Prior, Range
from tests.inference import toy

EVERY_BIN = np.arange(toy.BINS)


def pulls(errors_for, volume=4, trainings=25):
    """(Best fit - truth)/σ over 200 mock surveys of `volume` boxes, on so many training seeds."""
    found = []
    for training in range(trainings):
        errors = errors_for(training)
        for mock in range(200 // trainings):
            random = np.random.default_rng([training, mock])
            truth = toy.PRIOR.from_unit(random.uniform(0.15, 0.85, 2))
            boxes = [toy.realisation(random.integers(2**32))(truth[None])[0] for _ in range(volume)]
            likelihood = errors.likelihood(Data(np.mean(boxes, axis=0), volume), EVERY_BIN, truth)
            slopes = likelihood.slopes(toy.PRIOR, toy.PRIOR.to_unit(truth), 0.01)
            covariance = np.linalg.inv(slopes @ slopes.T)
            shift = covariance @ slopes @ likelihood.residuals(truth[None])[0]
            found.append(shift / np.sqrt(np.diag(covariance)))
    return np.std(found, axis=0)


def test_ensemble_errors_are_the_true_scatter_where_independent_bins_are_not():
    def from_ensemble(seed):
        return EnsembleErrors(toy.emulated(seed), toy.ensemble(20, 1000 + 20 * seed), toy.PRIOR, 4)

    def independent(seed):
        variance = 0.2**2 + (0.1 * toy.SLOPES[1]) ** 2
        return GaussianErrors(toy.emulated(seed), lambda near: [variance, variance], True)

    np.testing.assert_allclose(pulls(from_ensemble), 1, atol=0.2)
    assert pulls(independent)[1] > 2


def test_a_stand_in_lends_its_covariance_but_not_its_mean():
    def from_a_brighter_simulation(stands_in, seed):
        ensemble = toy.ensemble(20, 1000 + 20 * seed)
        brighter = ensemble.signal * 1.15 ** np.where(EVERY_BIN < toy.POWER_BINS, 2, 3)
        ensemble = replace(ensemble, signal=brighter, stands_in=stands_in)
        return EnsembleErrors(toy.emulated(seed), ensemble, toy.PRIOR, 4)

    # The training seed's own scatter is most of the error here, so it takes more of them.
    found = pulls(partial(from_a_brighter_simulation, True), trainings=50)
    np.testing.assert_allclose(found, 1, atol=0.2)
    points = toy.PRIOR.from_unit(np.random.default_rng(0).random((9, 2)))
    lent, taken = (from_a_brighter_simulation(kind, 0) for kind in (True, False))
    np.testing.assert_allclose(lent.cosmic_mean(points, EVERY_BIN), lent.emulated.predict(points))
    surveys = (Data(np.zeros(toy.BINS), 3, is_mean=kind) for kind in (False, True))
    real, forecast = (
        fisher_errors(lent.likelihood(data, EVERY_BIN, points[0]), toy.PRIOR, points[0])["n_ion"]
        for data in surveys
    )
    assert real / forecast == pytest.approx(np.sqrt(1 + 3), rel=0.05)
    assert np.median(taken.cosmic_mean(points, EVERY_BIN) / lent.emulated.predict(points)) > 1.2


def test_bins_that_the_datas_own_covariance_calls_worthless_do_not_spoil_the_compression():
    errors, truth = (
        EnsembleErrors(toy.emulated(1), toy.ensemble(20, 100), toy.PRIOR, 2),
        np.array([2, 0.5]),
    )
    data = Data(np.zeros(toy.BINS), 1, np.diag(np.where(EVERY_BIN < 30, 0.04, 1e4)))
    inflated, dropped = (
        information(errors.likelihood(data, bins, truth), toy.PRIOR, truth)
        for bins in (EVERY_BIN, EVERY_BIN[:30])
    )
    assert inflated == pytest.approx(dropped, abs=0.1)


def test_the_training_realisations_offset_is_mostly_removed():
    emulated, points = (
        toy.emulated(1),
        toy.PRIOR.from_unit(np.random.default_rng(0).random((99, 2))),
    )
    errors = EnsembleErrors(emulated, toy.ensemble(40, 100), toy.PRIOR, 4)
    before = np.std(emulated.predict(points) - toy.cosmic_mean(points))
    assert np.std(errors.cosmic_mean(points, EVERY_BIN) - toy.cosmic_mean(points)) < 0.3 * before


def test_the_offset_adds_no_dependence_on_r_mfp():
    design = Prior(toy.PRIOR.ranges | {"r_mfp": Range(low=20, high=60)})
    plain = toy.ensemble(16, 100)
    radii = np.random.default_rng(0).uniform(20, 60, (len(plain.anchors), 1))
    ensemble = replace(plain, anchors=np.hstack([plain.anchors, radii]))
    errors = EnsembleErrors(toy.emulated(1), ensemble, design, 4)
    short, long = errors.cosmic_mean(np.array([[2, 0.5, 20], [2, 0.5, 60]]), EVERY_BIN)
    np.testing.assert_allclose(short, long, rtol=1e-12)


def test_the_finite_sample_factor_gives_the_scatter_of_fits_with_a_noisy_covariance():
    random, samples, size = np.random.default_rng(0), 30, 10
    precision = np.linalg.inv(
        stats.wishart(samples - 1, np.eye(size) / (samples - 1)).rvs(8000, random)
    )
    fits = (
        np.einsum("ti,ti->t", precision[:, 0], random.normal(size=(8000, size)))
        / precision[:, 0, 0]
    )
    ratio = fits.var() / np.mean(1 / precision[:, 0, 0])
    assert ratio == pytest.approx(finite_sample_factor(samples, size, 1), rel=0.05)
    hartlap = (samples - 1) / (samples - size - 2)
    assert ratio > 1.2 * hartlap


def test_patterns_found_in_a_noisy_mean_are_told_how_much_of_it_is_their_own_noise():
    random = np.random.default_rng(0)
    truth = 0.5 * random.normal(size=(12, 2)) @ random.normal(size=(2, 200))
    raw, corrected = [], []
    for _ in range(100):
        draws = truth + 3 * random.normal(size=(20, 12, 200))
        patterns, bias = leading_patterns(mean := draws.mean(axis=0), draws - mean, 2)
        wanted = truth @ patterns.T
        for excesses, estimate in ((raw, mean), (corrected, mean - bias)):
            excesses.append(np.sum(estimate @ patterns.T * wanted) / np.sum(wanted**2) - 1)
    assert abs(np.mean(corrected)) < 0.01 < 0.1 < np.mean(raw)


def test_kriging_finds_the_lengths_of_its_own_process():
    random = np.random.default_rng(0)
    true = Kriging(random.random((25, 2)), np.array([0.3, 1.5]), 0.9)
    draws = random.multivariate_normal(np.zeros(25), true.among_anchors(), 2000)
    found = Kriging.fit(true.anchors, draws)
    np.testing.assert_allclose(found.lengths, true.lengths, rtol=0.1)
    assert found.unexplained(true.anchors[0]) < 0.2 < 0.9 < found.unexplained(np.array([3.0, 0]))


def line(sigma):
    """y = a + b x at three points, whose covariance is that of least squares."""
    design = np.array([[1, -1], [1, 0], [1, 3.0]])
    covariance = sigma**2 * np.array([[1, 0.5, 0], [0.5, 1, 0], [0, 0, 4]])
    expected = np.linalg.inv(design.T @ np.linalg.inv(covariance) @ design)
    return design, covariance, expected


LINE_PRIOR = Prior({"a": Range(low=-1, high=1), "b": Range(low=-1, high=1)})


def test_fisher_errors_and_information_are_those_of_least_squares():
    design, covariance, expected = line(0.01)
    likelihood = Likelihood.of(lambda p: p @ design.T, np.zeros(3), covariance)
    errors = fisher_errors(likelihood, LINE_PRIOR, np.zeros(2))
    np.testing.assert_allclose(list(errors.values()), np.sqrt(np.diag(expected)), rtol=1e-3)
    bits = np.log2((4 / 12) / np.sqrt(np.linalg.det(expected)))
    assert information(likelihood, LINE_PRIOR, np.zeros(2)) == pytest.approx(bits, rel=1e-3)


def test_the_coverage_test_passes_right_errors_and_fails_halved_and_doubled_ones():
    (design, covariance, _), ranks = line(0.1), []
    for mock in range(200):
        random = np.random.default_rng(mock)
        truth = random.uniform(-1, 1, 2)
        observed = random.multivariate_normal(design @ truth, covariance)
        likelihood = Likelihood.of(lambda p: p @ design.T, observed, covariance)
        ranks.append(truth_ranks(likelihood, LINE_PRIOR, truth, random))
    verdicts = {k: v["passes"] for k, v in describe_coverage(np.array(ranks), ["a", "b"]).items()}
    assert verdicts == {"as_stated": True, "halved": False, "doubled": False}


def test_settling_finds_the_best_fit_and_keeps_a_fixed_parameter():
    emulated, truth = toy.emulated(1), np.array([2.0, 0.3])
    errors = PaperErrors(emulated, np.full(toy.BINS, 1e6), np.zeros(toy.BINS))
    data = Data(emulated.predict(truth[None])[0], 1)
    near = partial(errors.likelihood, data, EVERY_BIN)
    np.testing.assert_allclose(settle(near, toy.PRIOR)[1], truth, rtol=1e-3)
    assert settle(near, Prior(toy.PRIOR.ranges, fixed={"n_ion": 0.5}))[1][1] == 0.5


def test_the_papers_noise_is_its_equations():
    edges = tuple(map(np.array, ([0.9, 1.1], [0.95, 1.05], [0.45, 0.55])))
    power, shapes = paper_noise_variance(lambda k: 3 * k, 1e6, edges[0], edges)
    cell = (2 * np.pi) ** 3 / 1e6
    assert power == pytest.approx(2 * cell / (4 * np.pi * 0.2) * 9)
    assert shapes == pytest.approx(cell / (8 * np.pi**2 * 0.2 * 0.1 * 0.1) * 27)


def test_a_gaussian_prior_is_a_truncated_normal():
    prior = Prior(LINE_PRIOR.ranges, {"a": Normal(mean=0.8, sigma=0.3)}, {"b": 0.25})
    points = np.linspace(0, 1, 11)[:, None]
    values = prior.from_unit(points)
    np.testing.assert_allclose(values[:, 0], stats.truncnorm(-6, 2 / 3, 0.8, 0.3).ppf(points[:, 0]))
    assert np.all(values[:, 1] == 0.25)
    np.testing.assert_allclose(prior.to_unit(values), points, atol=1e-9)
