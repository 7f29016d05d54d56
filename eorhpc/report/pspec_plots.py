"""The figures of a power spectrum report that show results, after those of Cheng et al."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from eorhpc.report.page import COLOURS, new_figure
from eorhpc.visibilities.analysis import BandResult
from eorhpc.visibilities.binning import dimensionless
from eorhpc.visibilities.limits import Spectrum

BLUE, ORANGE, GREEN, RED, PINK, SKY, BLACK = COLOURS
GREY = "#9aa3ad"


def unit_labels(little_h: bool) -> tuple[str, str]:
    """Of k and of P."""
    return ("h/Mpc", "mK² (Mpc/h)³") if little_h else ("1/Mpc", "mK² Mpc³")


def _signed_points(axis: Any, x: np.ndarray, y: np.ndarray, error: np.ndarray) -> None:
    for chosen, colour, name in ((y >= 0, BLACK, "measured ± 2σ"), (y < 0, GREY, "negative")):
        if chosen.any():
            bars = 2 * error[chosen]
            axis.errorbar(
                x[chosen], np.abs(y[chosen]), bars, fmt="o", ms=4, lw=1, color=colour, label=name
            )


def limits_figure(result: BandResult) -> Figure:
    """Figure 15, and the windows."""
    spectrum, k = result.spectrum, result.spectrum.k
    k_unit, _ = unit_labels(result.band.settings.little_h)
    figure, (left, right) = new_figure(1, 2, 4.2, width_ratios=[3, 2])
    _signed_points(left, k, spectrum.delta2, spectrum.delta2_error)
    thermal = dimensionless(k, 2 * result.noise.thermal)
    left.plot(k, spectrum.delta2_limit, "v-", color=RED, ms=5, label="95% upper limit")
    left.plot(k, thermal, color=GREEN, label="2σ thermal noise")
    left.set(xlabel=f"k [{k_unit}]", ylabel="Δ² [mK²]", yscale="log")
    left.set_ylim(bottom=min(thermal.min(), spectrum.delta2_error.min()) / 10)
    left.legend(fontsize="small")
    for row in spectrum.window[:: -(-k.size // 8)]:
        right.plot(spectrum.window_k, row, ".-", lw=1)
    right.set(xlabel=f"true k [{k_unit}]", ylabel="window function")
    return figure


def _terms_panel(axis: Any, spectrum: Spectrum, index: int) -> None:
    injected = spectrum.transfer.power_in[:, index]
    data, signal, cross = spectrum.terms[..., index].mean(axis=0)
    axis.plot(injected, injected, ":", color=GREY)
    axis.plot(
        injected, np.abs(data + signal + cross), color=BLACK, lw=2.5, label="|P_out|, the sum"
    )
    axis.plot(injected, np.abs(data), color=BLUE, label="|data term|")
    axis.plot(injected, signal, color=GREEN, label="signal term")
    for sign, style, name in ((1, "+", "cross term"), (-1, "o", "−cross term")):
        shown = sign * cross > 0
        axis.plot(injected[shown], sign * cross[shown], style, ms=4, color=RED, label=name)
    axis.set(xscale="log", yscale="log", title=f"{spectrum.weighting}: the terms of eq. 19")
    axis.legend(fontsize="small")


def _transfer_panel(axis: Any, spectrum: Spectrum, index: int) -> None:
    transfer, error = spectrum.transfer, spectrum.error[index]
    curve, measured = transfer.curve(index, error), transfer.power[index]
    injected, limit = transfer.power_in[:, index], spectrum.upper_limit[index]
    low, high = curve.mean - 2 * curve.scatter, curve.mean + 2 * curve.scatter
    axis.fill_between(curve.true_power, low, high, color=SKY, alpha=0.4, label="likelihood, ± 2σ")
    axis.plot(injected, (transfer.power_out[..., index] - measured).T, ".", color=BLACK, ms=2)
    axis.plot(curve.true_power, curve.true_power, ":", color=GREY, label="no loss")
    axis.axhline(measured, color=BLUE, label="measured")
    right = injected[-1]
    if np.isfinite(limit):
        axis.axvline(limit, color=RED, label="95% limit")
        right = min(right, 300 * limit)
    axis.set_yscale("symlog", linthresh=10 ** np.ceil(np.log10(2 * error)))
    axis.set(xscale="log", title=f"{spectrum.weighting}: transfer function")
    axis.set(xlim=(min(max(injected[0], error / 30), right / 10), right))
    axis.set(ylim=(min(measured, 0) - 4 * error, max(right, 10 * error)))
    axis.legend(fontsize="small")


def injection_figure(spectra: list[Spectrum], k: float, little_h: bool) -> Figure:
    """Figures 11 and 12, in the bin nearest `k`."""
    _, power_unit = unit_labels(little_h)
    figure, rows = new_figure(len(spectra), 2, squeeze=False)
    for (left, right), spectrum in zip(rows, spectra, strict=True):
        index = int(np.abs(spectrum.k - k).argmin())
        _terms_panel(left, spectrum, index)
        _transfer_panel(right, spectrum, index)
        left.set(xlabel=f"P_in [{power_unit}]", ylabel=f"[{power_unit}]")
        right.set(xlabel=f"P_in [{power_unit}]", ylabel="P_out − P of the data")
    return figure


def comparison_figure(spectra: list[Spectrum], k: float, little_h: bool) -> Figure:
    """Figures 13 and 14."""
    k_unit, power_unit = unit_labels(little_h)
    figure, (left, right) = new_figure(1, 2, 4.2)
    for number, spectrum in enumerate(spectra):
        colour, index = COLOURS[number % len(COLOURS)], np.abs(spectrum.k - k).argmin()
        raw = dimensionless(spectrum.k, spectrum.uncorrected_limit)
        left.plot(spectrum.k, spectrum.delta2_limit, color=colour, label=spectrum.weighting)
        left.plot(spectrum.k, raw, "--", color=colour, lw=1)
        transfer = spectrum.transfer
        felt = transfer.power_in[:, index] > spectrum.error[index]
        right.plot(transfer.power_in[felt, index], transfer.recovered[felt, index], color=colour)
    left.set(xlabel=f"k [{k_unit}]", ylabel="Δ² [mK²]", yscale="log")
    left.legend(fontsize="small", ncols=2)
    right.set(xlabel=f"P_in [{power_unit}]", ylabel="share recovered", xscale="log")
    right.set_ylim(-0.05, 1.5)
    return figure


def noise_figure(result: BandResult) -> Figure:
    """Figures 16 and 18, and the null tests."""
    noise, k = result.noise, result.spectrum.k
    k_unit, power_unit = unit_labels(result.band.settings.little_h)
    figure, (left, right) = new_figure(1, 2, 4.2)
    left.plot(k, noise.thermal, color=GREEN, lw=2.5, label="thermal")
    left.plot(k, noise.with_signal, color=ORANGE, label="thermal and signal × noise")
    left.plot(k, noise.analytic, "--", color=BLUE, label="eq. 22")
    left.plot(k, noise.simulated, "x", color=RED, label="simulated noise")
    left.plot(k, noise.bootstrap, "o", color=BLACK, ms=4, label="bootstrap over baselines")
    if noise.time_bootstrap.any():
        left.plot(k, noise.time_bootstrap, "o", color=GREY, ms=4, label="bootstrap over time")
    left.set(xlabel=f"k [{k_unit}]", ylabel=f"σ of P [{power_unit}]", yscale="log")
    left.legend(fontsize="small")
    right.axhspan(-2, 2, color=GREY, alpha=0.25)
    for test, colour in zip(result.null_tests, COLOURS, strict=False):
        right.plot(k, test.significance, "o-", ms=4, lw=1, color=colour, label=test.name)
    right.set_yscale("symlog", linthresh=5, linscale=2)
    ticks = [-100, -20, -5, -2, 0, 2, 5, 20, 100]
    reach = 1.2 * max([4, *(test.worst for test in result.null_tests)])
    right.set_yticks(ticks, map(str, ticks))
    right.set(xlabel=f"k [{k_unit}]", ylabel="null test [σ]", ylim=(-reach, reach))
    if result.null_tests:
        right.legend(fontsize="small")
    return figure
