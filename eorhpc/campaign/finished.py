"""A finished campaign under another config: the one in a folder, or one that comes with eorhpc."""

import zipfile
from pathlib import Path

from eorhpc.campaign.config import SIMULATED, Config
from eorhpc.campaign.config_file import load_config, preset_names
from eorhpc.campaign.folder import CampaignFolder
from eorhpc.errors import InputError
from eorhpc.files import replacing
from eorhpc.inputs import differences, read_inputs
from eorhpc.shipped import ARCHIVES


def locate(source: Path, out: Path | None) -> tuple[Config | None, CampaignFolder]:
    """The config that `source` names, if it is no campaign's folder, and the folder to work in."""
    is_campaign = out is None and CampaignFolder(source).settings.exists()  # whatever its name
    if is_campaign or not (source.is_file() or str(source) in preset_names()):
        if out:
            raise InputError(f"--out goes with a config, and {source} is no file or preset.")
        return None, CampaignFolder(source)
    default = source.parent if source.suffix == ".json" else Path("results", source.stem)
    config, folder = load_config(source), CampaignFolder(out or default)
    _archive_for(config, folder)  # refuses before anything is written
    return config, folder


def _archive_for(config: Config, folder: CampaignFolder) -> Path | None:
    """The shipped campaign that has the models of `config`. None if `folder` has its own."""
    if folder.admit(config)[1]:
        raise InputError("This config adds models. Simulate them with `eorhpc run`.")
    if folder.has_work():
        return None
    reasons = []
    for name, archive in ARCHIVES.items():
        shipped = Config.from_table(read_inputs(zipfile.Path(archive, folder.settings.name)), name)
        if not (changes := differences(shipped.tables(SIMULATED), config.tables(SIMULATED))):
            return archive
        more = f", and {len(changes) - 1} more settings differ" * (len(changes) > 1)
        reasons.append(f"They are not those of `{name}`, which comes trained: {changes[0]}{more}.")
    lines = [f"{folder.path} holds no models for this config.", *reasons]
    raise InputError("\n".join([*lines, "Simulate them with `eorhpc run`."]))


def adopt_finished(config: Config, folder: CampaignFolder) -> Config:
    """Make `config` the folder's, if that needs no new model."""
    if archive := _archive_for(config, folder):
        _unpack(archive, folder)
    return folder.adopt(config)


def _unpack(archive: Path, folder: CampaignFolder) -> None:
    with zipfile.ZipFile(archive) as files:
        # The models go last: a folder without them is unpacked again.
        for name in sorted(files.namelist(), key=folder.campaign.name.__eq__):
            (path := folder.path / name).parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as partial:
                partial.write_bytes(files.read(name))
