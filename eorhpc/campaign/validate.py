"""Fits many independent mocks, and counts how often the intervals hold the truth."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from eorhpc.campaign.analysis import ANALYSES, analyses_of
from eorhpc.campaign.config import INFERRED, Config
from eorhpc.campaign.folder import CampaignFolder, Stage
from eorhpc.campaign.forecast import Forecast
from eorhpc.campaign.published import fiducial_models
from eorhpc.campaign.resources import check_unseen
from eorhpc.campaign.store import settings_of
from eorhpc.campaign.summary_forecast import AnyForecast, forecast_of
from eorhpc.campaign.trained import Trained
from eorhpc.campaign.unseen import boxes_for
from eorhpc.errors import InputError
from eorhpc.files import write_json
from eorhpc.inference.coverage import describe_coverage, truth_ranks
from eorhpc.inference.likelihood import settle
from eorhpc.parallel.shards import Shards
from eorhpc.parallel.tasks import run_tasks
from eorhpc.parallel.world import World
from eorhpc.streams import stream
from eorhpc.tables import aligned

FORMAT = ("eorhpc validation", 1)
ENOUGH_MOCKS = 150
#: For one redshift and for several. Early on all models look alike, so mocks that share a box there
#: share their error too, and it takes more boxes to tell chance from a fault.
REALISATIONS = (32, 96)
VALIDATED = ("power", "all_shapes", "joint", "summaries")


@dataclass(frozen=True)
class Trial:
    truths: str  # "prior", "truth" or "paper"
    mocks: int  # at least this many
    realisations: int | None  # about this many unseen boxes are dealt out to them
    errors: str | None = None  # in place of the config's
    analyses: tuple[str, ...] = ()  # the only ones to test


def _truths(config: Config, source: str, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each mock's parameters, and the name of the group that it is counted in."""
    if source == "prior":
        points = stream(config.inference.seed, "truths").random((count, len(config.prior.free)))
        return config.prior.from_unit(points), np.full(count, "prior")
    models = fiducial_models(config) if source == "paper" else {"truth": config.truth}
    groups = np.resize(list(models), count)
    return np.array([models[name] for name in groups]), groups


def validate(world: World, config: Config, folder: CampaignFolder, trial: Trial) -> Path:
    """Fit the trial's mocks, and return the JSON file of their coverage."""
    truths_from, mocks, realisations = trial.truths, trial.mocks, trial.realisations
    if realisations is None:
        realisations = REALISATIONS[len(config.redshifts) > 1]
    if mocks < 10 or realisations < 1:
        raise InputError("validate needs at least 10 mocks, and 1 realisation.")
    config = config.with_inference(errors=trial.errors or config.inference.errors)
    _truths(config, truths_from, 1)  # refuses bad ones before an ensemble is simulated
    world.on_root(lambda: check_unseen(config, world.node_size, "So it cannot be validated."))
    forecast = forecast_of(world, config, folder, Trained(world, config, folder))
    prior, seed = config.prior, config.inference.seed
    offered = [n for n in forecast.analyses(forecast.mean_survey(config.truth)) if n in VALIDATED]
    if unknown := set(trial.analyses) - set(offered):
        raise InputError(f"--analysis must be {' or '.join(offered)}, not {unknown.pop()!r}.")
    analyses = [name for name in offered if name in (trial.analyses or offered)]
    disjoint = forecast.disjoint_mocks(realisations, mocks)
    truths, groups = _truths(config, truths_from, math.ceil(mocks / disjoint) * disjoint)
    place = folder.validation / f"{truths_from}-boxes"
    made = forecast.mocks(world, place, truths, disjoint, any_errors=True)

    def fit(mock: int) -> dict[str, np.ndarray]:
        each = analyses_of(forecast, made.data(mock))
        return {
            name: truth_ranks(
                settle(each[name].near, prior)[0], prior, truths[mock], stream(seed, name, mock)
            )
            for name in analyses
        }

    name = f"{truths_from}-{forecast.kind}"
    fits = Shards(folder.validation / name)
    settings = settings_of(folder, config, INFERRED) | {"mocks": len(truths), "disjoint": disjoint}
    settings["analysis"] = ",".join(trial.analyses) or None
    world.on_root(lambda: Stage(fits.folder).begin(settings, fits.paths()))
    run_tasks(world, fit, len(truths), fits, "Mocks fitted")
    ranks = world.on_root(fits.load)
    neutral = np.squeeze(made.neutral_fraction)
    result = {
        "error_model": forecast.kind,
        "realisations": made.realisations,
        "caveats": _caveats(forecast, groups),
        "parameters": prior.free,
        "coverage": {
            group: {a: describe_coverage(ranks[a][groups == group], prior.free) for a in analyses}
            for group in dict.fromkeys(groups.tolist())
        },
        "truths": truths.tolist(),
        "neutral_fraction": neutral.tolist() if np.isfinite(neutral).all() else None,
        "ranks": {analysis: ranks[analysis].tolist() for analysis in analyses},
    }
    path = folder.validation / f"{name}.json"
    world.on_root(lambda: write_json(path, result, *FORMAT))
    world.say(_describe(result, groups))
    return path


def _caveats(forecast: AnyForecast, groups: np.ndarray) -> list[str]:
    caveats, kept = [], 1
    if isinstance(forecast, Forecast):
        kept = np.sqrt(boxes_for(forecast.bands.volumes) / forecast.bands.volumes.mean())
    if np.unique_counts(groups).counts.min() < ENOUGH_MOCKS:
        caveats.append(f"With under {ENOUGH_MOCKS} mocks a table, chance alone often fails it.")
    if kept < 0.8:
        caveats.append(
            f"The survey is so large that its mocks lean on the model itself, and show only "
            f"{kept:.0%} of any bias in it. Passing tests the scatter alone."
        )
    return caveats


def _describe(result: dict[str, Any], groups: np.ndarray) -> str:
    names, tables = result["parameters"], []
    for group, analyses in result["coverage"].items():
        heading = f"{np.sum(groups == group)} mocks, {group}: 68% and 95% cover"
        rows = [[heading, *names, "calibrated", "if halved", "if doubled"]]
        for analysis, scales in analyses.items():
            found = scales["as_stated"]
            shares = [f"{found['covered_68'][n]:.0%} {found['covered_95'][n]:.0%}" for n in names]
            verdicts = [scales[scale]["passes"] for scale in ("as_stated", "halved", "doubled")]
            rows.append([ANALYSES[analysis], *shares, *("yes" if v else "no" for v in verdicts)])
        tables.append(aligned(rows))
    return "\n\n".join([*tables, *(f"(!) {caveat}" for caveat in result["caveats"])])
