"""Models of a cheaper simulation that look like the campaign's, to take their covariance from."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from eorhpc.campaign.config import SIMULATED, Config
from eorhpc.campaign.folder import Stage
from eorhpc.campaign.resources import check_unseen
from eorhpc.campaign.simulator import open_simulator
from eorhpc.errors import InputError
from eorhpc.parallel.shards import Shards
from eorhpc.parallel.tasks import run_tasks
from eorhpc.parallel.world import World

#: Neutral fractions count as equal when they are this near.
MATCHED = 0.003
#: A small box ionizes in jumps, so only a miss of this size is refused.
UNLIKE = 0.1
MOST_TRIES = 30


def matching_n_ion(
    neutral_fraction: Callable[[float], float], n_ion: float, wanted: float
) -> float:
    """Search within a factor of ten of `n_ion`. The result is the last one that was tried."""
    low, high = n_ion / 10, n_ion * 10
    for _ in range(MOST_TRIES):
        found = neutral_fraction(tried := n_ion)
        if abs(found - wanted) < MATCHED:
            break
        low, high = (n_ion, high) if found > wanted else (low, n_ion)
        guess = n_ion * (1 - wanted) / max(1 - found, 1e-9)
        n_ion = guess if low < guess < high else (low * high) ** 0.5
    return tried


def matched_anchors(
    world: World, stand_in: Config, path: Path, anchors: np.ndarray, neutral: np.ndarray
) -> np.ndarray:
    """`anchors`, with the N_ion that makes each as `neutral` in the stand-in, on the same seed.

    They are [anchor, band, parameter] of hot gas, and the result is kept in `path`.
    """
    shards, column = Shards(path), stand_in.design_prior.names.index("n_ion")

    def begin() -> None:
        stage, settings = Stage(path), stand_in.tables(SIMULATED) | {"anchors": anchors.tolist()}
        if not (stage.holds(settings, []) and shards.paths()):
            check_unseen(stand_in, world.node_size)
        stage.begin(settings, shards.paths())

    def match(anchor: int, band: int) -> float:
        values = np.append(anchors[anchor, band], [np.inf] * stand_in.varies_spin)

        def neutral_fraction(n_ion: float) -> float:
            values[column] = n_ion
            return float(simulator(values, stand_in.simulation.seed, band)["neutral_fraction"])

        wanted = neutral[anchor, band]
        n_ion = matching_n_ion(neutral_fraction, values[column], wanted)
        if abs((found := neutral_fraction(n_ion)) - wanted) > UNLIKE:
            raise InputError(
                f"ensemble.stand_in is too unlike the campaign: the nearest that it comes to a "
                f"neutral fraction of {wanted:.2f} is {found:.2f}. Give it more particles."
            )
        return n_ion

    def match_all(task: int) -> dict[str, np.ndarray]:
        return {"n_ion": np.array([match(*place) for place in np.ndindex(neutral.shape)])}

    world.on_root(begin)
    with open_simulator(stand_in, world.threads) as simulator:
        run_tasks(world, match_all, 1, shards, "Matching the stand-in")
    matched = anchors.copy()
    matched[..., column] = world.on_root(lambda: shards.load()["n_ion"]).reshape(neutral.shape)
    return matched
