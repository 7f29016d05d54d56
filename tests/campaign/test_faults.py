"""Models that fail, jobs that are stopped, and disks that fill: all for real."""

import os
import signal
import subprocess

import numpy as np
import psutil
import pytest

from eorhpc.campaign.folder import CampaignFolder
from eorhpc.campaign.ledger import Ledger
from eorhpc.campaign.status import describe_model, describe_progress
from eorhpc.campaign.store import read_campaign
from tests.campaign.configs import assert_same_numbers, datasets
from tests.campaign.jobs import is_alive, kill, lines_of, running, wait_for
from tests.campaign.toys import write_wave

pytestmark = pytest.mark.xdist_group("faults")

MODELS = 300


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, launch):
    folder = tmp_path_factory.mktemp("undisturbed")
    launch("eorhpc", "simulate", write_wave(folder, models=MODELS), "--out", folder)
    return folder / "campaign.h5"


@pytest.fixture
def slow(tmp_path):
    """The arguments of a job that takes seconds, and a file with a line for each model begun."""
    log = tmp_path / "log"
    config = write_wave(tmp_path, "wave", MODELS, f"options = {{ seconds = 0.005, log = '{log}' }}")
    return ("eorhpc", "simulate", config, "--out", tmp_path), log


def test_failed_models_are_recorded_left_out_and_retried(launch, tmp_path):
    config = write_wave(tmp_path, "troubled", 20, f"options.mended = '{tmp_path}/mended'")
    said = launch("eorhpc", "simulate", config, "--out", tmp_path, ranks=2).stdout
    stored, folder = datasets(tmp_path / "campaign.h5"), CampaignFolder(tmp_path)
    kinds = ((stored["parameters"][:, 1] + 1) * 8).astype(int)
    expected = [
        (b"failed", "ValueError: no convergence"),
        (b"crashed", "Segmentation fault"),
        (b"crashed", "exited with code 3"),
        (b"crashed", "Killed"),
        (b"failed", "NaN"),
        (b"failed", "(5,)"),
    ]
    for kind, (status, reason) in enumerate(expected):
        assert set(stored["status"][kinds == kind]) == {status}
        assert reason in describe_model(folder, int(np.argmax(kinds == kind)))
    done = kinds >= len(expected)
    assert set(stored["status"][done]) == {b"done"}
    np.testing.assert_array_equal(np.isfinite(stored["summaries/values"]).all(axis=1), done)
    np.testing.assert_array_equal(
        read_campaign(folder, folder.config())["number"], done.nonzero()[0]
    )
    counts = f"20 models: {done.sum()} done, {np.sum(~done)} failed, 0 left."
    assert counts in launch("eorhpc", "status", tmp_path).stdout
    assert "--retry" in said

    (tmp_path / "mended").touch()
    assert "Models" not in launch("eorhpc", "simulate", config, "--out", tmp_path).stdout
    launch("eorhpc", "simulate", config, "--out", tmp_path, "--retry")
    launch("eorhpc", "simulate", config, "--out", tmp_path / "fresh")
    assert_same_numbers(tmp_path / "campaign.h5", tmp_path / "fresh/campaign.h5")


def test_a_model_that_hangs_is_given_up(launch, tmp_path):
    config = write_wave(tmp_path, "hanging", 5, "timeout = 1")
    assert "It ran for over 1 s" in launch("eorhpc", "simulate", config, "--out", tmp_path).stdout
    stored = datasets(tmp_path / "campaign.h5")
    np.testing.assert_array_equal(stored["status"] == b"failed", stored["parameters"][:, 1] < -0.5)


def test_a_crash_is_noticed_though_its_children_live_on(launch, tmp_path):
    config = write_wave(tmp_path, "forking", 5)
    assert "Aborted" in launch("eorhpc", "simulate", config, "--out", tmp_path).stdout


def test_stored_models_outlast_any_number_of_new_ones_with_other_outputs(launch, tmp_path):
    config = write_wave(tmp_path, "growing", 5, "options.changed = 'changed'")  # beside the config
    launch("eorhpc", "simulate", config, "--out", tmp_path)
    before = datasets(tmp_path / "campaign.h5")["summaries/wave"]
    (tmp_path / "changed").touch()
    said = launch("eorhpc", "simulate", config, "--out", tmp_path, "--models", 20).stdout
    assert "15 more failed" in said
    np.testing.assert_array_equal(datasets(tmp_path / "campaign.h5")["summaries/wave"][:5], before)


def test_a_simulator_that_never_works_stops_the_job_early(launch, tmp_path):
    config = write_wave(tmp_path, "broken", 5000)
    result = launch("eorhpc", "simulate", config, "--out", tmp_path, code=2)
    assert "KeyError: 'height'" in result.stderr
    assert "20 failed, 4980 left" in describe_progress(CampaignFolder(tmp_path))
    folder = CampaignFolder(tmp_path)
    assert len(Ledger.read(folder, folder.config()).to_run(retry=False)) == 5000


def test_a_leaking_simulator_is_restarted(launch, tmp_path):
    launch("eorhpc", "simulate", write_wave(tmp_path, "leaking", 60), "--out", tmp_path)
    assert datasets(tmp_path / "campaign.h5")["summaries/values"].max() < 30  # × 8 MB


def test_outside_kills_blame_no_model_and_leave_no_process(
    undisturbed, slow, command_line, launch, tmp_path
):
    arguments, log = slow
    for victim, ranks in (("all", 2), ("rank", None), ("simulator", 3)):
        begun = len(lines_of(log))
        with running(command_line(*arguments, ranks=ranks)) as job:
            wait_for(lambda begun=begun: len(lines_of(log)) > begun + 30)
            simulator = psutil.Process(int(lines_of(log)[-1].split()[1]))
            {"all": lambda: kill(job), "rank": job.kill, "simulator": simulator.kill}[victim]()
            wait_for(lambda simulator=simulator: not is_alive(simulator))
            assert " 0 failed" in describe_progress(CampaignFolder(tmp_path))
            assert (job.wait() == 0) == (victim == "simulator")
    assert_same_numbers(tmp_path / "campaign.h5", undisturbed)


@pytest.mark.parametrize("warning", [signal.SIGUSR1, signal.SIGTERM])
def test_a_warned_job_saves_every_finished_model(slow, command_line, tmp_path, warning):
    arguments, log = slow
    with running(command_line(*arguments, ranks=2)) as job:
        wait_for(lambda: len({line.split()[1] for line in lines_of(log)[20:]}) == 2)
        for pid in {int(line.split()[1]) for line in lines_of(log)}:
            psutil.Process(pid).parent().send_signal(warning)
        assert job.wait() == 130
        assert job.stdout.read().count("Interrupted") == 1
    saved = len(CampaignFolder(tmp_path).shards.finished())
    assert len(lines_of(log)) - 2 <= saved < MODELS


def test_status_is_right_while_a_job_runs_and_a_second_job_is_refused(
    undisturbed, slow, command_line, launch, tmp_path
):
    (arguments, log), done = slow, []
    with running(command_line(*arguments)) as job:
        wait_for(log.exists)
        job.suspend()
        assert "Another job" in launch(*arguments, code=2).stderr
        job.resume()
        while job.poll() is None:
            words = describe_progress(CampaignFolder(tmp_path)).split()
            done.append(int(words[2]))
        assert job.returncode == 0
    assert done == sorted(done)
    assert len(set(done)) > 3
    assert_same_numbers(tmp_path / "campaign.h5", undisturbed)


def test_parts_run_side_by_side_and_damage_costs_one_shard(
    undisturbed, slow, command_line, launch, tmp_path
):
    arguments, log = slow
    with (
        running(command_line(*arguments, "--part", "1/2")) as first,
        running(command_line(*arguments, "--part", "2/2", ranks=2)) as second,
    ):
        assert first.wait() == second.wait() == 0
    assert len(lines_of(log)) == MODELS
    shards = CampaignFolder(tmp_path).shards
    cut, flipped = shards.paths()[:2]
    lost = sum(len(shards.read(path)["task"]) for path in (cut, flipped))
    cut.write_bytes(cut.read_bytes()[:500])
    values = shards.read(flipped)["summaries/values"].tobytes()
    flipped.write_bytes(flipped.read_bytes().replace(values, values[::-1]))
    launch(*arguments)
    assert len(lines_of(log)) == MODELS + lost
    assert_same_numbers(tmp_path / "campaign.h5", undisturbed)


@pytest.fixture
def small_disk(tmp_path):
    """A real file system, and a function that sets its megabytes."""
    (disk := tmp_path / "disk").mkdir()
    if os.geteuid() or subprocess.call(["mount", "-t", "tmpfs", "-o", "size=2m", "none", disk]):
        pytest.skip("cannot mount a small disk")
    yield disk, lambda size: subprocess.check_call(["mount", "-o", f"remount,size={size}m", disk])
    subprocess.check_call(["umount", "--lazy", disk])


def test_a_full_disk_loses_no_saved_model(small_disk, launch, tmp_path):
    (disk, resize), config = small_disk, write_wave(tmp_path, "bulky", 100)  # 4 MB
    arguments, shards = ("eorhpc", "simulate", config, "--out", disk), CampaignFolder(disk).shards
    result = launch(*arguments, ranks=2, code=None)
    assert result.returncode != 0
    assert "is full" in result.stderr
    assert "Traceback" not in result.stderr
    assert 40 < len(shards.finished()) < 60
    resize(6)
    assert "campaign.h5 needs" in launch(*arguments, ranks=2, code=2).stderr
    assert len(shards.finished()) == 100
    resize(9)
    launch(*arguments, ranks=2)
    launch("eorhpc", "simulate", config, "--out", tmp_path / "roomy")
    assert_same_numbers(disk / "campaign.h5", tmp_path / "roomy/campaign.h5")


def test_models_can_be_added_but_not_taken_away(slow, launch, tmp_path):
    arguments, log = slow
    launch(*arguments, "--models", 20)
    first = datasets(tmp_path / "campaign.h5")
    launch(*arguments, "--models", 50, ranks=2)
    grown = datasets(tmp_path / "campaign.h5")
    assert len(lines_of(log)) == len(set(grown["seed"])) == 50
    assert grown["is_test"].sum() == 10
    for name in ("parameters", "is_test", "seed", "summaries/values"):
        np.testing.assert_array_equal(grown[name][:20], first[name])
    slopes = grown["parameters"][20:, 1][~grown["is_test"][20:]]
    assert sorted(((slopes + 1) / 2 * 24).astype(int)) == list(range(24))  # a hypercube of its own
    assert "design.models was 20 and is now 10" in launch(*arguments, "--models", 10, code=2).stderr
