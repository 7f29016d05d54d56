"""`eorhpc simulate`, with real ranks and real kills."""

import json
import subprocess
import time

import h5py
import numpy as np
import psutil
import pytest

import eorhpc
from tests.campaign.configs import assert_same_numbers, datasets, write_config

pytestmark = pytest.mark.xdist_group("simulate")

INDEPENDENT = ("save_cubes = true", 'realisations = "independent"')


@pytest.fixture(scope="module")
def alone(tmp_path_factory, launch):
    folder = tmp_path_factory.mktemp("alone")
    launch("eorhpc", "simulate", write_config(folder), "--out", folder)
    return folder / "campaign.h5"


def eorhpc_with(patch):
    """Arguments that run the command line after `patch`, with `simulate` the stage's module."""
    prelude = "import os, time\nfrom eorhpc.campaign import simulate\n"
    return "python", "-c", f"{prelude}{patch}\nfrom eorhpc.cli import main\nmain()"


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_any_number_of_ranks_gives_identical_numbers(alone, launch, tmp_path, ranks):
    launch("eorhpc", "simulate", write_config(tmp_path), "--out", tmp_path, ranks=ranks)
    assert_same_numbers(tmp_path / "campaign.h5", alone)


@pytest.mark.skipif(not h5py.get_config().mpi, reason="h5py is a serial build")
def test_campaign_h5_is_written_collectively_even_with_more_ranks_than_models(launch, tmp_path):
    spy = """
import atexit
from tests.parallel.collective import spy_on_writes
modes = spy_on_writes()
atexit.register(lambda: os.write(1, f"{set(modes)}\\n".encode()))
"""
    arguments = ("simulate", write_config(tmp_path), "--out", tmp_path, "--models", 2)
    result = launch(*eorhpc_with(spy), *arguments, ranks=3)
    assert result.stdout.count("{('mpio', 3, 'collective')}") == 3
    assert datasets(tmp_path / "campaign.h5")["delta2"].shape[0] == 2


def test_the_file_describes_itself_and_its_statistics_are_those_of_its_cubes(alone):
    with h5py.File(alone) as file:
        assert all("units" in dataset.attrs for dataset in file.values())
        assert list(file["parameters"].attrs["names"]) == ["m_min", "n_ion", "r_mfp"]
        assert file.attrs["format_version"] == 1
        assert json.loads(file.attrs["config"])["simulation"]["cells"] == 16
    stored = datasets(alone)
    assert stored["delta3"].shape == (24, 1, 10, 11, 10)
    assert stored["neutral_fraction"].min() == 0 < 0.7 < stored["neutral_fraction"].max()
    cube = stored["cubes"][index := stored["neutral_fraction"].argmax(), 0]
    np.testing.assert_array_equal(
        stored["delta2"][index, 0], eorhpc.power_spectrum(cube, 40).delta2
    )
    np.testing.assert_array_equal(stored["delta3"][index, 0], eorhpc.bispectrum(cube, 40).delta3)


def test_models_with_their_own_seeds_do_not_depend_on_ranks_either(launch, tmp_path):
    config = write_config(tmp_path, INDEPENDENT)
    for ranks in (1, 2):
        launch(
            "eorhpc", "simulate", config, "--out", tmp_path / str(ranks), "--models", 4, ranks=ranks
        )
    assert_same_numbers(tmp_path / "1/campaign.h5", tmp_path / "2/campaign.h5")
    assert len(set(datasets(tmp_path / "1/campaign.h5")["seed"])) == 4


def test_a_varied_cosmology_reaches_each_models_own_halos(launch, tmp_path):
    narrow = [("2e10", "1.001e9"), ("[10, 300]", "[10, 10.01]\nsigma_8 = [0.7, 0.95]")]
    launch("eorhpc", "simulate", write_config(tmp_path, *narrow), "--out", tmp_path, "--models", 4)
    stored = datasets(tmp_path / "campaign.h5")
    assert np.all(np.diff(stored["neutral_fraction"][stored["parameters"][:, 3].argsort(), 0]) < 0)


def test_a_killed_job_resumes_on_other_ranks_to_the_same_numbers(
    alone, command_line, launch, tmp_path
):
    arguments = ("simulate", write_config(tmp_path), "--out", tmp_path)
    slow = "model = simulate.simulate_model\n"
    slow += "simulate.simulate_model = lambda *a: time.sleep(0.2) or model(*a)"
    for ranks, shards in ((2, 3), (3, 9)):
        job = psutil.Popen(
            command_line(*eorhpc_with(slow), *arguments, ranks=ranks), stdin=subprocess.DEVNULL
        )
        while len(list(tmp_path.glob("shards/*.npz"))) < shards:
            assert job.poll() is None
            time.sleep(0.01)
        processes = [*job.children(recursive=True), job]
        for process in processes:
            process.kill()
        psutil.wait_procs(processes, timeout=2)
    assert not (tmp_path / "campaign.h5").exists()
    counting = "model = simulate.simulate_model\n"
    counting += "simulate.simulate_model = lambda *a: print('simulated') or model(*a)"
    assert 0 < launch(*eorhpc_with(counting), *arguments).stdout.count("simulated") <= 24 - 9
    assert_same_numbers(tmp_path / "campaign.h5", alone)


@pytest.mark.parametrize("failing", ["0", "2", "012"])
def test_a_failure_on_any_rank_ends_the_job_with_one_traceback(launch, tmp_path, failing):
    fault = f"""
def model(*arguments):
    if os.environ["PMI_RANK"] in "{failing}":
        raise RuntimeError("the node is on fire")
    time.sleep(1000)
simulate.simulate_model = model
"""
    arguments = ("simulate", write_config(tmp_path), "--out", tmp_path)
    result = launch(*eorhpc_with(fault), *arguments, ranks=3, code=None)
    assert result.returncode != 0
    assert result.stderr.count("Traceback") == 1
    assert "the node is on fire" in result.stderr


def test_bad_input_under_mpirun_gives_one_short_message_and_no_work(launch, tmp_path):
    config = write_config(tmp_path, ("cells", "cels"))
    result = launch("eorhpc", "run", config, "--out", tmp_path / "out", ranks=2, code=2)
    assert result.stderr == f"{config}: simulation: unknown key 'cels'. Did you mean 'cells'?\n"
    assert not (tmp_path / "out").exists()


def test_changed_settings_are_refused_by_name_and_nothing_is_lost(alone, launch, tmp_path):
    before = alone.read_bytes()
    config = write_config(tmp_path, ("redshift = 8.0", "redshift = 7.0"))
    result = launch("eorhpc", "simulate", config, "--out", alone.parent, code=2)
    assert "simulation.redshift was 8.0 and is now 7.0" in result.stderr
    assert alone.read_bytes() == before


def test_bins_that_hold_nothing_are_refused_before_any_work(launch, tmp_path):
    config = write_config(tmp_path, ("= 24", "= 24\n[statistics]\nk1_edges = [0.1, 0.2]"))
    assert "k1_edges" in launch("eorhpc", "simulate", config, "--out", tmp_path, code=2).stderr
    assert not (tmp_path / "realisation.h5").exists()


def test_a_users_own_files_in_the_folder_are_left_alone(launch, tmp_path):
    (tmp_path / "shards").mkdir()
    (tmp_path / "shards/mine.npz").write_text("mine")
    launch("eorhpc", "simulate", write_config(tmp_path), "--out", tmp_path, "--models", 2)
    assert [path.name for path in (tmp_path / "shards").iterdir()] == ["mine.npz"]
