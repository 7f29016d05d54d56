"""Pictures of limits and measurements against a band of models."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from eorhpc.inference.limits import LimitLikelihood
from eorhpc.inference.measurements import NeutralFraction
from eorhpc.inference.neutral_history import neutral_history
from eorhpc.report.page import COLOURS, new_figure, plain_log_ticks

COLUMNS = 3


def _draw_band(axes: Any, x: np.ndarray, models: np.ndarray, label: str) -> None:
    low, inner_low, middle, inner_high, high = np.percentile(models, [2.5, 16, 50, 84, 97.5], 0)
    shade = {"color": COLOURS[0], "alpha": 0.2, "linewidth": 0}
    axes.fill_between(x, low, high, label=f"{label}, 68% and 95%", **shade)
    axes.fill_between(x, inner_low, inner_high, **shade)
    axes.plot(x, middle, color=COLOURS[0])


def _colour(index: int) -> str:
    return COLOURS[(index + 1) % len(COLOURS)]  # the models' colour comes last


def _legend(figure: Figure, **options: Any) -> None:
    """One entry for each label, however many panels or points carry it."""
    pairs = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in figure.axes)
    handles = {label: handle for panel in pairs for handle, label in panel}
    figure.legend(handles.values(), handles.keys(), frameon=False, **options)


def limits_and_models(
    likelihood: LimitLikelihood, delta2: np.ndarray, label: str = "models"
) -> Figure:
    """A panel for each redshift of the limits. `delta2` is (samples, z, k), in mK²."""
    points = likelihood.points
    rounded, names = points.redshift.round(1), list(dict.fromkeys(points.name))
    redshifts, every_k = np.unique(rounded), np.append(points.k, likelihood.k)
    columns = min(redshifts.size, COLUMNS)
    figure, grid = new_figure(-(-redshifts.size // columns), columns, 3.8, squeeze=False)
    for axes in grid.flat[redshifts.size :]:
        axes.remove()
    for axes, redshift in zip(grid.flat, redshifts, strict=False):
        here = rounded == redshift
        if (spectra := likelihood.spectra_at(points.redshift[here].mean(), delta2)) is not None:
            _draw_band(axes, *spectra, label)
        for index, name in enumerate(names):
            for used, suffix, fill in ((True, "", "full"), (False, ", left out", "none")):
                if (shown := here & (points.name == name) & (points.used == used)).any():
                    style = {"color": _colour(index), "fillstyle": fill, "label": name + suffix}
                    axes.plot(points.k[shown], points.limit[shown], "v", markersize=5, **style)
        axes.set(xscale="log", yscale="log", title=f"z = {redshift:g}", xlabel="$k$ [1/Mpc]")
        # An ionized model has no power, and would stretch the axis without end.
        axes.set_ylim(bottom=max(axes.get_ylim()[0], min(0.1, points.limit[here].min() / 100)))
        axes.set_xlim(np.nanmin(every_k) / 1.2, np.nanmax(every_k) * 1.2)
        plain_log_ticks(axes.xaxis)
    for axes in grid[:, 0]:
        axes.set_ylabel(r"$\Delta^2$ [mK$^2$]")
    _legend(figure, loc="outside lower center", ncols=3)
    return figure


def history_and_measurements(
    redshifts: np.ndarray,
    neutral: np.ndarray,
    used: Sequence[NeutralFraction] = (),
    unused: Sequence[NeutralFraction] = (),
    label: str = "models",
) -> Figure:
    """`neutral` is the volume-weighted neutral fraction, (samples, z). `unused` is drawn hollow."""
    figure, axes = new_figure(height=4.4)
    if len(redshifts) > 1:
        fine = np.linspace(min(redshifts), max(redshifts), 120)
        _draw_band(axes, fine, neutral_history(np.asarray(redshifts), neutral, fine), label)
    else:
        _draw_band(axes, redshifts[0] + np.array([-0.05, 0.05]), neutral.repeat(2, 1), label)
    sources = list(dict.fromkeys(point.source for point in (*used, *unused)))
    for point in (*unused, *used):
        index = sources.index(point.source)
        axes.errorbar(
            point.redshift,
            point.value,
            np.multiply(point.error, [point.kind != "upper", point.kind != "lower"])[:, None],
            fmt={"upper": "v", "lower": "^"}.get(point.kind, "osD"[index // len(COLOURS) % 3]),
            color=_colour(index),
            fillstyle="full" if point in used else "none",
            label=point.source.split(",")[0] + ("" if point in used else ", left out"),
        )
    axes.set(xlabel="redshift", ylabel="neutral fraction by volume", ylim=(-0.02, 1.02))
    _legend(figure, loc="outside right upper")
    return figure
