import shutil

import numpy as np
import pytest
import yaml

from tests.campaign.configs import datasets
from tests.visibilities.telescope import observe, write

pytestmark = pytest.mark.xdist_group("pspec")

OPTIONS = (
    *("--beam-integrals", 0.7, 0.3, "--band", 150, 154, "--band", 154.1, 158),
    *("--weighting", "trace:0.09", "--levels", 12, "--noise-simulations", 4),
    *("--compare", "uniform", "--compare", "cross-validated"),
)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("visibilities")
    return [write(observe(seed=n, autos=True, times=12), folder / f"<b>{n}.uvh5") for n in (1, 2)]


@pytest.fixture(scope="module")
def finished(launch, files, tmp_path_factory):
    out = tmp_path_factory.mktemp("pspec")
    launch("eorhpc", "pspec", *files, *OPTIONS, "--out", out)
    return out


def test_the_limits_file_is_in_h_units_and_carries_windows(finished):
    document, stored = (
        yaml.safe_load((finished / "limits.yaml").read_bytes()),
        datasets(finished / "pspec.h5"),
    )
    assert {"telescope", "author", "year", "doi", "data"} <= set(document)
    for band in (0, 1):
        row = {key: values[band] for key, values in document["data"].items()}
        bounded = np.isfinite(stored[f"bands/{band}/delta2_limit"])
        assert bounded.any()
        np.testing.assert_allclose(row["k"], stored[f"bands/{band}/k"][bounded] / 0.6704, rtol=1e-5)
        limits = stored[f"bands/{band}/delta2_limit"][bounded]
        np.testing.assert_allclose(row["delta_squared"], limits, rtol=1e-5)
        np.testing.assert_allclose(
            np.sum(document["windows"][band]["window"], axis=1), 1, rtol=1e-4
        )
        assert row["z_lower"] < row["z"] < row["z_upper"]


def test_the_report_is_self_contained_and_keeps_names_as_text(finished):
    page = (finished / "report.html").read_text()
    assert page.count('src="data:image/png') == page.count("<img") == 12
    assert "Test &lt;array&gt;" in page
    assert "&lt;b&gt;1.uvh5" in page
    assert "cannot be used here" in page


def test_ranks_resume_a_partly_done_run_and_give_identical_results(
    launch, files, finished, tmp_path
):
    out = shutil.copytree(finished, tmp_path / "out")
    (out / "pspec.h5").unlink()
    (out / "report.html").unlink()
    shards = sorted(out.glob("pspec-shards/*/*.npz"))
    for shard in shards[::2]:
        shard.unlink()
    launch("eorhpc", "pspec", *files, *OPTIONS, "--out", out, ranks=3)
    assert all(shard.exists() for shard in shards[1::2])
    np.testing.assert_equal(datasets(out / "pspec.h5"), datasets(finished / "pspec.h5"))
    assert (out / "report.html").read_text() == (finished / "report.html").read_text()


def test_other_data_are_refused_in_a_used_folder(launch, files, finished):
    result = launch("eorhpc", "pspec", files[0], *OPTIONS, "--out", finished, code=2)
    assert "other settings: the data" in result.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "either visibility files or --simulate"),
        (["absent.uvh5"], "no file absent.uvh5"),
        (["--simulate", "--weighting", "emprical"], "Did you mean empirical"),
    ],
)
def test_bad_input_exits_2_and_leaves_no_folder(launch, tmp_path, words, cause):
    result = launch("eorhpc", "pspec", *words, "--out", tmp_path / "out", code=2)
    assert cause in result.stderr
    assert result.stderr.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_the_simulation_takes_no_selection_that_it_would_ignore(launch, tmp_path):
    result = launch("eorhpc", "pspec", "--simulate", "--lst", 1, 3, "--out", tmp_path, code=2)
    assert "lst selects from files" in result.stderr


def test_the_real_hera_pair_runs_to_a_report(launch, reference, tmp_path):
    pair = sorted(reference.glob("visibilities/zen.*.xx.LST*"))
    result = launch("eorhpc", "pspec", *pair, "--compare", "empirical", "--out", tmp_path)
    stored = datasets(tmp_path / "pspec.h5")
    assert "even × odd" in result.stdout
    assert "covariance is singular" in (tmp_path / "report.html").read_text()
    quiet = stored["bands/0/k"] > 0.7
    assert np.median(
        (stored["bands/0/error"] / stored["bands/0/noise/thermal"])[quiet]
    ) == pytest.approx(1, abs=0.2)
