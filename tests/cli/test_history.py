"""A small campaign at several redshifts: its files, its lightcone, and real data."""

import shutil

import h5py
import numpy as np
import pytest
from getdist import loadMCSamples

import eorhpc
from eorhpc.campaign.analysis import analyses_of
from eorhpc.campaign.folder import CampaignFolder
from eorhpc.campaign.forecast import Forecast
from eorhpc.campaign.measured import Measured
from eorhpc.campaign.observer import Bands
from eorhpc.campaign.realisations import shared_snapshots
from eorhpc.campaign.simulator import OwnSimulator
from eorhpc.campaign.trained import Trained
from eorhpc.parallel.world import World
from tests.campaign.configs import datasets, summary_of

pytestmark = pytest.mark.xdist_group("history")

CONFIG = """
[simulation]
box_size = 96.0
redshift = [10, 7, 8.75, 8]
particles = 32
cells = 24
steps = 1

[parameters]
T_Spin = { low = 1, high = 100, scale = "log" }
m_min = { low = 5e9, high = 2e10, scale = "log" }
n_ion = { low = 10, high = 60, scale = "log" }
r_mfp = [10, 30]
mass_slope = [-0.3, 0.3]

[design]
models = 80

[statistics]
k_edges = [0.06, 0.13, 0.2, 0.3, 0.45, 0.7]
k1_edges = [0.25, 0.5]
n_edges = [0.5, 0.8, 1]
cos_edges = [0.5, 0.8, 1]

[ensemble]
realisations = 16
anchors = 8

[inference]
components = 2
mock = "mean"
effective_samples = 200
fixed = { r_mfp = 20, mass_slope = 0 }
truth = { m_min = 8e9, n_ion = 30, t_spin = 1.5 }
"""
REDSHIFTS = np.array([7, 8, 8.75, 10])
TRUTH = np.array([8e9, 30, 20, 0, 1.5])


@pytest.fixture(scope="module")
def original(tmp_path_factory, launch):
    folder = tmp_path_factory.mktemp("history")
    (folder / "run.toml").write_text(CONFIG)
    launch("eorhpc", "run", folder / "run.toml", "--out", folder, ranks=2)
    return folder


@pytest.fixture
def copy(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


@pytest.fixture(scope="module")
def simulator(original):
    folder = CampaignFolder(original)
    config = folder.config()
    return OwnSimulator(config, config.box, 1, shared_snapshots(World(), config, folder))


def test_every_redshift_is_stored_emulated_and_fitted_at_once(original):
    stored, summary = datasets(original / "campaign.h5"), summary_of(original)
    np.testing.assert_array_equal(stored["redshifts"], REDSHIFTS)
    assert stored["delta2"].shape == (80, 4, 5)
    assert np.all(np.diff(stored["neutral_fraction"], axis=1) > 0)
    test = stored["is_test"]
    predicted = eorhpc.load_emulator(original).predict(stored["parameters"][test])
    assert np.median(np.abs(predicted.reshape(-1, 4, 5) / stored["delta2"][test] - 1)) < 0.02
    joint = summary["analyses"]["joint"]
    assert joint["bins"] == 4 * (5 + np.count_nonzero(stored["n_triangles"]))
    chain = loadMCSamples(str(original / "chains/joint"), no_cache=True)
    for name in ("t_spin", "n_ion", "neutral_fraction_z8p75", "optical_depth"):
        low, high = joint["parameters"][name]["interval_95"]
        assert low < summary["truth"][name] < high
        assert low < np.median(chain[name]) < high
    assert "Its lightcone" in (original / "report.html").read_text()


def test_more_redshifts_tighten_the_fit_and_share_the_emulators_errors(original):
    folder = CampaignFolder(original)
    sigmas = []
    for z_range in ((7.9, 8.1), None):
        config = folder.config().with_inference(z_range=z_range)
        forecast = Forecast(World(), config, folder, Trained(World(), config, folder))
        likelihood = analyses_of(forecast, forecast.mean_survey(TRUTH))["power"].near(TRUTH)
        sigmas.append(np.sqrt(-2 * likelihood((TRUTH * [1, 1, 1, 1, 1.1])[None])))
    assert sigmas[1] > 1.3 * sigmas[0]
    precision = likelihood.whitening @ likelihood.whitening.T
    assert np.abs(precision[:5, 5:]).max() > 0


def test_the_spin_temperature_scales_the_brightness_and_the_emulator_exactly(original, simulator):
    cold, hot = (np.append(TRUTH[:-1], t_spin) for t_spin in (2, 100))
    factors = (1 - 2.7255 * (1 + REDSHIFTS) / 2) / (1 - 2.7255 * (1 + REDSHIFTS) / 100)
    cubes = [simulator(values, 1, 1)["cubes"] for values in (cold, hot)]
    np.testing.assert_allclose(cubes[0], factors[1] * cubes[1], rtol=1e-5, atol=1e-20)
    assert cubes[0].mean() < -100 < 0 < cubes[1].mean()
    for power in (2, 3):
        emulator = eorhpc.load_emulator(original / f"emulators/delta{power}.npz")
        ratios = np.divide(*emulator.predict([cold, hot])).reshape(4, -1)
        np.testing.assert_allclose(np.nanmean(ratios, axis=1), factors**power)


def test_measured_statistics_may_cover_some_redshifts_in_any_order(original, tmp_path):
    stored, config = datasets(original / "campaign.h5"), CampaignFolder(original).config()
    with h5py.File(path := tmp_path / "data.h5", "w") as file:
        file.update(
            redshifts=[10, 8], k_edges=stored["k_edges"], delta2=stored["delta2"][0, [3, 1]]
        )
        file["covariance"] = np.diag(np.arange(1.0, 11))
    data = Measured.read(path, config).as_data(Bands(config, "ideal"))
    spectra = data.values[:20].reshape(4, 5)
    np.testing.assert_array_equal(spectra[1::2], stored["delta2"][0, 1::2])
    assert np.isnan(spectra[::2]).all()
    assert np.diag(data.covariance)[[15, 5]].tolist() == [1, 6]


def test_real_data_bound_the_spin_temperature_and_the_report_says_what_is_left_out(copy, launch):
    data = '[data]\nlimits = "hera-idr3"\nneutral_fractions = ["mcgreer-2015", "mason-2018"]\n'
    (copy / "run.toml").write_text(CONFIG + data + 'optical_depth = "planck-2018"')
    said = launch("eorhpc", "run", copy / "run.toml", "--out", copy, ranks=2).stdout
    assert "Emulators" not in said
    summary = summary_of(copy)
    limits, history = (summary["analyses"][name]["parameters"] for name in ("limits", "history"))
    assert 2 < limits["t_spin"]["lower_limit_95"] < 15
    assert "lower_limit_95" not in history["t_spin"]
    assert history["neutral_fraction_z7"]["median"] < limits["neutral_fraction_z7"]["median"]
    assert limits["t_spin"]["text"].startswith("> ")
    assert limits["optical_depth"]["text"] == "unconstrained"
    assert summary["analyses"]["all_data"]["degrees_of_freedom"] <= 2  # limits add none
    page = (copy / "report.html").read_text()
    for phrase in (
        "z = 10.37: outside the model",
        "z = 5.9 of McGreer",
        "limit on t_spin moves with its prior",
    ):
        assert phrase in page


def test_from_a_lightcone_through_a_lossy_weighting_only_corrected_limits_keep_the_truth(
    copy, launch, tmp_path
):
    cone, limits = tmp_path / "cone.h5", tmp_path / "limits"
    launch("eorhpc", "lightcone", copy, "--out", cone, "--seed", 7)
    assert eorhpc.read_lightcone(cone).brightness.mean() < -100
    assert datasets(cone)["bands/delta2"].shape[1] == 5
    launch(
        *("eorhpc", "pspec", "--simulate", "--sky", cone, "--nights", 1000, "--inject", cone),
        *("--weighting", "empirical", "--fringe-filter", "beam", "--levels", 12),
        *("--compare", "none", "--noise-simulations", 2, "--out", limits),
    )
    coldest = {}
    for corrected in ("true", "false"):
        (copy / "run.toml").write_text(f"{CONFIG}[data]\nloss_corrected = {corrected}\n")
        said = launch("eorhpc", "infer", copy / "run.toml", "--out", copy, "--data", limits).stdout
        assert ("not corrected for signal loss" in said) == (corrected == "false")
        t_spin = np.loadtxt(copy / "chains/limits_1.txt")[:, 6]
        coldest[corrected] = np.mean(t_spin <= TRUTH[-1])
    assert coldest["true"] > 0.05  # the prior has 9% there
    assert coldest["false"] < 0.001


def test_limits_that_no_model_meets_are_flagged_and_a_changed_file_is_noticed(copy, launch):
    text = "data:\n  z: [8.2]\n  k: [[0.4]]\n  delta_squared: [[{}]]\n"
    (limits := copy / "mine.yaml").write_text(text.format(10))
    (copy / "run.toml").write_text(CONFIG + "priors.t_spin = [1, 2]")
    said = launch("eorhpc", "infer", copy / "run.toml", "--out", copy, "--data", limits).stdout
    assert "exceeds the upper limits" in said
    limits.write_text(text.format(1e6))
    assert "has changed" in launch("eorhpc", "report", copy, code=2).stderr
