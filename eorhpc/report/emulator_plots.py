"""Pictures of the emulators beside the simulations that they stand for."""

import numpy as np
from matplotlib.colors import SymLogNorm
from matplotlib.figure import Figure

from eorhpc.campaign.config import dataset_name
from eorhpc.campaign.misses import held_out_misses
from eorhpc.campaign.store import neutral_fractions
from eorhpc.emulation.emulator import Emulator
from eorhpc.report.page import COLOURS, Arrays, new_figure, plain_log_ticks
from eorhpc.report.simulation_plots import NEUTRAL_LABEL

MOST_SIZES = 5


def shape_maps(campaign: Arrays, example: Arrays, emulator: Emulator, band: int = 0) -> Figure:
    """Δ³ over triangle shapes, for one model and for the emulator at its parameters."""
    sizes = np.flatnonzero(campaign["n_triangles"].any(axis=(1, 2)))[-MOST_SIZES:]
    emulated = emulator.predict(example["parameters"])
    maps = {
        "simulated": example["delta3"],
        "emulated": emulated.reshape(-1, *example["delta3"].shape)[band],
    }
    figure, panels = new_figure(2, len(sizes), 2.9, squeeze=False, sharex=True, sharey=True)
    largest = np.nanmax(np.abs(example["delta3"])) or 1
    norm = SymLogNorm(10 ** np.floor(np.log10(largest) - 1.5), 2, vmin=-largest, vmax=largest)
    for row, (source, values) in zip(panels, maps.items(), strict=True):
        for axes, size in zip(row, sizes, strict=True):
            mesh = axes.pcolormesh(
                campaign["cos_edges"], campaign["n_edges"], values[size], norm=norm, cmap="RdBu_r"
            )
            low, high = campaign["k1_edges"][size : size + 2]
            axes.set_title(f"{source}\n$k_1$ = {low:.2g} to {high:.2g}/Mpc", fontsize="medium")
            axes.set_facecolor("0.85")
        row[0].set_ylabel("$n = k_2/k_1$")
    for axes in panels[-1]:
        axes.set_xlabel(r"$\cos\theta$")
    figure.colorbar(mesh, ax=panels, label=r"$\Delta^3$ [mK$^3$]")
    return figure


def held_out_spectra(campaign: Arrays, emulator: Emulator) -> Figure:
    """Seven test models, spread in neutral fraction."""
    figure, axes = new_figure(height=4.5)
    tests = np.flatnonzero(campaign["is_test"] & (campaign["neutral_fraction"] > 0))
    groups = np.array_split(tests[campaign["neutral_fraction"][tests].argsort()], len(COLOURS))
    for group, colour in zip(filter(len, groups), COLOURS, strict=False):
        model = group[len(group) // 2]
        label = f"{NEUTRAL_LABEL} = {campaign['neutral_fraction'][model]:.2f}"
        emulated = emulator.predict(campaign["parameters"][model])[0]
        axes.loglog(campaign["k"], emulated, color=colour, label=label)
        axes.plot(campaign["k"], campaign["delta2"][model], "o", color=colour)
    axes.set(xlabel="$k$ [1/Mpc]", ylabel=r"$\Delta^2$ [mK$^2$]")
    plain_log_ticks(axes.xaxis)
    axes.legend()
    return figure


def emulator_errors(campaign: Arrays, emulators: dict[str, Emulator], observation: str) -> Figure:
    """A point for each test model and redshift."""
    neutral, across = neutral_fractions(campaign)[campaign["is_test"]].ravel(), NEUTRAL_LABEL
    titles = {dataset_name(observation, f"delta{order}"): rf"$\Delta^{order}$" for order in (2, 3)}
    if "neutral_fraction" in emulators:
        titles["neutral_fraction"] = NEUTRAL_LABEL
    else:
        neutral, across = np.arange(len(neutral)), "test model"
    figure, panels = new_figure(1, len(titles), sharex=True)
    for axes, (name, title) in zip(panels, titles.items(), strict=True):
        misses = held_out_misses(campaign, emulators[name], name)
        values = np.ma.masked_invalid(misses.get("in_sigma", misses.get("absolute")))
        if "in_sigma" in misses:
            axes.plot(neutral, values.max(axis=1), "x", color=COLOURS[1], label="worst bin")
            axes.axhline(1, color="black", linewidth=0.8)
        axes.plot(neutral, np.ma.median(values, axis=1), "o", color=COLOURS[0], label="median bin")
        unit = "error / σ" if "in_sigma" in misses else "absolute error"
        axes.set(yscale="log", title=title, xlabel=across, ylabel=unit)
        axes.set_ylim(bottom=max(axes.get_ylim()[0], 1e-6))
    panels[0].legend()
    return figure
