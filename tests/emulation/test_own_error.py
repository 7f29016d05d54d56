import numpy as np
import pytest

from eorhpc import train_emulator
from eorhpc.emulation.scatter import Scatter

pytestmark = pytest.mark.xdist_group("emulators")


def pulls(emulator, models, true):
    """Misses over the emulator's own σ, in the models that are not fully ionized."""
    lit = models.neutral[:, 0] > 0
    parameters = models.parameters[lit]
    variance = [np.diag(emulator.error_covariance(model)) for model in parameters]
    return np.abs(emulator.predict(parameters) - true[lit]) / np.sqrt(variance)


def test_the_stored_error_is_that_of_the_held_out_models(bispectrum_emulator, held_out):
    lit = held_out.neutral[:, 0] > 0
    error = np.abs(bispectrum_emulator.predict(held_out.parameters[lit]) / held_out.delta3[lit] - 1)
    stored = bispectrum_emulator.error
    np.testing.assert_allclose(stored.median, np.median(error, axis=0), rtol=1e-5)
    np.testing.assert_allclose(stored.percentile_95, np.percentile(error, 95, axis=0), rtol=1e-5)
    assert (stored.n_models, stored.cross_validated) == (200, False)


def test_cross_validation_errs_on_the_safe_side_of_the_true_error(power_emulator, unseen):
    lit = unseen.neutral[:, 0] > 0
    error = np.abs(power_emulator.predict(unseen.parameters[lit]) / unseen.delta2[lit] - 1)
    assert power_emulator.error.cross_validated
    assert 1 < np.median(power_emulator.error.median / np.median(error, axis=0)) < 3
    assert np.mean(pulls(power_emulator, unseen, unseen.delta2) < 1.96) > 0.95


def test_cross_validation_is_not_fooled_by_memorised_noise(training):
    noise = np.random.default_rng(0).normal(10, 1, (40, 3))
    emulator = train_emulator(training.parameters[:40], noise)
    irreducible = np.median(np.abs(10 / noise - 1))
    assert emulator.error.median.mean() > 0.9 * irreducible


@pytest.mark.parametrize(("factor", "calibrated"), [(1, True), (0.5, False), (2, False)])
def test_the_90_percent_interval_holds_90_percent_of_unseen_misses(
    bispectrum_emulator, unseen, factor, calibrated
):
    covered = np.mean(pulls(bispectrum_emulator, unseen, unseen.delta3) < 1.645 * factor)
    assert (0.85 < covered < 0.95) == calibrated


def test_the_error_is_largest_near_the_end_of_reionization(power_emulator, unseen):
    def typical_sigma(low, high):
        models = unseen.parameters[(low < unseen.neutral[:, 0]) & (unseen.neutral[:, 0] < high)]
        return np.median([np.trace(power_emulator.error_covariance(one)) for one in models]) ** 0.5

    assert typical_sigma(0, 0.1) > 5 * typical_sigma(0.7, 0.9)


def test_the_covariance_is_symmetric_and_never_negative(bispectrum_emulator, unseen):
    for model in unseen.parameters[:20]:
        covariance = bispectrum_emulator.error_covariance(model)
        np.testing.assert_array_equal(covariance, covariance.T)
        eigenvalues = np.linalg.eigvalsh(covariance)
        assert eigenvalues[0] >= -1e-12 * eigenvalues[-1]


def test_a_known_covariance_that_changes_with_place_is_recovered():
    random = np.random.default_rng(0)
    points = random.uniform(-1, 1, (4000, 1))
    mixing = {-1: np.array([[1, 1], [0, 0.5]]), 1: np.array([[10, -10], [0, 5]])}
    misses = np.array([random.normal(size=2) @ mixing[np.sign(x)] for x in points[:, 0]])
    scatter = Scatter.of(points, np.hstack([points, points]), misses)
    for side, root in mixing.items():
        places = side * np.linspace(0.2, 1, 200)[:, None]
        roots = [scatter.covariance_root(place, np.tile(place, 2)) for place in places]
        estimate = np.mean([each.T @ each for each in roots], axis=0)
        np.testing.assert_allclose(estimate, root.T @ root, rtol=0.15)
