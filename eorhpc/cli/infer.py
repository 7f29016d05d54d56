from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from eorhpc.cli.options import Ranks


def infer(
    source: Annotated[Path, Parameter(name="dir")],
    /,
    *,
    data: list[str] | None = None,
    out: Path | None = None,
    world: Ranks,
) -> None:
    """Fit a mock survey or real data, into DIR/chains and DIR/summary.json.

    Parameters
    ----------
    source
        A campaign's folder. Or a config, whose models are in OUT or come with eorhpc, as those of
        the preset `paper` do.
    data
        What to fit in place of the mock: a file of statistics in the campaign's bins, or upper
        limits (an eor_limits file, the folder of `eorhpc pspec`, or hera-idr3). May be repeated.
    out
        The folder for a config. The default is results/ and the config's name.
    """
    from eorhpc.campaign.finished import adopt_finished, locate
    from eorhpc.campaign.folder import run_stage
    from eorhpc.campaign.infer import infer
    from eorhpc.campaign.resources import check_fit
    from eorhpc.campaign.train import is_trained, train
    from eorhpc.parallel.folder import claim_folder

    stage = partial(infer, sources=data or ())
    config, folder = world.on_root(lambda: locate(source, out))
    if config is None:
        return run_stage(world, stage, folder.path)
    if not data:
        check_fit(config, ranks_on_node=0)  # memory counts later, and only for what is missing
    with claim_folder(world, folder.path):
        config = world.on_root(partial(adopt_finished, config, folder))
        if not world.on_root(lambda: is_trained(folder, config)):
            train(world, config, folder)
        return stage(world, config, folder)
