"""The paper preset beside the published models: python -m benchmarks.paper_run FOLDER REFERENCE

FOLDER holds the preset's N-body run, and REFERENCE holds authors-models/models.npz. The figure and
each model's statistics go to FOLDER/comparison.
"""

import sys
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from eorhpc import bispectrum, power_spectrum
from eorhpc.campaign.config_file import load_config
from eorhpc.campaign.folder import CampaignFolder
from eorhpc.campaign.published import FIDUCIALS, NEUTRAL_FRACTIONS
from eorhpc.campaign.realisations import shared_snapshots
from eorhpc.parallel.shards import Shards
from eorhpc.parallel.tasks import run_tasks
from eorhpc.parallel.world import World
from eorhpc.report.page import COLOURS, new_figure, save_figure
from eorhpc.simulation.realisation import realise, reionize, source_field
from tests.simulation.matching import at_neutral_fraction
from tests.simulation.watson import counts_over_watson

PAPER, LAPTOP = load_config("paper"), load_config("laptop")
LAPTOP_BINS = len(LAPTOP.statistics.k_edges) - 1
#: Above this, a neutral fraction of two digits says little of N_ion.
MOST_NEUTRAL = 0.92


def coarsened(full):
    """The same gas and halos, in the laptop preset's cells."""
    cells, factor = LAPTOP.box.cells, full.box.cells // LAPTOP.box.cells
    places = np.array(np.unravel_index(full.halo_cells, full.density.shape)) // factor
    faces = full.face_shifts[:, :, ::factor].reshape(cells, factor, cells, factor, cells)
    return replace(
        full,
        box=LAPTOP.box,
        density=full.density.reshape((cells, factor) * 3).mean(axis=(1, 3, 5)),
        face_shifts=faces.mean(axis=(1, 3)) / factor,
        halo_cells=np.ravel_multi_index(places, (cells,) * 3),
    )


def source_bias(run, m_min):
    """Of the mass in halos above `m_min`, at k from 0.02 to 0.2/Mpc."""
    sources, options = (
        source_field(run, m_min),
        {"box_size": run.box.box_size, "k_edges": [0.02, 0.2]},
    )
    crossed = power_spectrum(sources / sources.mean(), cross=run.density, **options)
    return float(crossed.power[0] / power_spectrum(run.density, **options).power[0])


def measured(config, run, authors, model):
    """One published model at its own N_ion, and at its neutral fraction."""
    realisation = run()
    (m_min, n_ion, r_mfp), side = authors["z8_parameters"][model], realisation.box.box_size
    as_given = reionize(realisation, m_min, n_ion, r_mfp).neutral_fraction
    wanted = authors["z8_neutral_fraction"][model]
    guess = n_ion * (1 - wanted) / (1 - as_given)
    n_ion, matched = at_neutral_fraction(realisation, m_min, guess, r_mfp, wanted)
    shapes = bispectrum(matched.brightness, side, LAPTOP.statistics.k1_edges, threads=1)
    return {
        "neutral_fraction": as_given,
        "n_ion": n_ion,
        "delta2": power_spectrum(matched.brightness, side, config.statistics.k_edges).delta2,
        "delta3": shapes.delta3,
        "delta3_error": shapes.delta3_error,
    }


def figure_of(authors, paper, laptop):
    figure, panels = new_figure(1, 3, sharex=True)
    k, neutral = authors["k"], authors["z8_neutral_fraction"]
    ratios = {
        "This run over the published": paper["delta2"] / authors["z8_delta2"],
        "The same, times $x_{HI}^2$": paper["delta2"]
        / authors["z8_delta2"]
        * neutral[:, None] ** 2,
        "laptop over this run": laptop["delta2"] / paper["delta2"][:, :LAPTOP_BINS],
    }
    colours = ScalarMappable(Normalize(0.5, 1), "viridis")
    for axes, (title, rows) in zip(panels, ratios.items(), strict=True):
        for row, fraction in zip(rows, neutral, strict=True):
            axes.loglog(k[: len(row)], row, color=colours.to_rgba(fraction))
        axes.axhspan(0.85, 1.15, color=COLOURS[-1], alpha=0.1, linewidth=0)
        axes.set(title=title, xlabel="k [1/Mpc]", ylim=(0.4, 5))
        axes.set_yticks(ticks := [0.5, 1, 2, 4], map(str, ticks))
        axes.set_yticks([], minor=True)
    panels[0].set_ylabel("Ratio of Δ²")
    figure.colorbar(colours, ax=panels, label="Neutral fraction")
    return figure


def describe(authors, paper, laptop, coarse):
    neutral, given = authors["z8_neutral_fraction"], authors["z8_parameters"]
    print("k:", authors["k"])
    for name, factor in (("With", neutral[:, None] ** 2), ("Without", 1)):
        ratios = paper["delta2"] * factor / authors["z8_delta2"]
        misses = np.abs(ratios - 1)
        print(f"{name} the factor: median miss {np.median(misses):.1%}, largest {misses.max():.0%}")
        print("  by bin", np.median(misses, axis=0), "ratio", np.median(ratios, axis=0))
        print("  under 80% neutral", np.median(misses[neutral < 0.8]))
    print("Our N_ion over theirs:", np.sort((paper["n_ion"] / given[:, 1])[neutral < MOST_NEUTRAL]))
    for name, values in FIDUCIALS.items():
        row = np.abs(given / values - 1).sum(axis=1).argmin()
        ours = paper["neutral_fraction"][row], laptop["neutral_fraction"][row]
        print(f"{name}: published {NEUTRAL_FRACTIONS[name]}, this run and laptop {np.array(ours)}")
    for name, other in (("laptop", laptop), ("Its cells alone", coarse)):
        ratios = other["delta2"] / paper["delta2"][:, :LAPTOP_BINS]
        print(f"{name}, over this run: median miss {np.median(np.abs(ratios - 1)):.0%}")
        print("  over 85% neutral", np.median(ratios[neutral > 0.85], axis=0))
        print("  under", np.median(ratios[neutral < 0.85], axis=0), "at most", ratios.max(axis=0))
    print("laptop: N_ion", np.sort((laptop["n_ion"] / paper["n_ion"])[neutral < MOST_NEUTRAL]))
    gaps = np.abs(laptop["delta3"] - paper["delta3"])
    print("  Δ³ by k1, in σ", np.nanmedian(gaps / paper["delta3_error"], axis=(0, 2, 3)))
    print("  Δ³ by k1, relative", np.nanmedian(gaps / np.abs(paper["delta3"]), axis=(0, 2, 3)))


def main(folder, reference):
    world, place = World.connect(), folder.path / "comparison"
    authors = dict(np.load(reference / "authors-models/models.npz"))
    (full,) = shared_snapshots(world, PAPER, folder)
    runs = {
        "paper": lambda: full,
        "laptop": cache(lambda: realise(LAPTOP.box, LAPTOP.cosmology, full.box.seed, 1e9)),
        "coarsened": cache(lambda: coarsened(full)),
    }
    count, results = len(authors["z8_parameters"]), []
    for name, run in runs.items():
        config, shards = PAPER if name == "paper" else LAPTOP, Shards(place / name)
        run_tasks(world, partial(measured, config, run, authors), count, shards, name)
        results.append(shards.load())
    if world.is_root:
        np.set_printoptions(precision=3, suppress=True, linewidth=120)
        edges = (10 * 2.0 ** np.arange(10) - 0.5) * full.box.particle_mass(full.cosmology)
        print(len(full.halo_masses), "halos; over Watson:", *counts_over_watson(full, 1, edges))
        describe(authors, *results)
        for m_min in (2e9, 1e10, 5e10):
            hybrid, resolved = (
                source_bias(runs[name](), m_min) for name in ("laptop", "coarsened")
            )
            print(f"Bias above {m_min:g}: {resolved:.2f}, and laptop's {hybrid:.2f}")
        save_figure(place / "paper-run.png", figure_of(authors, *results[:2]))


if __name__ == "__main__":
    main(CampaignFolder(Path(sys.argv[1])), Path(sys.argv[2]))
