from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from eorhpc.cli.options import Ranks
from eorhpc.errors import InputError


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
    from eorhpc.campaign.config_file import load_config, preset_names
    from eorhpc.campaign.finished import adopt_finished, archive_for
    from eorhpc.campaign.folder import CampaignFolder, run_stage
    from eorhpc.campaign.infer import infer
    from eorhpc.campaign.train import is_trained, train
    from eorhpc.parallel.folder import claim_folder

    stage = partial(infer, sources=data or ())
    # A campaign's folder may have a preset's name.
    is_campaign = out is None and CampaignFolder(source).settings.exists()
    is_preset = str(source) in preset_names() and not is_campaign
    if not (is_preset or source.is_file()):
        if out:
            raise InputError(f"--out goes with a config, and {source} is no file or preset.")
        return run_stage(world, stage, source)
    config = world.on_root(lambda: load_config(source))
    is_stored = source.suffix == ".json"
    folder = CampaignFolder(out or (source.parent if is_stored else Path("results", source.stem)))
    world.on_root(lambda: archive_for(config, folder))  # refuses before it makes a folder
    with claim_folder(world, folder.path):
        config = world.on_root(partial(adopt_finished, config, folder))
        if not world.on_root(lambda: is_trained(folder, config)):
            train(world, config, folder)
        return stage(world, config, folder)
