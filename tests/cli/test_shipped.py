"""The paper's simulation, as it comes with eorhpc."""

import shutil

import numpy as np
import pytest

import eorhpc
from eorhpc.campaign.config_file import preset_text
from eorhpc.campaign.stand_in import matching_n_ion
from eorhpc.shipped import ARCHIVES
from tests.campaign.configs import datasets, summary_of

pytestmark = pytest.mark.xdist_group("tutorials")


def test_it_is_small():
    assert ARCHIVES["paper"].stat().st_size < 5e6


def test_the_emulators_predict_the_held_out_models(tutorials):
    stored = datasets(tutorials / "results/paper/campaign.h5")
    rows = stored["is_test"] & (stored["neutral_fraction"][:, 0] > 0.1)
    power, shapes = (eorhpc.load_emulator(name) for name in ("paper", "paper/delta3"))
    at, others = stored["parameters"][rows], np.roll(stored["parameters"][rows], 1, axis=0)

    def misses(parameters):
        delta3 = shapes.predict(parameters).reshape(stored["delta3"][rows].shape)
        return (
            np.median(np.abs(power.predict(parameters) / stored["delta2"][rows, 0] - 1)),
            np.nanmedian(np.abs(delta3 - stored["delta3"][rows]) / stored["delta3_error"][rows]),
        )

    assert stored["delta3"].shape[:3] == (550, 1, 5)
    assert power.output_names[0] == "delta2 z=8 k=0.0836-0.141"
    np.testing.assert_array_less(misses(at), [0.005, 0.3])
    np.testing.assert_array_less([0.05, 0.5], misses(others))


def test_the_published_spectra_are_matched_with_the_erratas_factor_alone(reference):
    authors = np.load(reference / "authors-models/models.npz")
    power, neutral = (eorhpc.load_emulator(name) for name in ("paper", "paper/neutral_fraction"))
    fractions, ours = authors["z8_neutral_fraction"], []
    for values, wanted in zip(authors["z8_parameters"], fractions, strict=True):

        def at(n_ion, values=values):
            return np.clip([values[0], n_ion, values[2]], *power.domain.T)

        n_ion = matching_n_ion(lambda n: neutral.predict(at(n))[0, 0], values[1], wanted)
        ours.append(power.predict(at(n_ion))[0])
    ratios = np.array(ours) / authors["z8_delta2"]
    assert np.median(np.abs(ratios * fractions[:, None] ** 2 - 1)) < 0.15
    assert np.median(np.abs(ratios - 1)) > 0.15


def test_its_forecast_holds_the_truth_and_widens_with_fewer_hours(tutorials):
    long, short = (summary_of(tutorials / "results" / name) for name in ("paper", "short"))
    assert long["warnings"] == short["warnings"] == []
    tight, loose = (s["analyses"]["joint"]["parameters"]["neutral_fraction"] for s in (long, short))
    assert tight["interval_68"][0] < long["truth"]["neutral_fraction"] < tight["interval_68"][1]
    assert loose["standard_deviation"] > 1.1 * tight["standard_deviation"]


def test_nothing_starts_its_n_body_run_in_passing(tutorials, launch, tmp_path):
    folder = shutil.copytree(tutorials / "results/paper", tmp_path / "copy")
    assert "Tiles" not in launch("eorhpc", "simulate", "paper", "--out", folder).stdout
    assert "--prepare" in launch("eorhpc", "extend", folder, "--models", 5, code=2).stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("redshift = 8.0", "redshift = 7.0", "simulation.redshift was 8.0 and is now 7.0"),
        ('mock = "mean"', "", 'Set mock = "mean"'),
    ],
)
def test_a_config_that_it_cannot_serve_is_refused_at_once(launch, tmp_path, old, new, message):
    (tmp_path / "mine.toml").write_text(preset_text("paper").replace(old, new))
    assert message in launch("eorhpc", "infer", "mine.toml", cwd=tmp_path, code=2).stderr
    assert not (tmp_path / "results").exists()
