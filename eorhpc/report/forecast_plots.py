"""Pictures of what a fit was given: the data, their errors, and the worth of each shape."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from eorhpc.report.page import COLOURS, Arrays, new_figure, plain_log_ticks


def data_and_fit(fitted: Arrays, redshifts: Sequence[float]) -> Figure:
    """Δ² and the isosceles Δ³ of the largest triangles, with Gaussian errors, beside the fit."""
    figure, (left, right) = new_figure(1, 2, height=4)
    several = len(redshifts) > 1
    rows = {name: values if several else values[None] for name, values in fitted.items()}
    size = np.flatnonzero(np.isfinite(rows["delta3_model"]).any(axis=(0, 2, 3)))[-1]
    cosines = (fitted["cos_edges"][1:] + fitted["cos_edges"][:-1]) / 2
    shades = colormaps["viridis"](np.linspace(0, 0.9, len(redshifts)))
    for band, redshift in enumerate(redshifts):
        line, dots = (shades[band],) * 2 if several else (COLOURS[0], COLOURS[3])
        labels = (f"z = {redshift:g}", None) if several else ("best fit", "data")
        panels = ((left, "delta2", rows["k"][band], ...), (right, "delta3", cosines, (size, -1)))
        for axes, name, x, part in panels:
            data, error, model = (rows[name + end][band][part] for end in ("", "_error", "_model"))
            axes.plot(x, model, color=line, label=labels[0])
            axes.errorbar(x, data, error, fmt="o", color=dots, label=labels[1])
    left.set(xscale="log", xlabel="$k$ [1/Mpc]", ylabel=r"$\Delta^2$ [mK$^2$]")
    plain_log_ticks(left.xaxis)
    left.set_title("Power spectrum")
    left.legend()
    low, high = fitted["k1_edges"][size : size + 2]
    right.set(xlabel=r"$\cos\theta$", ylabel=r"$\Delta^3$ [mK$^3$]")
    right.set_title(f"Bispectrum in the last n bin, $k_1$ = {low:.2g} to {high:.2g}/Mpc")
    return figure


def shape_worth(ranking: list[dict[str, Any]], campaign: Arrays) -> Figure:
    figure, axes = new_figure(height=4.2)
    figure.set_figwidth(6.5)
    n_edges, cos_edges = campaign["n_edges"], campaign["cos_edges"]
    bits = np.full((len(n_edges) - 1, len(cos_edges) - 1), np.nan)
    for shape in ranking:
        place = n_edges.searchsorted(shape["n"][0]), cos_edges.searchsorted(shape["cos"][0])
        bits[place] = shape["bits"]
    mesh = axes.pcolormesh(cos_edges, n_edges, bits, cmap="viridis")
    axes.set(xlabel=r"$\cos\theta$", ylabel="$n = k_2/k_1$", facecolor="0.85")
    figure.colorbar(mesh, label="bits added to the power spectrum")
    return figure
