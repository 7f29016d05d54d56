"""A small campaign with a telescope, through every command that fits it."""

import json
import re
import shutil
from dataclasses import replace

import h5py
import numpy as np
import pytest

import eorhpc
from eorhpc.campaign.config_file import load_config
from eorhpc.campaign.folder import CampaignFolder
from eorhpc.campaign.forecast import Forecast
from eorhpc.campaign.measured import Measured
from eorhpc.campaign.observer import Bands, Observer
from eorhpc.campaign.trained import Trained
from eorhpc.inference.fisher import fisher_errors
from eorhpc.parallel.world import World
from eorhpc.statistics.modes import transform
from tests.campaign.configs import datasets, summary_of
from tests.statistics.fields import skewed_cube

pytestmark = pytest.mark.xdist_group("forecasts")

CONFIG = """
[simulation]
box_size = 80.0
redshift = 8.0
particles = 32
cells = 24
steps = 1

[parameters]
m_min = [5e9, 4e10]
n_ion = [20, 160]
r_mfp = [20, 50]

[design]
models = 100
test_fraction = 0.15

[statistics]
k_edges = [0.15, 0.3, 0.5, 0.9]
k1_edges = [0.3, 0.6]
n_edges = [0.5, 0.75, 0.9, 1]
cos_edges = [0.5, 0.7, 0.9, 1]

[observations.core]
stations = "stations.csv"
station_diameter_m = 35
latitude_deg = -27
field_of_view_deg2 = 0.5
hours = 1000

[ensemble]
anchors = 12

[inference]
components = 3
effective_samples = 200
"""
TRUTH = "truth = { m_min = 1.2e10, n_ion = 80, r_mfp = 35 }\n"


def width(folder, analysis="joint", parameter="neutral_fraction"):
    return summary_of(folder)["analyses"][analysis]["parameters"][parameter]["standard_deviation"]


@pytest.fixture(scope="module")
def original(tmp_path_factory, launch):
    folder = tmp_path_factory.mktemp("forecast")
    rows = [f"{40 * x},{40 * y},0" for x, y in np.ndindex(12, 12)]
    (folder / "stations.csv").write_text("\n".join(["east,north,up", *rows]))
    (folder / "run.toml").write_text(CONFIG + TRUTH)
    launch("eorhpc", "run", folder / "run.toml", "--out", folder, ranks=2)
    return folder


@pytest.fixture
def copy(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


@pytest.fixture
def refit(copy, launch):
    """Fits the copy under another config, and returns what was printed."""

    def run(text, code=0):
        (copy / "run.toml").write_text(text)
        result = launch("eorhpc", "infer", copy / "run.toml", "--out", copy, ranks=2, code=code)
        return result.stdout + result.stderr

    return run


def test_the_mock_is_fitted_well_and_shapes_are_ranked(original):
    summary = summary_of(original)
    assert (summary["observation"], summary["error_model"]) == ("core", "ensemble")
    assert summary["warnings"] == []
    joint = summary["analyses"]["joint"]["parameters"]["neutral_fraction"]
    assert abs(joint["median"] - summary["truth"]["neutral_fraction"]) < 3 * width(original)
    bits = [shape["bits"] for shape in summary["shape_ranking"]]
    assert len(bits) > 5
    assert bits == sorted(bits, reverse=True)


def test_fewer_hours_widen_the_errors_with_no_new_models_or_ensemble(original, copy, refit):
    printed = refit(CONFIG.replace("hours = 1000", "hours = 30") + TRUTH)
    assert "Models" not in printed
    assert "for the ensemble" not in printed
    assert width(copy) > 1.5 * width(original)


def test_priors_fixed_parameters_and_cuts_reach_the_fit(copy, refit, launch):
    extra = "fixed = { r_mfp = 35 }\npriors = { m_min = { mean = 1.2e10, sigma = 1e7 } }\n"
    refit(CONFIG + TRUTH + extra + 'k_range = [0.1, 0.5]\nn_range = [0.9, 1]\nerrors = "gaussian"')
    assert "too small" in summary_of(copy)["warnings"][-1]
    analyses = summary_of(copy)["analyses"]
    assert [analysis["bins"] for analysis in analyses.values()] == [2, 3, 3, 5]
    fitted = analyses["joint"]["parameters"]
    assert analyses["power"]["best_fit"]["m_min"] == pytest.approx(1.2e10, abs=5e6)
    assert list(fitted) == ["m_min", "n_ion", "neutral_fraction"]
    assert fitted["m_min"]["standard_deviation"] == pytest.approx(1e7, rel=0.15)
    assert fitted["m_min"]["fisher_error"] == pytest.approx(1e7, rel=0.01)
    launch("eorhpc", "report", copy)


def test_a_mean_mock_is_centred_on_the_truth_with_the_fisher_error(copy, refit):
    refit(CONFIG + TRUTH + 'mock = "mean"\nfixed = { m_min = 1.2e10, r_mfp = 35 }')
    fitted = summary_of(copy)["analyses"]["joint"]["parameters"]["n_ion"]
    assert fitted["median"] == pytest.approx(80, abs=0.3 * fitted["standard_deviation"])
    assert fitted["fisher_error"] == pytest.approx(fitted["standard_deviation"], rel=0.2)


def test_a_truth_with_no_signal_is_refused_and_the_old_results_stay(original, copy, refit):
    assert "fully ionized" in refit(CONFIG + "truth = { m_min = 5e9, n_ion = 160, r_mfp = 50 }", 2)
    assert summary_of(copy) == summary_of(original)


def write_data(folder, model, change=lambda arrays: None):
    stored = datasets(folder / "campaign.h5")
    arrays = {name: stored[name] for name in ("k_edges", "k1_edges", "n_edges", "cos_edges")}
    arrays |= {name: stored[name][model, 0] for name in ("delta2", "delta3")}
    change(arrays)
    with h5py.File(folder / "data.h5", "w") as file:
        file.update(arrays)
        file.attrs.update(box_size=80.0, cells=arrays.get("cells", 24))
    return folder / "data.h5"


def held_out_model(folder):
    stored = datasets(folder / "campaign.h5")
    neutral = np.where(stored["is_test"], stored["neutral_fraction"][:, 0], np.inf)
    model = np.abs(neutral - 0.7).argmin()
    return model, neutral[model]


def test_measured_statistics_are_fitted_and_their_own_covariance_is_used(copy, launch):
    model, neutral = held_out_model(copy)
    launch("eorhpc", "infer", copy, "--data", write_data(copy, model), ranks=2)
    summary = summary_of(copy)
    assert (summary["truth"], summary["observation"]) == (None, "ideal")
    fitted = summary["analyses"]["joint"]["parameters"]["neutral_fraction"]
    assert abs(fitted["median"] - neutral) < 3 * fitted["standard_deviation"]
    assert summary["analyses"]["joint"]["parameters"]["n_ion"]["constrained"]

    def vague_power_alone(arrays):
        del arrays["delta3"]
        arrays["covariance"] = np.diag((10 * arrays["delta2"]) ** 2)

    launch("eorhpc", "infer", copy, "--data", write_data(copy, model, vague_power_alone))
    assert list(summary_of(copy)["analyses"]) == ["power"]
    vague = summary_of(copy)["analyses"]["power"]
    assert [vague["parameters"][name]["text"] for name in ("m_min", "n_ion")] == [
        "unconstrained"
    ] * 2
    launch("eorhpc", "report", copy)
    assert "data.h5" in (copy / "report.html").read_text()


def test_data_that_no_model_fits_are_flagged(copy, launch):
    def absurd(arrays):
        del arrays["delta3"]
        arrays.update(delta2=arrays["delta2"] * [30, 1, 30], cells=12)

    result = launch("eorhpc", "infer", copy, "--data", write_data(copy, 0, absurd))
    assert "(!) Power spectrum: the best model does not fit" in result.stdout
    assert "cells are 6.7 Mpc and the models' 3.3" in result.stdout


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda a: a.update(k_edges=a["k_edges"] / 0.67), "no factor of h"),
        (lambda a: a.pop("n_edges"), "has no n_edges"),
        (lambda a: a.update(delta2=a["delta2"][:2]), "delta2 has shape (2,)"),
        (lambda a: a.update(covariance=np.eye(3)), "needs a row and a column"),
        (lambda a: a.update(covariance=np.ones((12, 12))), "positive definite"),
    ],
)
def test_faulty_data_are_refused(copy, change, message):
    config = CampaignFolder(copy).config()
    with pytest.raises(eorhpc.InputError, match=re.escape(message)):
        Measured.read(write_data(copy, 0, change), config).as_data(Bands(config, "ideal"))


def test_the_old_results_stay_when_data_are_refused(original, copy, launch):
    data = write_data(copy, 0, lambda arrays: arrays.pop("n_edges"))
    assert "has no n_edges" in launch("eorhpc", "infer", copy, "--data", data, code=2).stderr
    assert summary_of(copy) == summary_of(original)


def errors_at_the_truth(path, is_mean):
    folder, world = CampaignFolder(path), World()
    config = folder.config()
    forecast = Forecast(world, config, folder, Trained(world, config, folder))
    data = replace(forecast.mean_survey(config.truth), is_mean=is_mean)
    likelihood = forecast.errors.likelihood(data, forecast.analyses(data)["joint"], config.truth)
    found = fisher_errors(likelihood, config.prior, config.truth)
    return np.array([found["m_min"], found["n_ion"]])


def test_a_cheaper_stand_in_gives_about_the_errors_of_the_campaigns_own_ensemble(original, copy):
    stand_in = "anchors = 12\nstand_in = { particles = 24, cells = 24, steps = 1 }"
    (copy / "run.toml").write_text(CONFIG.replace("anchors = 12", stand_in) + TRUTH)
    CampaignFolder(copy).adopt(load_config(copy / "run.toml"))
    own = errors_at_the_truth(original, is_mean=True)
    forecast, of_data = (errors_at_the_truth(copy, is_mean) for is_mean in (True, False))
    # Its own hold what is left of the emulators' offset: more than nothing, and less than a box.
    np.testing.assert_array_less([0.6 * own, forecast, own], [forecast, own, of_data])


def test_a_user_can_measure_a_cube_as_the_observation_does(original):
    config = CampaignFolder(original).config()
    cube, weights = skewed_cube((24,) * 3), eorhpc.observation_weights(original, "core")
    observer = Observer(config, "core")
    delta2, delta3 = observer.split(observer.measure(transform(cube, 80)))
    power = eorhpc.power_spectrum(
        cube, 80, config.statistics.k_edges, weights=lambda *k: weights(*k) ** 2
    )
    np.testing.assert_allclose(power.delta2, delta2, rtol=1e-4)
    shapes = eorhpc.bispectrum(cube, 80, *observer.edges, weights=weights)
    np.testing.assert_allclose(shapes.delta3, delta3, rtol=1e-3)


def test_a_moved_station_is_noticed(copy, launch):
    with (copy / "stations.csv").open("a") as table:
        table.write("\n900,900,0")
    result = launch("eorhpc", "simulate", copy / "run.toml", "--out", copy, code=2)
    assert "observations.core.stations_id was" in result.stderr


def test_the_default_errors_cover_the_truth_and_the_papers_do_not(copy, launch):
    def coverage(errors):
        options = "--mocks", 60, "--errors", errors, "--analysis", "all_shapes,joint"
        launch("eorhpc", "validate", copy, *options, ranks=2)
        result = json.loads((copy / f"validation/prior-{errors}.json").read_text())
        ranks = np.array([result["ranks"][name] for name in ("all_shapes", "joint")])[..., :2]
        return np.mean(np.abs(ranks - 0.5) < 0.3413, axis=(0, 1, 3))

    # 60 mocks scatter by about 0.05; the benchmark has the sharp test.
    doubled, as_stated, halved = coverage(errors="ensemble")
    assert halved < 0.56 < as_stated < 0.82
    assert doubled > as_stated
    assert coverage(errors="paper")[1] < 0.56
    assert (copy / "validation/prior-ensemble.png").stat().st_size > 10_000


def test_extending_keeps_every_model_and_adds_new_ones_where_the_gas_is_most_ionized(
    original, copy, launch
):
    launch("eorhpc", "extend", copy, "--models", 30, ranks=2)
    before, after = (datasets(folder / "campaign.h5") for folder in (original, copy))
    for name in ("parameters", "is_test", "delta2", "observations/core/delta3"):
        np.testing.assert_array_equal(after[name][:100], before[name])
    added = after["neutral_fraction"][100:]
    assert len(added) == 30
    assert np.median(added) < np.median(before["neutral_fraction"])
    assert "eorhpc infer" in launch("eorhpc", "report", copy, code=2).stderr


def test_the_papers_tables_are_rebuilt_under_both_error_models(copy, launch):
    folder = CampaignFolder(copy)
    folder.adopt(folder.config().with_inference(max_steps=100))  # no posterior is judged here
    printed = launch("eorhpc", "paper", copy, ranks=2).stdout
    models = json.loads((copy / "paper/tables.json").read_text())["models"]
    assert sorted(models, key=lambda m: models[m]["neutral_fraction"]) == [
        "Set-2",
        "Set-1",
        "Set-3",
    ]
    assert all(list(model["fits"]) == ["paper", "ensemble"] for model in models.values())
    assert "(35.23 +0.80 -0.76)e9" in printed
    assert (copy / "paper/report.html").read_text().count("<img") == 11
