"""Pictures of the results of `eorhpc stats`."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import SymLogNorm
from matplotlib.figure import Figure

from eorhpc.report.page import COLOURS, Arrays, new_figure, plain_log_ticks, save_figure

MOST_CURVES = 200
MOST_PANELS = 6
#: Where the limiting shapes are among the n and cos θ bins.
SHAPES = {"Equilateral": (-1, 0), "Squeezed": (-1, -1), "Stretched": (0, -1)}


def write_plots(stem: Path, arrays: Arrays, units: dict[str, str]) -> list[Path]:
    figures = {"power": power(arrays, units)}
    if "delta3" in arrays and arrays["n_triangles"].any():
        figures |= {
            "bispectrum": limiting_shapes(arrays, units),
            "shapes": all_shapes(arrays, units),
        }
    paths = [stem.with_name(f"{stem.name}-{kind}.png") for kind in figures]
    for path, figure in zip(paths, figures.values(), strict=True):
        save_figure(path, figure)
    return paths


def power(arrays: Arrays, units: dict[str, str]) -> Figure:
    orders = arrays.get("orders", [0])
    figure, (panels,) = new_figure(1, len(orders), height=4.4, squeeze=False)
    k = arrays["k"]
    _curves(panels[0], arrays, k, arrays["delta2"], arrays["delta2_error"])
    panels[0].set(title="Power spectrum", ylabel=_label(r"\Delta^2", units["delta2"]))
    for place, axes in list(enumerate(panels))[1:]:
        scaled = (
            arrays[n][:, place] * k**3 / (2 * np.pi**2) for n in ("multipoles", "multipoles_error")
        )
        _curves(axes, arrays, k, *scaled)
        ylabel = _label(rf"k^3 P_{orders[place]}/2\pi^2", units["delta2"])
        axes.set(title=rf"Multipole $\ell$ = {orders[place]}", ylabel=ylabel)
    for axes in panels:
        axes.set_xlabel("$k$ [1/Mpc]")
    _legend(figure, panels[0], arrays)
    return figure


def limiting_shapes(arrays: Arrays, units: dict[str, str]) -> Figure:
    figure, panels = new_figure(1, len(SHAPES), height=4.4)
    for axes, (name, (n, cos)) in zip(panels, SHAPES.items(), strict=True):
        values, errors = (arrays[dataset][:, :, n, cos] for dataset in ("delta3", "delta3_error"))
        _curves(axes, arrays, arrays["k1"][:, n, cos], values, errors)
        n_range, cos_range = (
            f"{arrays[edges][:-1][index]:g}–{arrays[edges][1:][index]:g}"
            for edges, index in (("n_edges", n), ("cos_edges", cos))
        )
        axes.set(title=f"{name}\n$n$ {n_range}, $\\cos\\theta$ {cos_range}", xlabel="$k_1$ [1/Mpc]")
    panels[0].set_ylabel(_label(r"\Delta^3", units["delta3"]))
    _legend(figure, panels[0], arrays)
    return figure


def all_shapes(arrays: Arrays, units: dict[str, str]) -> Figure:
    """The highest k1 bins, of the one cube or of the cubes' mean."""
    shown = np.flatnonzero(arrays["n_triangles"].any(axis=(1, 2)))[-MOST_PANELS:]
    figure, panels = new_figure(-(-len(shown) // 3), min(len(shown), 3), squeeze=False)
    mean, edges = arrays["delta3"].mean(axis=0), arrays["k1_edges"]
    top = np.nanmax(np.abs(mean[shown])) or 1
    norm = SymLogNorm(_decade(top / 300), vmin=-top, vmax=top)
    for axes, k1 in zip(panels.flat, shown, strict=False):
        mesh = axes.pcolormesh(
            arrays["cos_edges"], arrays["n_edges"], mean[k1], norm=norm, cmap="RdBu_r"
        )
        axes.set(xlabel=r"$\cos\theta$", ylabel="$n = k_2/k_1$", facecolor="0.8")
        axes.set_title(f"$k_1$ = {edges[k1]:.3g}–{edges[k1 + 1]:.3g} /Mpc")
    for axes in panels.flat[len(shown) :]:
        axes.remove()
    figure.colorbar(mesh, ax=figure.axes, label=_label(r"\Delta^3", units["delta3"]))
    count = len(arrays["files"])
    figure.suptitle(_names(arrays)[0] if count == 1 else f"Mean of {count} cubes")
    return figure


def _curves(
    axes: Any, arrays: Arrays, k: np.ndarray, values: np.ndarray, errors: np.ndarray
) -> None:
    filled = np.isfinite(k)
    k, values, errors = k[filled], values[:MOST_CURVES, filled], errors[:MOST_CURVES, filled]
    if len(values) <= len(COLOURS):
        for row, colour in enumerate(COLOURS[: len(values)]):
            axes.errorbar(k, values[row], errors[row], fmt="o-", markersize=4, color=colour)
    else:
        axes.plot(k, values.T, color=COLOURS[0], linewidth=0.6, alpha=0.5)
    if not filled.any():
        return
    axes.set_xscale("log")
    plain_log_ticks(axes.xaxis)
    sizes = np.abs(values[values != 0])
    if np.all(values > 0):
        axes.set(yscale="log", ylim=(values.min() / 2, values.max() * 2))
        plain_log_ticks(axes.yaxis)
    else:
        axes.axhline(0, color="0.6", linewidth=0.8)
        if sizes.size and sizes.max() > 30 * np.median(sizes):
            axes.set_yscale("symlog", linthresh=_decade(np.median(sizes)))
            axes.autoscale_view()


def _legend(figure: Figure, axes: Any, arrays: Arrays) -> None:
    count = len(arrays["files"])
    if count <= len(COLOURS):
        figure.legend(
            axes.containers,
            _names(arrays),
            loc="outside lower center",
            ncols=min(count, len(figure.axes)),
        )
    else:
        figure.suptitle(f"{min(count, MOST_CURVES)} of {count} cubes")


def _names(arrays: Arrays) -> list[str]:
    """The ends of the paths, safe from being read as mathematics, and any redshifts."""
    names = [
        " × ".join(name if len(name) < 36 else f"…{name[-35:]}" for name in row).replace("$", r"\$")
        for row in arrays["files"]
    ]
    redshifts = arrays.get("redshifts", np.full(len(names), np.nan))
    return [n if np.isnan(z) else f"{n}, z = {z:g}" for n, z in zip(names, redshifts, strict=True)]


def _label(symbol: str, unit: str) -> str:
    shown = re.sub(r"\^(\d)", r"$^\1$", unit.replace("$", ""))
    return f"${symbol}$" if unit == "1" else f"${symbol}$ [{shown}]"


def _decade(value: float) -> float:
    return float(10 ** np.floor(np.log10(value)))
