"""The smoke preset, from one command to its report."""

import re
import shutil
import tomllib

import numpy as np
import pytest
from getdist import loadMCSamples

import eorhpc
from eorhpc.campaign.config import Config
from eorhpc.campaign.config_file import load_config, preset_text
from tests.campaign.configs import datasets, summary_of

pytestmark = pytest.mark.xdist_group("smoke")


@pytest.fixture(scope="module")
def smoke(tmp_path_factory, launch):
    folder = tmp_path_factory.mktemp("a <b> $folder")
    launch("eorhpc", "run", "smoke", "--out", folder, ranks=2)
    return folder


def test_every_analysis_converges_around_the_truth(smoke):
    summary = summary_of(smoke)
    assert list(summary["analyses"]) == ["power", "isosceles", "all_shapes", "joint"]
    for analysis in summary["analyses"].values():
        assert analysis["converged"]
        for name, truth in summary["truth"].items():
            entry = analysis["parameters"][name]
            assert abs(entry["median"] - truth) < 3 * entry["standard_deviation"]
    widths = {
        name: np.ptp(analysis["parameters"]["n_ion"]["interval_68"])
        for name, analysis in summary["analyses"].items()
    }
    assert widths["joint"] < min(widths["power"], widths["isosceles"])


def test_getdist_opens_the_chains_and_agrees_with_the_summary(smoke):
    samples = loadMCSamples(str(smoke / "chains/joint"), no_cache=True)
    for name, entry in summary_of(smoke)["analyses"]["joint"]["parameters"].items():
        assert np.median(samples[name]) == pytest.approx(entry["median"], rel=1e-6)
    assert samples.ranges.getUpper("r_mfp") == 6


def test_the_report_is_one_self_contained_page_with_the_constraints(smoke):
    page = (smoke / "report.html").read_text()
    sources = re.findall(r'(?:src|href)="(.{15})', page)
    assert len(sources) >= 7
    assert set(sources) == {"data:image/png;"}
    assert summary_of(smoke)["analyses"]["joint"]["parameters"]["m_min"]["text"] in page


def test_a_campaigns_emulator_predicts_its_test_models_and_refuses_to_extrapolate(smoke):
    stored, emulator = datasets(smoke / "campaign.h5"), eorhpc.load_emulator(smoke)
    test = stored["is_test"] & (stored["neutral_fraction"][:, 0] > 0.1)
    errors = np.abs(emulator.predict(stored["parameters"][test]) / stored["delta2"][test, 0] - 1)
    quoted = summary_of(smoke)["emulator_error"]["delta2"]["relative"]["median"]
    assert np.median(errors) == pytest.approx(quoted, rel=1e-3)
    assert quoted < 0.1
    with pytest.raises(eorhpc.InputError, match="n_ion"):
        emulator.predict([[1e10, 500, 4]])


def test_a_lost_chain_is_run_again_alone_to_the_same_result(smoke, launch, tmp_path):
    copy = shutil.copytree(smoke, tmp_path / "copy")
    for lost in ("chains/joint_2.txt", "summary.json"):
        (copy / lost).unlink()
    assert "eorhpc infer" in launch("eorhpc", "report", copy, code=2).stderr
    assert "Chains: 1/1" in launch("eorhpc", "infer", copy).stdout
    assert summary_of(copy) == summary_of(smoke)


def test_new_emulator_settings_keep_the_models_and_redo_the_rest(smoke, launch, tmp_path):
    copy = shutil.copytree(smoke, tmp_path / "copy")
    (tmp_path / "search.toml").write_text(preset_text("smoke") + "[emulator]\nsearch = 2\n")
    assert (
        "Models" not in launch("eorhpc", "simulate", tmp_path / "search.toml", "--out", copy).stdout
    )
    assert "eorhpc train" in launch("eorhpc", "infer", copy, code=2).stderr
    assert "Hyperparameter trials: 6/6" in launch("eorhpc", "train", copy, ranks=2).stdout
    assert "eorhpc infer" in launch("eorhpc", "report", copy, code=2).stderr


@pytest.mark.parametrize("preset", ["smoke", "laptop"])
def test_init_prints_the_preset(launch, preset):
    printed = launch("eorhpc", "init", preset, ranks=2).stdout
    assert Config.from_table(tomllib.loads(printed), "printed") == load_config(preset)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["init", "desktop"], "no preset 'desktop'"),
        (["run", "nothing.toml", "--out", "out"], "neither a file nor a preset"),
        (["run", "smoke"], "--out"),
        (["run", "smoke", "--out", "out", "--models", "5"], "an emulator needs"),
        (["train", "out"], "holds no campaign"),
        (["simulat"], "simulate"),
    ],
)
def test_bad_input_exits_2_with_no_traceback_and_no_files(launch, tmp_path, words, message):
    result = launch("eorhpc", *words, code=2, cwd=tmp_path)
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert not list(tmp_path.iterdir())
