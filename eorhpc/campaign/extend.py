"""More models, placed where the emulators are worst."""

import numpy as np
from scipy.spatial import KDTree

from eorhpc.campaign.config import Config, dataset_name
from eorhpc.campaign.folder import CampaignFolder
from eorhpc.campaign.realisations import require_joined_tiles
from eorhpc.campaign.simulate import simulate
from eorhpc.campaign.store import neutral_fractions, read_campaign
from eorhpc.campaign.train import is_trained, load_emulators, train
from eorhpc.campaign.user_function import SUMMARIES
from eorhpc.errors import InputError
from eorhpc.parallel.world import World
from eorhpc.streams import stream

CANDIDATES_FOR_EACH = 20
MOST_ADDED = 2000
#: Below this neutral fraction σ vanishes, and an error in σ would draw every new model there.
LEAST_ADDED_NEUTRAL = 0.08


def extend(world: World, config: Config, folder: CampaignFolder, count: int) -> None:
    world.on_root(lambda: _plan(config, folder, count))
    simulate(world, config, folder)
    train(world, config, folder)
    world.say(f"Run `eorhpc infer {folder.path}` and then `eorhpc report` to use them.")


def _plan(config: Config, folder: CampaignFolder, count: int) -> None:
    """Add `count` models to the folder's design, unless added ones still await training."""
    if not 1 <= count <= MOST_ADDED:
        raise InputError(f"--models must be from 1 to {MOST_ADDED}, not {count}.")
    require_joined_tiles(config, folder)
    added = len(folder.added_models())
    if added and not is_trained(folder, config):
        print("Finishing the models that were added before. Run this again to add more.")
        return
    campaign, emulators = read_campaign(folder, config), load_emulators(folder, config)
    design = config.design_prior
    random = stream(config.design.seed, "added", config.design.models + added)
    points = random.random((max(2000, CANDIDATES_FOR_EACH * count), len(design.names)))
    if config.has_cubes and "neutral_fraction" in emulators:
        neutral = emulators["neutral_fraction"].predict(design.from_unit(points))[:, -1]
        points = points[np.argsort(-neutral)[: max(count, np.sum(neutral > LEAST_ADDED_NEUTRAL))]]
    candidates = design.from_unit(points)

    known = ~campaign["is_test"] & (neutral_fractions(campaign)[:, -1] != 0)
    gaps, nearest = KDTree(design.to_unit(campaign["parameters"][known])).query(points)
    misses, seen = np.zeros(len(points)), ("delta2", "delta3") if config.has_cubes else ()
    for name in [dataset_name(config.observation, each) for each in seen] or [SUMMARIES]:
        if seen:
            sigma, bins = campaign[f"{name}_error"][known][nearest], config.observed_bins
            edges = bins.k_edges if name.endswith("delta2") else bins.k1_edges
            sigma[:, :, len(edges) - 1 :] = np.nan  # never fitted
            sigma = sigma.reshape(len(points), -1)
        else:
            sigma = campaign[name].std(axis=0)
        variance = np.array([np.diag(emulators[name].error_covariance(p)) for p in candidates])
        variance /= np.where(sigma > 0, sigma, np.nan) ** 2
        misses = np.fmax(misses, np.sqrt(np.nanmean(variance, axis=1)))

    # A model helps only near itself, so each choice makes its surroundings less pressing.
    chosen = []
    for _ in range(count):
        chosen.append(best := int(np.argmax(misses * gaps)))
        gaps = np.minimum(gaps, np.linalg.norm(points - points[best], axis=1))
    folder.add_models(candidates[chosen])
