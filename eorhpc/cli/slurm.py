import shlex
import sys

from eorhpc.cli.options import ConfigSource, ModelCount, Out, Retry
from eorhpc.errors import InputError


def slurm(
    config: ConfigSource,
    /,
    *,
    out: Out,
    models: ModelCount = None,
    retry: Retry = False,
    array: int | None = None,
    nodes: int | None = None,
    account: str | None = None,
    partition: str | None = None,
) -> None:
    """Write job scripts for every stage into OUT/jobs, sized from the plan and [slurm].

    Parameters
    ----------
    array
        Simulate as a job array of this many parts, and not as one MPI job.
    nodes
        How many simulate, in place of what the plan suggests.
    account
        In place of the config's.
    partition
        In place of the config's.
    """
    from pathlib import Path

    from eorhpc.campaign.config_file import load_config
    from eorhpc.campaign.folder import CampaignFolder
    from eorhpc.campaign.ledger import Ledger
    from eorhpc.campaign.plan import steps
    from eorhpc.campaign.probe import measure_costs
    from eorhpc.campaign.sections import Slurm
    from eorhpc.campaign.slurm import job_rows, jobs_for, write_scripts
    from eorhpc.campaign.train import check_trainable
    from eorhpc.parallel.folder import claim_folder
    from eorhpc.parallel.world import World
    from eorhpc.tables import aligned

    settings, folder = load_config(config, models), CampaignFolder(out.resolve())
    if {"%", "\\"} & set(str(folder.path)):
        raise InputError(
            f"SLURM cannot keep its logs in {folder.path}. Use a path with no % or \\."
        )
    given = {"array": array, "nodes": nodes, "account": account, "partition": partition}
    given = {key: value for key, value in given.items() if value is not None}
    site = Slurm.from_table(settings.slurm.model_dump() | given, "slurm")
    settings = settings.model_copy(update={"slurm": site})
    check_trainable(settings.design.models, settings.design.test_models)
    kept, more = folder.admit(settings)
    plan = steps(settings, measure_costs(settings))
    if not (more or len(Ledger.read(folder, kept).to_run(retry))):
        plan = [step for step in plan if step.name != "N-body"]
    jobs = jobs_for(settings, plan, retry)
    with claim_folder(World(), out):
        folder.adopt(settings)
        submit = write_scripts(
            folder.jobs, folder.settings, folder.path, jobs, site, Path(sys.executable)
        )
    print(f"{aligned(job_rows(jobs))}\nSubmit them with {shlex.quote(str(submit))}")
