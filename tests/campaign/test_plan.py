"""The plan, and the job scripts that are sized from it."""

import subprocess
from pathlib import Path

import pytest

from eorhpc import InputError
from eorhpc.campaign.config_file import load_config
from eorhpc.campaign.plan import steps
from eorhpc.campaign.probe import Costs
from eorhpc.campaign.slurm import jobs_for, write_scripts
from tests.campaign.configs import write_config
from tests.campaign.toys import write_wave
from tests.conftest import CHECKOUT

TEN_MINUTE_MODELS = Costs(nbody=0, setup=1, model=600, box=600, slowness=1, simulator_bytes=5e9)


def jobs_of(tmp_path, site, models=2000):
    config = load_config(write_wave(tmp_path, models=models, extra=f"[slurm]\n{site}"))
    return {job.name: job for job in jobs_for(config, steps(config, TEN_MINUTE_MODELS))}, config


def test_the_plan_counts_the_work_and_writes_nothing(launch, tmp_path):
    lines = launch("eorhpc", "plan", write_config(tmp_path), "--models", 70, cwd=tmp_path).stdout
    tasks = {line[:17].strip(): line[17:].split()[0] for line in lines.splitlines()[1:7]}
    expected = {
        "N-body": 1,
        "Models": 70,
        "Emulators": 3,
        "Ensemble": 20,
        "Mock": 1,
        "Chains and report": 8,
    }
    assert tasks == {name: str(count) for name, count in expected.items()}
    assert [path.name for path in tmp_path.iterdir()] == ["run.toml"]


def test_a_job_fits_the_sites_nodes_and_asks_for_enough_time(tmp_path):
    site = "cores_per_node = 64\nmemory_per_node_gb = 128\nmax_nodes = 4\nhours = 24"
    job = jobs_of(tmp_path, site)[0]["simulate"]
    assert (job.nodes, job.ranks_per_node) == (4, 18)  # 128 GB over 1.3 × 5.2 GB
    assert job.ranks_per_node * 5.2e9 < job.megabytes * 2**20 <= 128e9
    assert 2000 * 10 / (4 * 18) < job.minutes < 24 * 60
    assert jobs_of(tmp_path, f"{site}\narray = 50")[0]["simulate"].nodes == 1
    assert jobs_of(tmp_path, "hours = 1")[0]["simulate"].minutes == 60
    with pytest.raises(InputError, match=r"needs 6\.\d+ GB"):
        jobs_of(tmp_path, "memory_per_node_gb = 4")
    with pytest.raises(InputError, match="takes about 10 min"):
        jobs_of(tmp_path, "hours = 0.15")


@pytest.mark.parametrize("name", ["a b", "it's", '"q"', "$HOME $(false) `false`", "a\n#SBATCH -x"])
def test_a_folders_name_stays_text_in_a_script(tmp_path, name):
    jobs, config = jobs_of(tmp_path, "launcher = ['printf', '<%s>']")
    write_scripts(tmp_path, Path(name), Path("/data", name), list(jobs.values()), config.slurm)
    said = subprocess.check_output(["bash", tmp_path / "train.sbatch"], text=True)
    assert said == f"<eorhpc><train></data/{name}>"


def test_a_sites_settings_cannot_add_lines_to_a_script(tmp_path):
    with pytest.raises(InputError, match=r"slurm\.account"):
        jobs_of(tmp_path, 'account = "mine\\nrm x"')


@pytest.mark.parametrize(
    "path", sorted(CHECKOUT.glob("jobs/*/*.toml")), ids=lambda p: p.parent.name
)
def test_the_examples_configs_load_and_their_scripts_parse(path):
    assert load_config(path).slurm.partition
    scripts = list(path.parent.glob("*.sbatch"))
    assert len(scripts) >= 3
    for script in scripts:
        subprocess.check_call(["bash", "-n", script])
