"""The third stage: constraints from a mock survey, measured statistics or published data."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from eorhpc.campaign.analysis import ANALYSES, FAULTS, Analysis, analyse, analyses_of, rank_shapes
from eorhpc.campaign.config import IDEAL, INFERRED, Config
from eorhpc.campaign.example import as_paper_data, example_model, require_signal, store_example
from eorhpc.campaign.folder import CampaignFolder
from eorhpc.campaign.forecast import Forecast
from eorhpc.campaign.measured import Measured, holds_limits, read_summaries
from eorhpc.campaign.misses import accuracy
from eorhpc.campaign.observer import Bands
from eorhpc.campaign.real_data import Comparison
from eorhpc.campaign.store import parameter_units, settings_of
from eorhpc.campaign.summary import SUMMARY_FORMAT, constraint_rows, remarks
from eorhpc.campaign.summary_forecast import AnyForecast, SummaryForecast, forecast_of
from eorhpc.campaign.trained import Trained
from eorhpc.campaign.unseen import bands_with_signal
from eorhpc.errors import InputError
from eorhpc.files import write_arrays, write_json
from eorhpc.inference import chain_files
from eorhpc.inference.likelihood import Likelihood
from eorhpc.inference.model import Data
from eorhpc.inference.prior import Prior
from eorhpc.parallel.world import World
from eorhpc.tables import aligned

TOO_SMALL = 'The "{}" errors leave out the covariance between bins, and so are too small.'
ONE_SEED = "The models share one seed, so the errors hold no scatter between seeds."
UNCORRECTED = "The limits are not corrected for signal loss, so they can exclude the true model."
OTHER_CELLS = (
    "The data's cells are {:.2g} Mpc and the models' {:.2g}. Both the power and the ionization "
    "depend on that, which can move a fit by many σ."
)
LIKE_CELLS = 1.3
FITTED_FORMAT = ("eorhpc fitted data", 1)


def infer(
    world: World, config: Config, folder: CampaignFolder, sources: Sequence[str] = ()
) -> None:
    """Fit `sources` and the config's [data] or, with neither, a mock of `config.truth`."""
    trained, chains = Trained(world, config, folder), folder.inference.path
    limits = [source for source in sources if config.has_cubes and holds_limits(source)]
    files = [Path(name) for name in sources if name not in limits]
    if len(files) > 1:
        raise InputError(f"{files[0]} and {files[1]} both hold measured statistics. Give one.")
    source = files[0] if files else None
    located = (str(Path(name).resolve()) if Path(name).exists() else name for name in limits)
    real = config.data.model_copy(update={"limits": (*config.data.limits, *located)})
    comparison = Comparison(trained, real) if real.is_given else None
    forecast, data, truth = None, None, None
    if source:
        forecast, data = _measured(world, trained, folder, source)
    elif not comparison:
        forecast = forecast_of(world, config, folder, trained)
        data, truth = _mock_survey(world, trained, forecast, folder)
    analyses = _analyses(forecast, data, comparison)

    def begin() -> None:
        old = [path for name in ANALYSES for path in chain_files.existing(chains / name)]
        fitted = {
            "data": source and hashlib.sha256(source.read_bytes()).hexdigest(),
            "real data": comparison and comparison.fingerprint(),
        }
        products = [folder.summary, folder.report, folder.example, folder.fitted, *old]
        folder.inference.begin(settings_of(folder, config, INFERRED) | fitted, products)

    world.on_root(begin)
    results = analyse(world, trained, analyses, chains)
    best = np.array(list(list(results.values())[-1]["best_fit"].values()))
    pictured = config.truth if truth else best
    if not forecast:  # limits are best met by having no signal at all
        pictured = _typical(chains / list(results)[-1], config.prior)
    if config.has_cubes:
        store_example(world, config, folder, pictured)
    redshifts = [None if np.isnan(z) else z for z in config.redshifts]
    summary: dict[str, Any] = {
        "redshift": redshifts[0],
        "redshifts": redshifts,
        "models": len(trained.campaign["parameters"]),
        "units": parameter_units(config),
        "data": source and source.name,
        "real_data": comparison and real.model_dump(mode="json"),
        "left_out": _left_out(trained, forecast, comparison),
        "observation": None,
        "volume": None,
        "error_model": forecast and forecast.kind,
        "own_covariance": data is not None and data.covariance is not None,
        "truth": truth,
        "fixed": config.prior.fixed,
        "emulator_error": accuracy(trained.campaign, trained.emulators),
        "analyses": results,
        "warnings": _warnings(results, forecast, data) + [UNCORRECTED] * (not real.loss_corrected),
        "shape_ranking": [],
    }
    if forecast and data:
        world.on_root(
            lambda: write_arrays(folder.fitted, forecast.fitted(data, best), *FITTED_FORMAT)
        )
    if isinstance(forecast, Forecast) and data:
        summary["observation"] = forecast.telescope.name
        summary["volume"] = np.squeeze(data.volume * config.grid.volume).tolist()
        summary["shape_ranking"] = rank_shapes(world, forecast, data, pictured)
    world.on_root(lambda: write_json(folder.summary, summary, *SUMMARY_FORMAT))
    lines = [aligned(constraint_rows(summary)), *remarks(summary, config.prior)]
    lines += [f"(!) {text}" for text in summary["warnings"]]
    world.say("\n".join([*lines, f"{folder.summary} holds these numbers."]))


def _typical(root: Path, prior: Prior) -> np.ndarray:
    """The sample nearest to the posterior's median."""
    samples = chain_files.read_chain(root, 0, prior)[0].samples
    points = prior.to_unit(samples)
    return samples[np.square(points - np.median(points, axis=0)).sum(axis=1).argmin()]


def _measured(
    world: World, trained: Trained, folder: CampaignFolder, source: Path
) -> tuple[AnyForecast, Data]:
    config = trained.config
    if config.has_cubes:
        measured = world.on_root(lambda: Measured.read(source, config))
        if config.inference.errors == "paper" and measured.observation != IDEAL:
            raise InputError(f'{source} has weighted modes, which errors = "paper" cannot fit.')
        config = config.with_inference(observation=measured.observation)
        data = world.on_root(lambda: measured.as_data(Bands(config, measured.observation)))
    forecast = forecast_of(world, config, folder, trained)
    if isinstance(forecast, SummaryForecast):
        data = read_summaries(source, forecast.names, forecast.noise)
    if not forecast.analyses(data):
        raise InputError(f"{source} has no value in the bins that the ranges in [inference] keep.")
    return forecast, data


def _mock_survey(
    world: World, trained: Trained, forecast: AnyForecast, folder: CampaignFolder
) -> tuple[Data, dict[str, float]]:
    """The mock and its truth. The paper's is noiseless, on the training seed."""
    config, truth = trained.config, trained.config.truth
    if forecast.kind == "paper":
        model = example_model(world, config, folder, truth)
        data, derived = (
            as_paper_data(model),
            trained.derived_from(model["neutral_fraction"][None, None]),
        )
    elif config.inference.mock == "mean":
        data, derived = forecast.mean_survey(truth), trained.derived(truth[None])
    else:
        count = forecast.disjoint_mocks(1, 1)
        mocks = forecast.mocks(world, folder.mock, np.tile(truth, (count, 1)), count)
        data, derived = mocks.data(0), trained.derived_from(mocks.neutral_fraction)
    most_neutral = derived.get(chain_files.neutral_names(config.redshifts)[-1])
    if config.has_cubes and most_neutral is not None:
        require_signal(most_neutral[0], is_emulated=config.inference.mock == "mean")
    return data, config.named(truth) | {name: float(each[0]) for name, each in derived.items()}


def _analyses(
    forecast: AnyForecast | None, data: Data | None, comparison: Comparison | None
) -> dict[str, Analysis]:
    """Measured statistics are each joined by all the other data."""

    def joined(analysis: Analysis, terms: list[str]) -> Analysis:
        if not comparison:
            return analysis
        size = sum(comparison.terms[name].size for name in terms)
        return Analysis(
            analysis.bins, lambda near: comparison.added_to(analysis.near(near), terms), size
        )

    if forecast and data:
        terms = comparison.used if comparison else []
        return {name: joined(each, terms) for name, each in analyses_of(forecast, data).items()}
    assert comparison
    if not comparison.used:
        reasons = "\n  ".join(comparison.left_out)
        raise InputError(f"None of the data can be compared with this campaign:\n  {reasons}")
    nothing = Analysis(0, lambda near: Likelihood.of_nothing())
    return {name: joined(nothing, terms) for name, terms in comparison.analyses().items()}


def _left_out(
    trained: Trained, forecast: AnyForecast | None, comparison: Comparison | None
) -> list[str]:
    usable = bands_with_signal(trained.config, trained.campaign)
    ionized = np.array(trained.config.redshifts)[~usable & bool(forecast)]
    bands = [f"The band at z = {z:g}: too few models are neutral there" for z in ionized]
    return bands + (comparison.left_out if comparison else [])


def _warnings(
    analyses: dict[str, Any], forecast: AnyForecast | None, data: Data | None
) -> list[str]:
    warnings = [
        f"{ANALYSES[name]}: {FAULTS[fault]}"
        for name, analysis in analyses.items()
        for fault in analysis["faults"]
    ]
    if isinstance(forecast, SummaryForecast):
        warnings += [ONE_SEED] * (forecast.config.simulation.realisations == "shared")
    elif forecast and data and forecast.kind != "ensemble" and data.covariance is None:
        warnings.append(TOO_SMALL.format(forecast.kind))
    if isinstance(forecast, Forecast) and data and data.cell_size:
        own = forecast.config.grid.box_size[0] / forecast.config.grid.shape[0]
        if not 1 / LIKE_CELLS < data.cell_size / own < LIKE_CELLS:
            warnings.append(OTHER_CELLS.format(data.cell_size, own))
    return warnings
