import subprocess
import sys

import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator

from eorhpc import InputError, load_emulator, train_emulator
from eorhpc.emulation.emulator import Emulator
from eorhpc.emulation.hyperparameters import Hyperparameters

pytestmark = pytest.mark.xdist_group("emulators")

FEW = Hyperparameters(members=3)  # the default networks, fewer of them to save time


def relative_error(emulator, parameters, true):
    return np.abs(emulator.predict(parameters) / true - 1)


@pytest.mark.parametrize("split", [0, 1])
def test_the_authors_spectra_are_predicted_to_a_tenth_of_a_percent(reference, split):
    models = np.load(reference / "authors-models" / "models.npz")
    parameters, delta2 = models["z9_parameters"], models["z9_delta2"]
    train, test = np.split(np.random.default_rng(split).permutation(len(delta2)), [535])
    test = test[models["z9_neutral_fraction"][test] > 0.1]
    emulator = train_emulator(parameters[train], delta2[train])
    error = relative_error(emulator, parameters[test], delta2[test])
    assert np.median(error) < 0.001
    assert np.percentile(error, 95) < 0.007


def test_ionized_models_do_not_spoil_the_power_of_the_others(power_emulator, training, unseen):
    assert (training.delta2 == 0).all(axis=1).sum() > 15
    neutral = unseen.neutral[:, 0] > 0.1
    error = relative_error(power_emulator, unseen.parameters[neutral], unseen.delta2[neutral])
    assert np.median(error) < 0.001
    assert np.percentile(error, 95) < 0.007


def test_ionized_models_are_predicted_dark_and_never_negative(power_emulator, unseen):
    predicted = power_emulator.predict(unseen.parameters)
    assert predicted.min() >= 0
    assert predicted[unseen.neutral[:, 0] == 0].mean() < 0.005 * unseen.delta2.mean()


def test_many_signed_outputs_that_span_decades_are_predicted(bispectrum_emulator, unseen):
    miss = np.abs(bispectrum_emulator.predict(unseen.parameters) - unseen.delta3)
    miss = (miss / unseen.delta3.std(axis=0))[unseen.neutral[:, 0] > 0.1]
    assert np.median(miss) < 0.002
    assert np.percentile(miss, 95) < 0.02


def test_forty_models_give_a_better_neutral_fraction_than_a_spline(training, unseen):
    parameters, neutral = training.parameters[:40], training.neutral[:40]
    ours = train_emulator(parameters, neutral).predict(unseen.parameters)
    spline = RBFInterpolator(np.log(parameters), neutral)(np.log(unseen.parameters)).clip(0, 1)
    assert np.abs(ours - unseen.neutral).mean() < np.abs(spline - unseen.neutral).mean()


def test_a_power_law_is_as_accurate_in_its_faintest_decades(training, unseen):
    def law(parameters):
        return (parameters[:, :1] / 1e9) ** -3 * parameters[:, 1:2] ** 2

    emulator = train_emulator(training.parameters, law(training.parameters), hyperparameters=FEW)
    true = law(unseen.parameters)
    faint = true[:, 0] < 1e-5 * true.max()
    assert np.median(relative_error(emulator, unseen.parameters[faint], true[faint])) < 0.001


def test_a_smooth_function_of_signed_and_fixed_parameters_is_learned():
    points = np.random.default_rng(0).uniform([-1, 0, 7], [1, 1, 7], (500, 3))
    values = np.column_stack([np.sin(3 * points[:, 0]) * points[:, 1], np.cos(6 * points[:, 1])])
    emulator = train_emulator(points[:300], values[:300])
    assert np.percentile(np.abs(emulator.predict(points[300:]) - values[300:]), 95) < 0.002


def test_noise_is_averaged_down_and_stated_errors_favour_the_precise_models(training, unseen):
    def signal(parameters):
        return np.sin(parameters[:, 1:2] / 40) + np.log10(parameters[:, :1] / 1e10)

    random = np.random.default_rng(0)
    errors = random.choice([0.01, 0.3], (300, 1), p=[0.6, 0.4])
    noisy = signal(training.parameters) + errors * random.normal(size=errors.shape)

    def rms_miss(**keywords):
        emulator = train_emulator(training.parameters, noisy, hyperparameters=FEW, **keywords)
        return np.std(emulator.predict(unseen.parameters) - signal(unseen.parameters))

    weighted, plain = rms_miss(errors=errors), rms_miss()
    assert plain < 0.5 * np.sqrt(np.mean(errors**2))
    assert weighted < 0.5 * plain


def test_constant_columns_are_exact_and_empty_ones_stay_empty(training, quick):
    targets = np.column_stack([np.tile([np.nan, 0, -2.5], (300, 1)), training.neutral])
    emulator = train_emulator(
        training.parameters, targets, errors=np.abs(targets), hyperparameters=quick
    )
    predicted = emulator.predict(training.parameters)
    np.testing.assert_array_equal(predicted[:, :3], targets[:, :3])
    assert np.median(np.abs(predicted[:, 3] - targets[:, 3])) < 0.02
    np.testing.assert_array_equal(emulator.error.median[:3], [np.nan, np.nan, 0])
    covariance = emulator.error_covariance(training.parameters[0])
    assert np.flatnonzero(covariance).tolist() == [15]


@pytest.mark.parametrize("value", [0, 3])
def test_a_table_in_which_nothing_varies_is_reproduced(training, quick, value):
    table = training.parameters, np.full((300, 2), value)
    emulator = train_emulator(*table, hyperparameters=quick, held_out=table)
    np.testing.assert_allclose(emulator.predict(table[0]), value, atol=1e-12)
    np.testing.assert_allclose(emulator.error_covariance(table[0][0]), 0, atol=1e-20)


def test_held_out_models_do_not_shape_the_predictions(training, held_out, quick):
    table = training.parameters, training.delta2
    test = held_out.parameters, held_out.delta2
    plain = train_emulator(*table, hyperparameters=quick)
    tested = train_emulator(*table, hyperparameters=quick, held_out=test)
    np.testing.assert_array_equal(plain.predict(test[0]), tested.predict(test[0]))


def test_inputs_are_neither_modified_nor_kept(training, quick):
    given = [training.parameters.copy(), training.delta2.copy(), 0.1 * training.delta2]
    domain = np.array([[1e9, 1e11], [10, 200], [5, 60]])
    for array in (*given, domain):
        array.flags.writeable = False
    emulator = train_emulator(*given[:2], errors=given[2], domain=domain, hyperparameters=quick)
    for kept in emulator.to_arrays().values():
        assert not any(np.shares_memory(kept, array) for array in (*given, domain))


def test_a_seed_gives_the_same_emulator_in_a_silent_process_with_more_threads(
    training, quick, launch, tmp_path
):
    np.savez(tmp_path / "table.npz", parameters=training.parameters, targets=training.delta3)
    script = f"""
import numpy, eorhpc
from eorhpc.emulation.hyperparameters import Hyperparameters
table = numpy.load("table.npz")
eorhpc.train_emulator(**table, seed=5, hyperparameters={quick!r}).save("emulator.npz")
"""
    threads = dict.fromkeys(
        ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS"], "3"
    )
    noise = {"TF_CPP_MIN_LOG_LEVEL": "0", "TF_ENABLE_ONEDNN_OPTS": "1"}
    result = launch("python", "-c", script, env=threads | noise, cwd=tmp_path)
    assert result.stdout + result.stderr == ""

    there = load_emulator(tmp_path / "emulator.npz").predict(training.parameters)
    for seed in (5, 6):
        here = train_emulator(training.parameters, training.delta3, seed, hyperparameters=quick)
        assert np.array_equal(here.predict(training.parameters), there) == (seed == 5)


def test_loading_and_predicting_need_no_tensorflow(power_emulator, tmp_path):
    power_emulator.save(tmp_path / "emulator.npz")
    script = """
import sys, eorhpc, eorhpc.emulation.search
eorhpc.load_emulator(sys.argv[1]).predict([1e10, 50, 20])
sys.exit("tensorflow" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "emulator.npz"], check=True)


GOOD = np.arange(1.0, 25).reshape(12, 2)


def spoiled(value):
    table = GOOD.copy()
    table[3, 1] = value
    return table


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"parameters": spoiled(np.nan)}, r"parameters\[3, 1\] is nan"),
        ({"targets": spoiled(np.nan)}, r"targets\[3, 1\] is nan"),
        ({"targets": spoiled(np.inf)}, r"targets\[3, 1\] is inf"),
        ({"targets": GOOD * np.nan}, "Every target is NaN"),
        ({"targets": GOOD[:11]}, r"shape \(12, columns\).*\(11, 2\)"),
        ({"targets": GOOD[:, 0]}, r"shape \(12, columns\)"),
        ({"targets": GOOD * 1j}, "real numbers"),
        ({"parameters": [[1, 2], [3]]}, "real numbers"),
        ({"parameters": GOOD[:5], "targets": GOOD[:5]}, "at least 8 models, not 5"),
        ({"names": ["a"]}, "1 names for 2 parameters"),
        ({"domain": [[0, 30]]}, r"domain must have shape \(2, 2\)"),
        ({"domain": [[0, 30], [30, 0]]}, "lowest value first"),
        ({"domain": [[0, 30], [0, 23]]}, "parameter 1 = 24 is outside"),
        ({"errors": -GOOD}, "cannot be negative"),
        ({"errors": spoiled(np.nan)}, r"errors\[3, 1\] is nan"),
        ({"held_out": (GOOD, GOOD[:, :1])}, r"held-out targets must have shape \(12, 2\)"),
        ({"held_out": (GOOD, spoiled(np.nan))}, r"held-out targets\[3, 1\]"),
        ({"held_out": (spoiled(99), GOOD)}, "parameter 1 = 99 is outside"),
        ({"held_out": GOOD}, "a pair"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_bad_input_is_refused_by_name(change, message):
    with pytest.raises(InputError, match=message):
        train_emulator(**{"parameters": GOOD, "targets": GOOD} | change)


@pytest.mark.parametrize("setting", [{"members": 1}, {"width": 2.5}, {"weight_decay": 0}])
def test_impossible_hyperparameters_are_refused(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        Hyperparameters(**setting)


@pytest.mark.parametrize("smooth", [True, False])
def test_detail_beyond_the_networks_features_is_corrected_unless_it_is_noise(quick, smooth):
    random = np.random.default_rng(0)
    points = random.uniform(-1, 1, (400, 3)) * [1, 0.1, 0.1]
    waves = np.cos(np.arange(1, 61) * points[:, :1] + random.uniform(0, 6, 60))
    detail = waves if smooth else random.normal(0, waves.std(), waves.shape)
    targets = 10 * points[:, :1] + detail
    emulator = train_emulator(points[:300], targets[:300], hyperparameters=quick)
    assert (len(emulator.ensemble.correction.anchors) > 0) == smooth

    if smooth:
        loaded = Emulator.from_arrays(emulator.to_arrays())
        # No 24 features can hold more than 24 of these 60 independent waves.
        assert np.mean((loaded.predict(points[300:]) - targets[300:]) ** 2) < 0.6 * waves.var()


def test_a_random_walk_along_one_parameter_is_found_and_followed(quick):
    random = np.random.default_rng(0)
    points = random.uniform(-1, 1, (400, 3))
    walks = random.normal(0, 0.01, (2000, 40)).cumsum(axis=0)
    wander = walks[(1000 * (points[:, 1] + 1)).astype(int)]
    targets = 3 * points[:, :1] + points[:, 2:] + wander
    emulator = train_emulator(points[:300], targets[:300], hyperparameters=quick)
    assert emulator.ensemble.correction.roughness.tolist() == [0, 1, 0]
    assert np.std(emulator.predict(points[300:]) - targets[300:]) < 0.25 * wander.std(axis=0).mean()
