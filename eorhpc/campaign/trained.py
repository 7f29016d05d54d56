"""A trained campaign, loaded on every rank."""

import numpy as np

from eorhpc.campaign.config import Config
from eorhpc.campaign.folder import CampaignFolder
from eorhpc.campaign.store import read_campaign
from eorhpc.campaign.train import load_emulators
from eorhpc.inference.chain_files import neutral_names
from eorhpc.inference.history_likelihoods import gives_depth
from eorhpc.inference.optical_depth import optical_depth
from eorhpc.parallel.world import World


class Trained:
    def __init__(self, world: World, config: Config, folder: CampaignFolder) -> None:
        self.config = config
        self.campaign = world.on_root(lambda: read_campaign(folder, config))
        self.emulators = world.on_root(lambda: load_emulators(folder, config))

    def derived(self, parameters: np.ndarray) -> dict[str, np.ndarray]:
        """What a chain holds beside each row of `parameters`."""
        if "neutral_fraction" not in self.emulators:
            return {}
        return self.derived_from(self.emulators["neutral_fraction"].predict(parameters).clip(0, 1))

    def derived_from(self, neutral: np.ndarray) -> dict[str, np.ndarray]:
        """The same, from neutral fractions by model and redshift."""
        if "neutral_fraction" not in self.emulators:
            return {}
        config = self.config
        derived = dict(zip(neutral_names(config.redshifts), neutral.T, strict=True))
        if gives_depth(config.redshifts) and not config.varies_background:
            derived["optical_depth"] = optical_depth(config.redshifts, neutral, config.cosmology)
        return derived
