"""SLURM scripts for a campaign's stages, each sized from its plan."""

import math
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from eorhpc.campaign.config import Config
from eorhpc.campaign.plan import Step
from eorhpc.campaign.sections import Slurm
from eorhpc.errors import InputError
from eorhpc.files import write_text
from eorhpc.tables import duration

FORMAT_VERSION = 1
STAGES = ("prepare", "simulate", "assemble", "train", "infer")
#: A job gets as many ranks as have this many seconds of work each.
RANK_SECONDS = 600
#: What is asked for, over what is predicted.
TIME_MARGIN, SPARE_MINUTES, MEMORY_MARGIN = 2, 10, 1.3
MOST_THREADS = 16
SIMULATE = 'simulate "$config" --out "$campaign"'


@dataclass(frozen=True)
class Job:
    name: str
    commands: tuple[str, ...]  # the shell words that follow `eorhpc`
    nodes: int
    ranks_per_node: int
    threads: int
    megabytes: int  # a node
    minutes: int
    predicted: str
    parts: int | None = None  # of an array


def _job(
    name: str,
    commands: tuple[str, ...],
    work: list[Step],
    site: Slurm,
    threads: int = 1,
    nodes: int | None = None,
) -> Job:
    memory = MEMORY_MARGIN * max(step.memory for step in work)
    fitting = min(int(site.memory_per_node_gb * 1e9 / memory), site.cores_per_node // threads)
    if not fitting:
        raise InputError(
            f"A rank of the {name} job needs {memory / 1e9:.3g} GB and {threads} core(s), but "
            f"[slurm] gives a node {site.memory_per_node_gb:g} GB and {site.cores_per_node}."
        )
    longest = max(step.wall(step.tasks) for step in work)
    if not work[0].threaded and longest > 3600 * site.hours - site.warning_seconds:
        raise InputError(
            f"One task of the {name} job takes about {duration(longest)}, and a requeued job "
            f"starts it again. Raise hours in [slurm] from {site.hours:g}."
        )
    tasks = max(step.tasks for step in work)
    useful = math.ceil(sum(step.seconds for step in work) / RANK_SECONDS)
    ranks = min(nodes * fitting if nodes else max(useful, 2), tasks)
    nodes = min(math.ceil(ranks / fitting), nodes or site.max_nodes)
    ranks_per_node = min(math.ceil(ranks / nodes), fitting)
    if work[0].threaded:
        threads = min(site.cores_per_node, MOST_THREADS)
    wall = sum(step.wall(threads if step.threaded else nodes * ranks_per_node) for step in work)
    minutes = TIME_MARGIN * wall / 60 + SPARE_MINUTES + site.warning_seconds / 60
    megabytes = math.ceil(ranks_per_node * memory / 2**20)
    minutes = round(min(minutes, 60 * site.hours))
    return Job(name, commands, nodes, ranks_per_node, threads, megabytes, minutes, duration(wall))


def jobs_for(config: Config, plan: list[Step], retry: bool = False) -> list[Job]:
    site, step = config.slurm, {step.name: step for step in plan}
    threads, jobs, models = getattr(config.simulation, "threads", 1), [], step["Models"]
    if nbody := step.get("N-body"):
        work = [replace(nbody, memory=max(nbody.memory, models.memory), setup=models.setup)]
        jobs.append(_job("prepare", (f"{SIMULATE} --prepare",), work, site, nodes=site.nodes))
    simulate = SIMULATE + " --retry" * retry
    if parts := site.array and min(site.array, models.tasks):
        share = replace(
            models, tasks=math.ceil(models.tasks / parts), seconds=models.seconds / parts
        )
        command = f'{simulate} --part "$SLURM_ARRAY_TASK_ID/{parts}"'
        one_node = site.model_copy(update={"max_nodes": 1})
        jobs.append(
            replace(
                _job("simulate", (command,), [share], one_node, threads, site.nodes), parts=parts
            )
        )
        jobs.append(
            _job("assemble", (SIMULATE,), [replace(models, tasks=1, seconds=0)], site, threads)
        )
    else:
        jobs.append(_job("simulate", (simulate,), [models], site, threads, site.nodes))
    jobs.append(_job("train", ('train "$campaign"',), [step["Emulators"]], site))
    fitting = plan[plan.index(step["Emulators"]) + 1 :]
    return [
        *jobs,
        _job("infer", ('infer "$campaign"', 'report "$campaign"'), fitting, site, threads),
    ]


def write_scripts(
    folder: Path,
    config: Path,
    campaign: Path,
    jobs: list[Job],
    site: Slurm,
    python: Path | None = None,
) -> Path:
    """Return the script that submits them. Without `python`, they take eorhpc from the PATH."""
    templates = Environment(
        loader=PackageLoader("eorhpc.campaign"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["quote"] = lambda value: shlex.quote(str(value))
    program = [str(python), "-P", "-m", "eorhpc"] if python else ["eorhpc"]
    templates.globals |= {
        "format_version": FORMAT_VERSION,
        "site": dict(site),
        "config": config,
        "campaign": campaign,
        "programs": python and python.parent,
        "launcher": shlex.join([*site.launcher, *program]),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name in STAGES:
        (folder / f"{name}.sbatch").unlink(missing_ok=True)
    for job in jobs:
        write_text(folder / f"{job.name}.sbatch", templates.get_template("job.sh").render(job=job))
    write_text(
        submit := folder / "submit.sh", templates.get_template("submit.sh").render(jobs=jobs)
    )
    submit.chmod(submit.stat().st_mode | 0o100)
    return submit


def job_rows(jobs: list[Job]) -> list[list[str]]:
    rows = [["Job", "Nodes × ranks × threads", "Memory a node", "Predicted", "Limit"]]
    for job in jobs:
        name = f"{job.name} × {job.parts}" if job.parts else job.name
        size = f"{job.nodes} × {job.ranks_per_node} × {job.threads}"
        memory = f"{job.megabytes * 2**20 / 1e9:.3g} GB"
        rows.append([name, size, memory, job.predicted, duration(60 * job.minutes)])
    return rows
