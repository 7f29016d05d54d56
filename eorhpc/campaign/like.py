"""A campaign's bins and mode weights, for `eorhpc stats --like` to measure other cubes with."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from eorhpc.campaign.config_file import load_config
from eorhpc.campaign.folder import CampaignFolder
from eorhpc.campaign.observer import observation_weights
from eorhpc.errors import InputError
from eorhpc.statistics.request import Request


def edges_like(source: Path, names: Sequence[str]) -> dict[str, Any]:
    """The observed bins of a campaign's folder, config or preset."""
    config = CampaignFolder(source).config() if source.is_dir() else load_config(source)
    edges = {name: getattr(config.statistics, name) for name in names}
    request = Request(**edges | config.observed_bins.as_settings).checked(config.grid, copies=0)
    return {name: getattr(request, name) for name in names}


def weights_like(folder: Path | None, observation: str, redshifts: list[float]) -> list[Callable]:
    """The observation's, at the campaign's redshift that is nearest to each of `redshifts`."""
    if not (folder and folder.is_dir()):
        raise InputError(
            "--observation needs --like with a campaign's folder, such as results/paper."
        )
    own = CampaignFolder(folder).config().redshifts
    if len(own) > 1 and any(map(math.isnan, redshifts)):
        raise InputError(f"{folder} has several redshifts. Give the cubes' with --redshift.")
    nearest = [min(own, key=lambda z: abs(z - redshift)) for redshift in redshifts]
    weights = {z: observation_weights(folder, observation, z) for z in set(nearest)}
    return [weights[z] for z in nearest]
