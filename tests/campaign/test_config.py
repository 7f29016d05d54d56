import numpy as np
import pytest
from scipy.spatial.distance import pdist

from eorhpc import InputError
from eorhpc.campaign.config_file import load_config
from eorhpc.campaign.design import design_models, latin_hypercube
from eorhpc.campaign.folder import CampaignFolder
from eorhpc.campaign.resources import check_resources
from tests.campaign.configs import TINY, write_config

EXTRA = "models = 24"
STAND_IN = "\n[ensemble]\nstand_in = { particles = 16, "


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("particles", "particels", "simulation: unknown key 'particels'. Did you mean 'particles'"),
        ("[design]", "[desing]", "Did you mean 'design'"),
        ("cells = 16", "", "simulation.cells is missing"),
        ("cells = 16", "cells = 64", "cannot be filled"),
        ("[10, 300]", "[300, 10]", r"parameters.n_ion: low \(300\) must be less than high"),
        ("[10, 300]", "[-1, 10]", "must be above 0"),
        ("[10, 300]", "30", "give a range"),
        ("[10, 300]", "[10, nan]", "n_ion.high = nan: it should be a finite number"),
        ("40.0", "40,0", "line 3"),
        ("low = 1e9", "low = 1", "It is in Msun"),
        (
            "save_cubes = true",
            'sources = "halos"',
            r"resolves is 7.75e\+11 Msun.\n.* 294 particles",
        ),
        (EXTRA, EXTRA + "\n[statistics]\nk1_edges = [0.5, 2]", "k1_edges ends at 2/Mpc, above"),
        (EXTRA, EXTRA + "\n[statistics]\nk_edges = [0.01, 0.1]", "below this box's lowest"),
        (EXTRA, EXTRA + "\n[statistics]\nobserved_k1 = 0.01", "observed_k1 leaves no bin"),
        (EXTRA, EXTRA + STAND_IN + "cells = 8 }", "observed bins need 16"),
        (EXTRA, EXTRA + STAND_IN + "cells = 16, sources = 'halos' }", "stand_in: m_min starts"),
        (EXTRA, EXTRA + "\n[inference]\ntruth = { n_ion = 5 }", "outside its range of 10 to 300"),
        (EXTRA, EXTRA + "\n[inference]\ntruth = { zeta = 5 }", "zeta"),
        (EXTRA, EXTRA + "\n[inference]\npriors = { n_ion = [5, 20] }", "priors has n_ion = 5"),
        (EXTRA, EXTRA + "\n[inference]\npriors = { n_ion = { mean = 50 } }", "sigma is missing"),
        (EXTRA, EXTRA + "\n[inference]\nobservation = 'ska'", "the observations are ideal"),
        (EXTRA, EXTRA + "\n[observations.ska]\nhour = 5", "Did you mean 'hours'"),
        (EXTRA, EXTRA + "\n[inference]\ntruth.n_ion = 50\nfixed.n_ion = 60", "Make them agree"),
        ("1e9, high = 2e10", "1e13, high = 1e14", "under 10 halos"),
        ("[3, 15]", "[0.1, 2]", "within one cell"),
        (EXTRA, EXTRA + "\n[cosmology]\nh = 67", "cosmology.h = 67"),
        ("r_mfp = [3, 15]", "r_mfp = [3, 15]\nomega_b = [0.04, 0.5]", "less than omega_m"),
    ],
)
def test_a_faulty_config_is_refused_in_a_few_lines(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message) as error:
        load_config(write_config(tmp_path, (old, new)))
    assert "run.toml" in str(error.value)
    assert str(error.value).count("\n") < 2


def test_a_config_from_a_windows_editor_is_the_same(tmp_path):
    edited = TINY.replace("m_min", "M_min").replace("[design]", "[Design]").replace("\n", "\r\n")
    (tmp_path / "windows.toml").write_text(edited, encoding="utf-8-sig")
    assert load_config(tmp_path / "windows.toml") == load_config(write_config(tmp_path))


def test_a_narrower_prior_keeps_the_designs_scale(tmp_path):
    path = write_config(tmp_path, (EXTRA, EXTRA + "\n[inference]\npriors.m_min = [2e9, 8e9]"))
    assert load_config(path).truth[0] == pytest.approx(4e9)


def test_the_laptop_preset_has_the_papers_bins():
    bins, paper = load_config("laptop").statistics, 2 * np.pi / 215.04 * 192 ** (np.arange(11) / 10)
    np.testing.assert_allclose(bins.k_edges, paper[2:8], rtol=1e-5)
    np.testing.assert_allclose(bins.k1_edges, paper[3:7], rtol=1e-5)


def test_training_and_test_models_each_fill_every_slice_of_every_range(tmp_path):
    config = load_config(write_config(tmp_path), models=100)
    models = design_models(config, CampaignFolder(tmp_path).added_models())
    assert models.is_test.sum() == 10
    for role in (models.is_test, ~models.is_test):
        slices = np.floor(config.design_prior.to_unit(models.parameters[role]) * role.sum())
        assert np.all(np.arange(role.sum()) == np.sort(slices, axis=0).T)
    assert np.median(models.parameters[:, 0]) == pytest.approx(np.sqrt(2e19), rel=0.05)


def test_the_design_keeps_points_further_apart_than_a_plain_hypercube():
    random = np.random.default_rng(0)
    plain = [
        pdist((random.random((60, 3)).argsort(axis=0) + random.random((60, 3))) / 60).min()
        for _ in range(100)
    ]
    assert pdist(latin_hypercube(60, 3, 1)).min() > np.percentile(plain, 95)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("particles = 32", "particles = 20000", "GB on a node"),
        ("32\ncells = 16", "256\ncells = 256", "GB free"),
    ],
)
def test_a_run_that_cannot_fit_is_refused(tmp_path, old, new, message):
    config = load_config(write_config(tmp_path, (old, new)), models=1_000_000)
    with pytest.raises(InputError, match=message):
        check_resources(config, CampaignFolder(tmp_path), 1)
