"""The last stage: a campaign's report.html."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from eorhpc.campaign.analysis import ANALYSES
from eorhpc.campaign.config import INFERRED, Config
from eorhpc.campaign.example import read_example
from eorhpc.campaign.folder import CampaignFolder
from eorhpc.campaign.infer import FITTED_FORMAT
from eorhpc.campaign.ledger import Ledger
from eorhpc.campaign.lightcone import lightcone_of
from eorhpc.campaign.misses import QUOTED_ABOVE, quote_accuracy
from eorhpc.campaign.real_data import Comparison
from eorhpc.campaign.sections import RealData
from eorhpc.campaign.store import at_band, settings_of
from eorhpc.campaign.summary import SUMMARY_FORMAT, constraint_rows, remarks
from eorhpc.campaign.trained import Trained
from eorhpc.errors import InputError
from eorhpc.files import read_arrays, read_json
from eorhpc.inference.chain_files import read_chain
from eorhpc.parallel.world import World
from eorhpc.report import emulator_plots, forecast_plots, limit_plots, simulation_plots
from eorhpc.report.corner import corner
from eorhpc.report.lightcone_plots import band_spectra, lightcone_picture
from eorhpc.report.page import Arrays, embed, embed_all, write_page
from eorhpc.report.summary_plots import summaries_and_fit
from eorhpc.simulation.lightcone_statistics import band_statistics

Drawings = dict[str, Callable[[], Figure]]
DRAWN_SAMPLES = 1000


def report(world: World, config: Config, folder: CampaignFolder) -> None:
    trained, chains = Trained(world, config, folder), folder.inference.path
    if not folder.inference.holds(settings_of(folder, config, INFERRED), [folder.summary]):
        raise folder.inference.missing("infer")
    summary = read_json(folder.summary, *SUMMARY_FORMAT)
    analyses, truth = list(summary["analyses"]), config.truth if summary["truth"] else None
    best = np.array(list(summary["analyses"][analyses[-1]]["best_fit"].values()))
    pictured, band = best if truth is None else truth, 0
    drawings: Drawings = {"corner": lambda: corner(chains, analyses, config, truth)}
    if len(analyses) > 2 and not summary.get("real_data"):
        drawings["tightest"] = lambda: corner(chains, analyses, config, truth, tightest=2)
    if config.has_cubes:
        example = read_example(folder.example)
        pictured, band = example["parameters"], int(example.get("band", 0))
        drawings |= _of_cubes(trained, folder, summary, example, band)
        drawings |= _of_the_history(trained, folder, summary)
    else:
        fitted = read_arrays(folder.fitted, *FITTED_FORMAT)
        drawings["fit"] = lambda: summaries_and_fit(fitted, trained.campaign)
    if len(config.parameters) > 1:
        drawings["design"] = lambda: simulation_plots.design(
            at_band(trained.campaign, band), config, pictured
        )
    pictures = embed_all(world, drawings)
    if (
        config.box
        and len(config.redshifts) > 1
        and (cone := lightcone_of(world, config, folder, pictured))
    ):
        bands = band_statistics(cone, k_edges=config.statistics.k_edges, bispectrum=False)
        pictures |= {
            "lightcone": embed(lightcone_picture(cone)),
            "bands": embed(band_spectra(bands)),
        }
    content = {
        "config": config,
        "summary": summary,
        "constraints": constraint_rows(summary),
        "remarks": remarks(summary, config.prior),
        "ledger": world.on_root(lambda: Ledger.read(folder, config)),
        "shown_redshift": config.redshifts[band],
        "shipped_example": folder.is_as_shipped and config.named(pictured),
        "titles": ANALYSES,
        "accuracy": quote_accuracy(summary["emulator_error"]),
        "quoted_above": QUOTED_ABOVE if "neutral_fraction" in trained.emulators else None,
        "pictures": pictures,
    }
    world.on_root(lambda: write_page(folder.report, "campaign.html", **content))
    world.say(f"Open {folder.report} for the plots.")


def _of_cubes(
    trained: Trained, folder: CampaignFolder, summary: dict[str, Any], example: Arrays, band: int
) -> Drawings:
    config, emulators = trained.config, trained.emulators
    models = at_band(trained.campaign, band)
    drawings: Drawings = {
        "map": lambda: simulation_plots.map_and_halos(example, config, config.redshifts[band]),
        "spectra": lambda: simulation_plots.spectra(models, example),
        "shapes": lambda: emulator_plots.shape_maps(models, example, emulators["delta3"], band),
        "errors": lambda: emulator_plots.emulator_errors(
            trained.campaign, emulators, summary["observation"] or config.observation
        ),
    }
    if summary["observation"]:
        fitted = read_arrays(folder.fitted, *FITTED_FORMAT)
        drawings["fit"] = lambda: forecast_plots.data_and_fit(fitted, config.redshifts)
    if ranking := summary["shape_ranking"]:
        drawings["worth"] = lambda: forecast_plots.shape_worth(ranking, models)
    return drawings


def _of_the_history(trained: Trained, folder: CampaignFolder, summary: dict[str, Any]) -> Drawings:
    """The last analysis's models beside any real data."""
    config, name, drawings = trained.config, list(summary["analyses"])[-1], Drawings()
    samples = read_chain(folder.inference.path / name, 0, config.prior)[0].samples
    samples, label = samples[:: len(samples) // DRAWN_SAMPLES + 1], "posterior"
    data = Comparison(trained, RealData.from_table(summary.get("real_data") or {}, "data"))
    if data.data.is_given and not folder.inference.holds({"real data": data.fingerprint()}, []):
        raise InputError(
            "A file of limits has changed since it was fitted. Run `eorhpc infer` again."
        )
    if limits := data.limits:
        drawings["limits"] = lambda: limit_plots.limits_and_models(
            limits, data.spectra(samples), label
        )
    if by_volume := trained.emulators.get("neutral_volume_fraction"):
        neutral, points = by_volume.predict(samples).clip(0, 1), data.fractions
        drawings["history"] = lambda: limit_plots.history_and_measurements(
            np.array(config.redshifts), neutral, points.used, points.unused, label
        )
    return drawings
