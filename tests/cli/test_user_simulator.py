"""A user's own function, from its config to a report."""

import json
import shutil
from importlib.util import find_spec

import numpy as np
import pytest

import eorhpc
from eorhpc.campaign.config_file import load_config
from tests.campaign import toys
from tests.campaign.configs import datasets, summary_of
from tests.campaign.toys import write_wave

pytestmark = pytest.mark.xdist_group("user")

NOISE = 0.05


@pytest.fixture(scope="module")
def waves(tmp_path_factory, launch):
    folder = tmp_path_factory.mktemp("waves")
    config = write_wave(folder, models=150, extra=f"noise.values = {NOISE}")
    launch("eorhpc", "run", config, "--out", folder, ranks=2)
    return folder


def exact_errors(noise):
    """The toy is linear, so its posterior is that of least squares."""
    basis = np.array([toys.mean_wave(*unit) for unit in np.eye(3)])
    return np.sqrt(np.diag(np.linalg.inv(basis @ basis.T))) * np.hypot(noise, toys.SCATTER)


def posterior(folder, key):
    entries = summary_of(folder)["analyses"]["summaries"]["parameters"]
    assert list(entries) == ["Height", "slope", "offset"]
    return np.array([entry[key] for entry in entries.values()])


def test_summaries_give_the_posterior_of_least_squares(waves):
    errors = exact_errors(NOISE)
    np.testing.assert_allclose(posterior(waves, "standard_deviation"), errors, rtol=0.2)
    assert np.all(np.abs(posterior(waves, "median") - [1.2, 0.3, -0.2]) < 3 * errors)
    assert (waves / "report.html").read_text().count("<img") == 3
    models = datasets(waves / "campaign.h5")["parameters"]
    misses = eorhpc.load_emulator(waves).predict(models) - [toys.mean_wave(*row) for row in models]
    assert misses.std() < toys.SCATTER  # nearer to the mean than the simulations are


def test_measured_summaries_are_fitted_with_their_own_errors(waves, launch, tmp_path):
    np.savez(data := tmp_path / "data.npz", values=toys.mean_wave(1, 0, 0.4), values_error=0.2)
    copy = shutil.copytree(waves, tmp_path / "copy")
    launch("eorhpc", "infer", copy, "--data", data)
    np.testing.assert_allclose(posterior(copy, "standard_deviation"), exact_errors(0.2), rtol=0.2)
    assert np.all(np.abs(posterior(copy, "median") - [1, 0, 0.4]) < 0.5 * exact_errors(0.2))
    np.savez(data, values=np.zeros(5))
    assert "5 values, not 12" in launch("eorhpc", "infer", copy, "--data", data, code=2).stderr


def test_with_no_noise_the_scatter_between_seeds_alone_covers_the_truth(waves, launch, tmp_path):
    copy = shutil.copytree(waves, tmp_path / "copy")
    launch("eorhpc", "simulate", write_wave(tmp_path, models=150), "--out", copy)
    launch("eorhpc", "validate", copy, "--mocks", 40, ranks=2)
    found = json.loads((copy / "validation/prior-scatter.json").read_text())["coverage"]["prior"]
    covered = {
        scale: np.mean(list(shares["covered_68"].values()))
        for scale, shares in found["summaries"].items()
    }
    assert covered["halved"] < 0.55 < covered["as_stated"] < 0.85 < covered["doubled"]


def test_cubes_get_our_statistics_and_a_report_even_with_no_neutral_fraction(launch, tmp_path):
    box = "box_size = 100\ncells = 16\nredshift = 8"
    extra = "components = 2\nfixed.offset = -0.2\n[ensemble]\nanchors = 6\n[statistics]\n"
    extra += "k_edges = [0.15, 0.3, 0.5]\nk1_edges = [0.2, 0.4]\nn_edges = [0.5, 0.8, 1]\n"
    config = write_wave(tmp_path, "lumpy", 40, box, extra + "cos_edges = [0.5, 0.8, 1]")
    launch("eorhpc", "run", config, "--out", tmp_path, ranks=2)
    stored = datasets(tmp_path / "campaign.h5")
    height, slope, offset = stored["parameters"].T
    variance = height**2 * (1 + 2 * (0.3 * (1 + slope)) ** 2)
    expected = variance * (100 / 16) ** 3 * stored["k"][1] ** 3 / (2 * np.pi**2)
    np.testing.assert_allclose(stored["delta2"][:, 0, 1], expected, rtol=0.15)
    np.testing.assert_allclose(
        stored["summaries/mean"], 0.3 * height * (1 + slope) + offset, atol=0.1
    )
    found = summary_of(tmp_path)["analyses"]["joint"]["parameters"]["Height"]
    assert abs(found["median"] - 1.2) < 3 * found["standard_deviation"] < 0.7
    assert (tmp_path / "report.html").exists()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "There is no file"),
        ("def other(parameters, seed): pass", "no function 'run'"),
        ("import not_installed", "ModuleNotFoundError"),
        ("def run(parameters): pass", "cannot be called as run(parameters, seed)"),
        ("def run(p, s): return [[[1] * 8] * 8] * 8", "set box_size, cells and redshift"),
        ("def run(p, s): pass", "must hold real numbers"),
    ],
)
def test_a_faulty_function_is_refused_with_its_cause(launch, tmp_path, source, message):
    config = write_wave(tmp_path, "run")
    config.write_text(config.read_text().replace(toys.__file__, "mine.py"))
    if source:
        (tmp_path / "mine.py").write_text(source)
    assert message in launch("eorhpc", "simulate", config, "--out", tmp_path, code=2).stderr


def test_reordered_parameters_are_another_campaign(tmp_path):
    config = write_wave(tmp_path)
    before = load_config(config).tables(("parameters",))
    swapped = "offset = [-1, 1]\nslope = [-1, 1]"
    config.write_text(config.read_text().replace("slope = [-1, 1]\noffset = [-1, 1]", swapped))
    assert load_config(config).tables(("parameters",)) != before


@pytest.mark.skipif(not find_spec("py21cmfast"), reason="21cmFAST is not installed")
def test_21cmfast_ionizes_more_with_a_higher_efficiency(launch, tmp_path):
    launch("eorhpc", "simulate", "21cmfast", "--out", tmp_path, "--models", 6)
    stored = datasets(tmp_path / "campaign.h5")
    design = np.column_stack([stored["parameters"], np.ones(6)])
    efficiency, mass, _ = np.linalg.lstsq(design, stored["neutral_fraction"][:, 0])[0]
    assert efficiency < -0.005 and mass > 0.1
