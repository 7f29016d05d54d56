"""Pictures of a campaign's simulation: a map, the halos, the design and the spectra."""

from itertools import combinations
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from eorhpc.campaign.config import Config
from eorhpc.inference.chain_files import label
from eorhpc.report.page import COLOURS, Arrays, new_figure, plain_log_ticks
from eorhpc.simulation.mass_function import halo_abundance

NEUTRAL_LABEL = f"${label('neutral_fraction')}$"
MOST_CURVES, MOST_POINTS, MOST_PAIRS = 600, 3000, 6


def draw_slice(axes: Any, example: Arrays, box_size: float) -> None:
    picture = example["slice"]
    low, high = np.percentile(picture, [0.5, 99.5])
    colours = (
        {"cmap": "magma", "vmax": high or None}
        if high >= -low
        else {"cmap": "magma_r", "vmin": low}
    )
    image = axes.imshow(picture, origin="lower", extent=(0, box_size) * 2, **colours)
    axes.set(xlabel="line of sight [Mpc]", ylabel="Mpc")
    neutral = example["neutral_fraction"]
    axes.set_title("21-cm map" + f", {NEUTRAL_LABEL} = {neutral:.2f}" * bool(np.isfinite(neutral)))
    axes.figure.colorbar(image, label=r"$\delta T_{\rm b}$ [mK]")


def map_and_halos(example: Arrays, config: Config, redshift: float) -> Figure:
    """Only our own simulator has halos."""
    figure, panels = new_figure(1, 2 if config.box else 1, height=4.4, squeeze=False)
    draw_slice(panels[0, 0], example, config.grid.box_size[0])
    if not (box := config.box):
        figure.set_figwidth(5.5)
        return figure
    right = panels[0, 1]
    edges, counts = example["mass_edges"], example["halo_counts"]
    masses, per_halo = np.sqrt(edges[1:] * edges[:-1]), 1 / np.diff(np.log(edges)) / box.box_size**3
    shown = np.arange(len(counts)) <= np.flatnonzero(counts).max(initial=1)
    fit = halo_abundance(masses[shown], redshift, config.cosmology_at(example["parameters"]))
    right.loglog(masses[shown], fit, color="black", label="Watson et al. 2013")
    found = np.where(counts, counts, np.nan)
    right.errorbar(masses, found * per_halo, np.sqrt(found) * per_halo, fmt="o", label="simulated")
    right.set(xlabel=r"$M$ [$M_\odot$]", ylabel=r"d$n$/d ln $M$ [Mpc$^{-3}$]")
    right.set_title("Halo mass function")
    right.legend()
    return figure


def design(campaign: Arrays, config: Config, starred: np.ndarray) -> Figure:
    prior, test = config.design_prior, campaign["is_test"]
    pairs = sorted(combinations(range(len(prior.names)), 2), key=lambda pair: pair[1] - pair[0])
    pairs, shown = (
        sorted(pairs[:MOST_PAIRS]),
        np.arange(len(test)) % (len(test) // MOST_POINTS + 1) == 0,
    )
    neutral = np.nan_to_num(campaign["neutral_fraction"], nan=0.3)
    figure, panels = new_figure(-(-len(pairs) // 3), 3, height=3.4, squeeze=False)
    for axes, pair in zip(panels.flat, pairs, strict=False):
        for chosen, marker, edge in ((~test & shown, "o", "none"), (test & shown, "s", "black")):
            points = axes.scatter(
                *campaign["parameters"][chosen][:, pair].T,
                c=neutral[chosen],
                s=16, marker=marker, edgecolors=edge, vmin=0, vmax=1,
            )  # fmt: skip
        axes.plot(*starred[list(pair)], "*", color=COLOURS[3], markersize=15, mec="white")
        x, y = (prior.names[index] for index in pair)
        axes.set(xlabel=f"${label(x)}$", xscale=prior.ranges[x].scale)
        axes.set(ylabel=f"${label(y)}$", yscale=prior.ranges[y].scale)
        for axis in (axes.xaxis, axes.yaxis):
            if axis.get_scale() == "log":
                plain_log_ticks(axis)
    for axes in panels.flat[len(pairs) :]:
        axes.remove()
    if np.isfinite(campaign["neutral_fraction"]).all():
        figure.colorbar(points, ax=figure.axes, label=NEUTRAL_LABEL)
    return figure


def spectra(campaign: Arrays, example: Arrays) -> Figure:
    figure, (left, right) = new_figure(1, 2, height=4.4)
    k, shown = campaign["k"], np.flatnonzero(~(campaign["neutral_fraction"] <= 0.01))[:MOST_CURVES]
    curves = [np.column_stack([k, delta2]) for delta2 in campaign["delta2"][shown]]
    colours = colormaps["viridis"](np.nan_to_num(campaign["neutral_fraction"][shown], nan=0.3))
    left.add_collection(LineCollection(curves, colors=colours, linewidths=0.6, alpha=0.5))
    left.errorbar(
        k, example["delta2"], example["delta2_error"], fmt="o-", color=COLOURS[3], label="example"
    )
    left.set(xscale="log", yscale="log", xlabel="$k$ [1/Mpc]", ylabel=r"$\Delta^2$ [mK$^2$]")
    left.set_title("Spherical power spectrum")
    plain_log_ticks(left.xaxis)
    left.legend()
    if np.isfinite(campaign["neutral_fraction"]).all():
        figure.colorbar(ScalarMappable(Normalize(0, 1)), ax=left, label=NEUTRAL_LABEL)

    # A logarithmic axis cannot show an edge at 0, so that bin gets a neighbour's width.
    x, y = (
        np.where(edges > 0, edges, 0.6 * edges[1])
        for edges in (campaign["k_perp_edges"], campaign["k_par_edges"])
    )
    mesh = right.pcolormesh(x, y, example["cylindrical_power"].T, norm=LogNorm(), cmap="cividis")
    right.set(xscale="log", yscale="log", title="Cylindrical power of the example")
    right.set(xlabel=r"$k_\perp$ [1/Mpc]", ylabel=r"$k_\parallel$ [1/Mpc]")
    for axis in (right.xaxis, right.yaxis):
        plain_log_ticks(axis)
    figure.colorbar(mesh, label=r"$P$ [mK$^2$ Mpc$^3$]")
    return figure
